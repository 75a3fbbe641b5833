package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import java.net.InetAddress;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** One link of a trunk, which it owns, and what this end knows about the link's path. */
final class Rail implements LinkOwner {
    enum State {
        BUILDING,
        ACTIVE,
        /** Its frames have gone another way. It is active again when a ping has made a round trip on it. */
        LATE,
        /** It has been replaced, and takes no new frames. */
        DRAINING,
        /** It is closed once the streams have taken their frames back. */
        FAILED
    }

    /** Alike on both ends, and used once in a trunk. The first is 0. */
    final int id;

    final Link link;
    final Backlog backlog;
    final Watchdog watchdog;

    /** The bytes of the transfers that the link has. */
    long transferBytes;
    /** The number of the last claim that it has refused. */
    long refusedClaim = -1;

    private final Trunk trunk;
    private final Rails rails;
    private final boolean onAdapter;
    private final Counters counters;

    private State state = State.BUILDING;
    private @Nullable LaneException failure;
    /** By stream: the end of its last frame on this rail. */
    private long[] sentPositions = {};

    private boolean pingOwed;
    private boolean pongOwed;
    private boolean pinged;

    @SuppressWarnings("NullAway") // While it is being opened, a link asks only for what is set before.
    Rail(Trunk trunk, Rails rails, int id, LaneProvider.Prepared prepared, long lateAfterNs) throws LaneException {
        this.trunk = trunk;
        this.rails = rails;
        this.id = id;
        backlog = new Backlog(trunk.loop());
        watchdog = new Watchdog(
                trunk.loop(),
                lateAfterNs,
                backlog,
                () -> trunk.monitor().askPeer(this),
                () -> trunk.monitor().onLate(this));
        link = prepared.open(this);
        onAdapter = link.needsAcks();
        counters = link.counters();
    }

    State state() {
        return state;
    }

    boolean isActive() {
        return state == State.ACTIVE;
    }

    /** Whether it carries frames, or may do so again. */
    boolean isAlive() {
        return state != State.BUILDING && state != State.FAILED;
    }

    /** Only on a lane with adapters. */
    DirectAccess direct() {
        return Objects.requireNonNull(link.direct());
    }

    LaneException failure() {
        return Objects.requireNonNull(failure);
    }

    /** Only {@link Rails} may, since the streams must hear of it. */
    void moveTo(State next, @Nullable LaneException cause) {
        gauge(-1);
        state = next;
        failure = cause;
        gauge(1);
        if (next == State.FAILED) {
            watchdog.stop();
        } else if (next == State.ACTIVE && onAdapter) {
            backlog.onFrameSize(link.claimedPayloadBytes());
            watchdog.start();
        }
    }

    /**
     * Starts from what is known of the rail that this one replaces. The two may share their bottleneck, where the old
     * one's frames are ahead. An end that only receives sees that in how long the proof took.
     */
    void succeed(Rail replaced, long proofNs) {
        long waitNs = 0;
        if (replaced.isActive()) {
            // The peer may have asked for the move while this end was still trying the rail.
            replaced.backlog.endTrial();
            backlog.assume(replaced.backlog.nsPerByte());
            waitNs = Math.max((long) replaced.backlog.delayNs(), replaced.watchdog.limitNs() / 2);
        }
        watchdog.expect(Math.max(proofNs, waitNs));
        watchdog.start();
    }

    private void gauge(int change) {
        if (onAdapter && (state == State.ACTIVE || state == State.LATE)) {
            counters.add(state == State.ACTIVE ? Counter.ACTIVE_RAILS : Counter.LATE_RAILS, change);
        }
    }

    // Frames of streams

    /** A stream has given the link a frame with payload, which ends at a position. */
    void onCommit(int stream, long end, int payloadBytes) {
        if (!onAdapter) {
            return;
        }
        if (stream >= sentPositions.length) {
            sentPositions = Arrays.copyOf(sentPositions, Math.max(1, 2 * Integer.highestOneBit(stream)));
        }
        sentPositions[stream] = end;
        onTraffic(Counter.RAIL_BYTES_SENT, payloadBytes);
        backlog.add(payloadBytes);
    }

    void onTraffic(Counter direction, int bytes) {
        counters.add(direction, bytes);
        trunk.onTraffic(backlog.isBulk(bytes) ? bytes : 0);
    }

    /** Whether it was given bytes of a stream after {@code position}. */
    boolean holds(int stream, long position) {
        return stream < sentPositions.length && sentPositions[stream] > position;
    }

    void forget(int stream) {
        link.forget(stream);
        if (stream < sentPositions.length) {
            sentPositions[stream] = 0;
        }
    }

    // Pings

    /** Sends a ping, now or when there is room, unless one is on its way. Not inside a poll or a burst. */
    void ping() {
        pingOwed |= !pinged;
        pinged = true;
        sendOwed();
    }

    void sendOwed() {
        if (state != State.FAILED && (pingOwed || pongOwed)) {
            pongOwed = pongOwed && !send(Frame.PONG);
            pingOwed = pingOwed && !send(Frame.PING);
            link.flush();
        }
    }

    private boolean send(int type) {
        long header = link.claimHeader();
        if (header != 0) {
            Frame.write(header, type, 0, 0, 0, 0, 0);
            link.commit(0);
        }
        return header != 0;
    }

    // The link's calls

    @Override
    public Loop loop() {
        return trunk.loop();
    }

    @Override
    public Settings settings() {
        return trunk.settings();
    }

    @Override
    public InetAddress localAddress() {
        return trunk.localAddress();
    }

    @Override
    public InetAddress remoteAddress() {
        return trunk.remoteAddress();
    }

    @Override
    public boolean isInUse() {
        return trunk.isInUse();
    }

    @Override
    public boolean isShared() {
        return trunk.isShared();
    }

    @Override
    public void onConnected() {
        if (id == 0) {
            trunk.onConnected();
        } else {
            trunk.monitor().builder.onConnected(this);
        }
    }

    @Override
    public boolean onFrame(long frame, int length) {
        if (length < Frame.HEADER_BYTES) {
            onFailed(new LaneException(Reason.PROTOCOL, "a frame of " + length + " bytes has no room for its header"));
            return false;
        }
        if (onAdapter) {
            watchdog.onProgress();
            int type = Frame.type(frame);
            if ((type == Frame.PING || type == Frame.PONG) && trunk.hasRails()) {
                pongOwed |= type == Frame.PING;
                pinged &= type == Frame.PING;
                trunk.monitor().onPingOrPong(this, type == Frame.PING);
                return true;
            }
            if (Frame.isSequenced(type)) {
                onTraffic(Counter.RAIL_BYTES_RECEIVED, length - Frame.HEADER_BYTES);
            }
            rails.use(this);
        }
        return trunk.onFrame(frame, length);
    }

    @Override
    public void onWritable() {
        sendOwed();
        trunk.turns.serve();
    }

    @Override
    public void onFailed(LaneException cause) {
        rails.fail(this, cause);
    }

    @Override
    public void keep(int stream, int type, long position, long payload, int length) {
        trunk.keep(stream, type, position, payload, length);
    }

    @Override
    public void onWaitBegan() {
        watchdog.onWaitBegan();
    }

    @Override
    public void onWaitEnded() {
        watchdog.onWaitEnded();
    }

    @Override
    public void onFrameDone(int payloadBytes) {
        backlog.remove(payloadBytes);
    }
}
