package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.control.Control.Refusal;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.LinkSite;
import dev.nettyrdma.internal.link.RailSettings;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.settings.Settings;
import java.net.InetAddress;
import java.time.Duration;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Joins two event loops by one or more links, its {@link Rails}, which it owns and which their connections share. Each connection is a {@link
 * TrunkStream} with an id that its frames carry. The connection that builds the trunk has id 0. In wire version 1 that
 * is the only one.
 *
 * <p>An id is used once, so a late frame can never be taken for another connection's.
 */
final class Trunk implements LinkSite {
    /** The server ends an empty trunk first, so that it does not name one that the client has ended. */
    private static final long SERVER_IDLE_NS = 1_000_000_000;

    private static final long CLIENT_IDLE_NS = 2 * SERVER_IDLE_NS;

    private enum State {
        /** The first stream is proving the link. Others may wait for that. */
        BUILDING,
        OPEN,
        /** No stream joins any more, and the trunk ends with its last. */
        RETIRED,
        CLOSED
    }

    final Rails rails;
    final Transfers transfers;
    final SlowPins slowPins;
    final Turns turns;
    final Departures departures;
    /** Null if the trunk is not shared. */
    final Trunks.@Nullable Key key;
    /** The secret by which the server names a shared trunk to the client, or 0. */
    final long id;

    private final Trunks table;
    private final Settings settings;
    private final InetAddress localAddress;
    private final InetAddress remoteAddress;
    private final boolean server;
    /** Null on a lane without adapters, and with a peer of wire version 1. */
    private final @Nullable RailMonitor monitor;
    /** Tells the loop's trunks apart for people, since {@link #id} is a secret. */
    private final long number;

    private final BitSet usedIds = new BitSet();
    private final Timer idleTimer = new Timer(this::close);
    private @Nullable TrunkStream[] streams = new TrunkStream[1];
    private @Nullable Map<String, String> details;

    private int streamCount;
    private State state = State.BUILDING;

    /** Opens the link, with the settings and addresses of the first stream.  */
    @SuppressWarnings("NullAway") // While it is being opened, a link asks only for what is set before.
    Trunk(Trunks table, Trunks.@Nullable Key key, long id, Route first, LaneProvider.Prepared prepared, boolean server)
            throws LaneException {
        this.table = table;
        this.key = key;
        this.id = id;
        settings = first.settings();
        localAddress = first.localAddress();
        remoteAddress = first.remoteAddress();
        this.server = server;
        number = table.nextNumber();
        Duration lateAfter = settings.get(RailSettings.LATE_AFTER);
        boolean watched = first.peerHasRails() && !lateAfter.equals(RailSettings.NEVER);
        rails = new Rails(this, prepared, watched ? lateAfter.toNanos() : 0);
        Link link = link();
        monitor = first.peerHasRails() && link.needsAcks()
                ? new RailMonitor(this, rails, first.provider(link.lane()), server)
                : null;
        transfers = new Transfers(table.loop, rails);
        slowPins = new SlowPins(table.loop, rails);
        turns = new Turns(table.loop, rails);
        departures = new Departures(table.loop);
    }

    /** Returns the link that a trunk is built with, and later that of its primary rail. */
    Link link() {
        return rails.primary().link;
    }

    boolean hasRails() {
        return monitor != null;
    }

    RailMonitor monitor() {
        return Objects.requireNonNull(monitor);
    }

    boolean isOpen() {
        return state == State.OPEN;
    }

    boolean isClosed() {
        return state == State.CLOSED;
    }

    /** Returns facts about the link for people. */
    Map<String, String> details() {
        if (details == null) {
            Map<String, String> facts = rails.details();
            facts.put("trunk", Long.toString(number));
            details = Collections.unmodifiableMap(facts);
        }
        return details;
    }

    int nextStreamId() {
        return usedIds.length();
    }

    boolean isUsed(int streamId) {
        return usedIds.get(streamId);
    }

    void add(TrunkStream stream) {
        if (stream.id >= streams.length) {
            streams = Arrays.copyOf(streams, 2 * Integer.highestOneBit(stream.id));
        }
        streams[stream.id] = stream;
        usedIds.set(stream.id);
        streamCount++;
        idleTimer.cancel();
        if (server && stream.id == Frame.MAX_STREAM) {
            table.withdraw(this);
        }
    }

    /** A stream has committed to the link, so it works. */
    void open() {
        if (state == State.BUILDING) {
            state = State.OPEN;
            link().onBuilt(null);
            rails.open();
            streams().stream().filter(stream -> stream.id != 0).forEach(TrunkStream::onTrunkOpen);
        }
    }

    /** Takes a stream off. {@code refusal} says why, if it is because the link could not be built. */
    void remove(TrunkStream stream, @Nullable Refusal refusal) {
        streams[stream.id] = null;
        streamCount--;
        onCarrierChanged(stream);
        if (state == State.BUILDING && stream.id == 0) {
            if (refusal != null) {
                link().onBuilt(LaneException.namingEnd(refusal.reason(), refusal.text()));
            }
            streams().forEach(waiting -> waiting.onTrunkAbandoned(refusal));
            retire();
        } else if (streamCount == 0 && (state == State.RETIRED || !table.holds(this))) {
            close();
        } else if (streamCount == 0) {
            loop().schedule(idleTimer, server ? SERVER_IDLE_NS : CLIENT_IDLE_NS);
        }
    }

    /** Lets the present streams go on, while later ones get a new trunk. Not from a callback of the link. */
    void retire() {
        stopSharing();
        if (streamCount == 0) {
            close();
        }
    }

    private void stopSharing() {
        if (state != State.CLOSED) {
            state = State.RETIRED;
            table.withdraw(this);
        }
    }

    private void close() {
        if (state != State.CLOSED) {
            state = State.CLOSED;
            idleTimer.cancel();
            table.remove(this);
            turns.close();
            rails.close();
            if (monitor != null) {
                monitor.close();
            }
            departures.close();
        }
    }

    private @Nullable TrunkStream stream(int streamId) {
        return streamId < streams.length ? streams[streamId] : null;
    }

    private List<TrunkStream> streams() {
        return Arrays.stream(streams).filter(Objects::nonNull).toList();
    }

    /** Returns the stream whose socket is to carry the trunk's messages after that of {@code last}. */
    @Nullable
    TrunkStream nextCarrier(@Nullable TrunkStream last) {
        int from = last == null ? 0 : last.id + 1;
        for (int i = 0; i < streams.length; i++) {
            TrunkStream stream = streams[(from + i) % streams.length];
            if (stream != null && stream.canCarry()) {
                return stream;
            }
        }
        return null;
    }

    /** A stream has left, or can now carry the trunk's messages. */
    void onCarrierChanged(TrunkStream stream) {
        if (monitor != null) {
            monitor.control.onStreamChanged(stream);
        }
    }

    void onMessage(TrunkStream from, Control.Rail message) {
        if (monitor != null && !rails.hasEnded()) {
            monitor.onMessage(from, message);
        }
    }

    /** Whether every stream may send on its socket. */
    boolean allowsSockets() {
        return streams().stream().allMatch(TrunkStream::allowsSocket);
    }

    // The rails' calls

    @Override
    public Loop loop() {
        return table.loop;
    }

    @Override
    public Settings settings() {
        return settings;
    }

    @Override
    public InetAddress localAddress() {
        return localAddress;
    }

    @Override
    public InetAddress remoteAddress() {
        return remoteAddress;
    }

    boolean isInUse() {
        return streamCount > 0;
    }

    boolean isShared() {
        return streamCount > 1;
    }

    void onConnected() {
        TrunkStream first = stream(0);
        if (first != null) {
            first.onConnected();
        }
    }

    void onTraffic(int bytes) {
        if (monitor != null && state != State.BUILDING) {
            monitor.onTraffic(bytes);
        }
    }

    boolean onFrame(long frame, int length) {
        int streamId = Frame.stream(frame);
        TrunkStream stream = stream(streamId);
        if (stream != null) {
            return stream.onFrame(frame, length);
        }
        if (Frame.type(frame) == Frame.LEAVE) {
            departures.onPeerLeft(streamId);
        }
        return false;
    }

    /** The failed rails are still open, so that the streams can take their frames back. */
    void onRailsChanged(boolean lost) {
        details = null;
        streams().forEach(stream -> stream.onRailsChanged(lost));
    }

    /** What waited for a rail may have another now. */
    void resume() {
        transfers.startParts();
        turns.serve();
    }

    void onFailed(LaneException cause) {
        if (monitor != null) {
            monitor.close();
        }
        stopSharing();
        streams().forEach(stream -> stream.onFailed(cause));
        if (streamCount == 0 && state != State.CLOSED) {
            loop().schedule(idleTimer, 0);
        }
    }

    void keep(int streamId, int type, long position, long payload, int length) {
        TrunkStream stream = stream(streamId);
        if (stream != null) {
            stream.keep(type, position, payload, length);
        }
    }
}
