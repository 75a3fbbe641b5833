package dev.nettyrdma.internal.connection;

import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.link.ControlPath;
import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.FrameSink;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.onesided.OneSided;
import dev.nettyrdma.internal.onesided.OneSidedOwner;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stats.Counters;
import dev.nettyrdma.internal.stats.TaggedCounter;
import dev.nettyrdma.internal.stream.Inbound;
import dev.nettyrdma.internal.stream.Op;
import dev.nettyrdma.internal.stream.OpReader;
import dev.nettyrdma.internal.stream.Outbox;
import dev.nettyrdma.internal.stream.RendezvousSender;
import dev.nettyrdma.internal.stream.Sender;
import dev.nettyrdma.internal.trunk.Links;
import dev.nettyrdma.internal.trunk.Stream;
import io.netty.buffer.ByteBuf;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ProtocolException;
import java.util.ArrayDeque;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Moves a connection's frames: takes them in from the socket and the links, and sends them on whichever is current. It
 * runs inside polls, so it runs no user code and releases nothing; it notes what happened and wakes the {@link
 * Endpoint}.
 */
final class Carrier implements Stream, OneSidedOwner, OpReader.Handler {
    /** Answers to the peer's requests may pile up this far beyond the send buffer before it counts as hostile. */
    private static final long MAX_OVERRUN_BYTES = 64 << 20;

    private enum Output {
        OPEN,
        /** The end mark follows as soon as the last writes are taken. */
        FINISHING,
        ENDED
    }

    final Inbound receiver = new Inbound(this);
    final Sender sender = new Sender(receiver);
    final Links links;
    final Outbox outbox;
    final LaneMeter meter = new LaneMeter();

    private final RendezvousSender pullOffer = new RendezvousSender(sender);
    private final ControlPath path;
    private final Settings settings;
    private final Consumer<LaneSwitchEvent> onSwitch;
    private final ArrayDeque<Runnable> userCode = new ArrayDeque<>(0);
    private volatile Lane lane = Lane.TCP;
    private @Nullable Loop loop;
    private @Nullable Task visit;
    private @Nullable OneSided oneSided;
    private @Nullable IOException fault;
    /** Why the stream has no lane, while it has none. */
    private @Nullable String lostBecause;

    private Output output = Output.OPEN;
    private long endPosition;
    private boolean socketAllowed;
    private boolean committed;
    private boolean stopped;
    private boolean closing;
    private boolean streamFirst;

    Carrier(
            ControlPath path,
            Settings settings,
            Map<Lane, LaneProvider> providers,
            Consumer<LaneSwitchEvent> onSwitch) {
        this.path = path;
        this.settings = settings;
        this.onSwitch = onSwitch;
        links = new Links(this, providers);
        outbox = new Outbox(sender, pullOffer);
    }

    void attach(Loop next, Runnable onVisit) {
        loop = next;
        visit = new Task(onVisit);
        useSink(null, next.stats().of(lane, Counters.NO_DEVICE));
    }

    void detach() {
        if (oneSided != null) {
            oneSided.onLeavingLoop();
        }
        meter.stop();
        // Counters have one writer, their loop.
        useSink(null, new Counters(lane, Counters.NO_DEVICE));
        pullOffer.configure(null, Integer.MAX_VALUE);
        Objects.requireNonNull(visit).cancel();
        visit = null;
        loop = null;
    }

    boolean isAttached() {
        return loop != null;
    }

    void applySettings() {
        int zeroCopyBytes = settings.get(ConnectionSettings.ZERO_COPY_THRESHOLD);
        receiver.window(settings.get(ConnectionSettings.WINDOW));
        receiver.zeroCopyFrom(settings.get(ConnectionSettings.ZERO_COPY_RECEIVE) ? zeroCopyBytes : Integer.MAX_VALUE);
        sender.bufferBytes(settings.get(ConnectionSettings.SEND_BUFFER));
        int rendezvousBytes = settings.get(ConnectionSettings.RENDEZVOUS_THRESHOLD);
        outbox.thresholds(zeroCopyBytes, rendezvousBytes);
        pullOffer.configure(loop, rendezvousBytes);
    }

    /** Checks a frame and takes its offsets and sequenced payload. Returns its type, or 0 if it is to be ignored. */
    int take(@Nullable Link from, long frame, int frameBytes) {
        if (fault != null) {
            return 0;
        }
        wake();
        try {
            if (frameBytes < Frame.HEADER_BYTES || Frame.length(frame) != frameBytes - Frame.HEADER_BYTES) {
                throw new ProtocolException("the header of a frame of " + frameBytes + " bytes gives another length");
            }
            int type = Frame.type(frame);
            sender.onAck(Frame.received(frame), Frame.limit(frame));
            if (Frame.isSequenced(type)) {
                // The peer's link waits for what went on the socket before it.
                if ((Frame.flags(frame) & Frame.ACK_NOW) != 0 || (from == null && links.current() != null)) {
                    receiver.ackNow();
                }
                long payload = frame + Frame.HEADER_BYTES;
                DirectAccess direct = from == null ? null : from.direct();
                receiver.accept(type, Frame.position(frame), payload, frameBytes - Frame.HEADER_BYTES, direct);
            } else if (type != Frame.ACK && type != (from == null ? Frame.CONTROL : Frame.PROBE)) {
                throw new ProtocolException("unknown frame type " + type);
            }
            return type;
        } catch (ProtocolException e) {
            fault(e);
        } catch (RuntimeException | Error e) {
            fault(new IOException("could not take in a frame: " + e, e));
        }
        return 0;
    }

    @Override
    public void onOp(int code, long a, long b, long c, long d, int payloadBytes) throws ProtocolException {
        if (payloadBytes > 0 && code != Op.WRITE && code != Op.READ_DATA) {
            throw new ProtocolException("operation " + code + " has a payload");
        }
        if (sender.isOverrun(MAX_OVERRUN_BYTES)) {
            throw new ProtocolException("the peer keeps asking, but does not take the answers");
        }
        if (code == Op.END) {
            receiver.end(a);
            receiver.ackNow();
        } else if (code == Op.PULLED) {
            outbox.onPulled(a, b != 0);
        } else if (!closing) {
            oneSided().onOp(code, a, b, c, d, payloadBytes);
        } else if (code == Op.PULL) {
            // The peer's stream cannot end until it has an answer.
            sender.op(Op.PULLED, 0, 1, 0, 0);
        }
    }

    @Override
    public void onPayload(long address, int length) {
        if (!closing) {
            oneSided().onPayload(address, length);
        }
    }

    /** Sends all that the lane takes. */
    void burst() {
        boolean transfers = oneSided != null && oneSided.hasOutput();
        if (stopped || !(outbox.hasMore() || sender.hasUnsent() || transfers || output == Output.FINISHING)) {
            return;
        }
        try {
            sender.begin();
            streamFirst = !streamFirst;
            if (transfers && !streamFirst) {
                oneSided().fill();
            }
            outbox.fill(!sender.hasSink() || output == Output.FINISHING);
            if (transfers && streamFirst) {
                oneSided().fill();
            }
            if (output == Output.FINISHING && !pullOffer.isPending()) {
                outbox.seal();
                sender.op(Op.END, sender.offset(), 0, 0, 0);
                sender.wantAck();
                endPosition = sender.position();
                output = Output.ENDED;
            }
            sender.end();
            outbox.count();
        } catch (RuntimeException | Error e) {
            fault(new IOException("could not send a frame: " + e, e));
        }
    }

    /** Sends one write that {@link Outbox#admits}, unless the lane is busy, and returns whether it was taken. */
    boolean burst(ByteBuf bytes) {
        try {
            sender.begin();
            boolean taken = sender.room(Frame.DATA, 1, false) > 0 && outbox.takeWhole(bytes);
            sender.end();
            outbox.count();
            return taken;
        } catch (RuntimeException | Error e) {
            fault(new IOException("could not send a frame: " + e, e));
            return false;
        }
    }

    void acknowledgeIfDue() {
        Link link = links.current();
        if (!stopped && receiver.isAckDue(link != null && link.needsAcks())) {
            FrameSink sink = link != null ? link : path;
            long frame = sink.claimHeader();
            if (frame != 0) {
                receiver.writeHeader(frame, Frame.ACK, 0, 0, 0);
                sink.commit(0);
            }
            sink.flush();
        }
    }

    void endOutput() {
        if (output == Output.OPEN) {
            output = Output.FINISHING;
            pullOffer.cancel();
        }
        burst();
    }

    boolean isOutputOpen() {
        return output == Output.OPEN && !stopped;
    }

    boolean isOutputEnded() {
        return output == Output.ENDED;
    }

    boolean isEndAcknowledged() {
        return output == Output.ENDED && sender.acked() >= endPosition;
    }

    /** Ends all but the outbound stream. */
    void beginClose(Throwable cause) {
        closing = true;
        receiver.discardAll();
        if (oneSided != null) {
            oneSided.beginClose(cause);
        }
        if (!sender.hasSink() && sender.position() == 0 && !outbox.hasMore()) {
            // An end mark alone is no payload, so it need not wait for a lane.
            sender.use(path, sender.counters());
        }
    }

    boolean isStopped() {
        return stopped;
    }

    /** Sends nothing more. */
    void stop() {
        stopped = true;
        if (oneSided != null) {
            oneSided.stopPulling();
        }
    }

    void release(Throwable cause) {
        stopped = true;
        closing = true;
        meter.stop();
        if (oneSided != null) {
            oneSided.close(cause);
        }
        links.close();
        outbox.abandon();
        sender.clear();
    }

    OneSided oneSided() {
        if (oneSided == null) {
            oneSided = new OneSided(this, sender, receiver);
        }
        return oneSided;
    }

    void advanceTransfers() {
        if (oneSided != null && !stopped) {
            oneSided.advance();
        }
    }

    /** Whether a frame still on its way could complete a promise. */
    boolean isAwaitingPeer() {
        return outbox.isHolding() || (oneSided != null && oneSided.isAwaitingPeer());
    }

    void runUserCode() {
        for (Runnable next = userCode.poll(); next != null; next = userCode.poll()) {
            next.run();
        }
    }

    @Nullable
    IOException fault() {
        return fault;
    }

    @Override
    public void fault(IOException cause) {
        if (fault == null) {
            fault = cause;
            stopped = true;
            wake();
        }
    }

    boolean isCommitted() {
        return committed;
    }

    @Override
    public void onCommitted(boolean fallenBack) {
        if (!committed) {
            committed = true;
            meter.onWiredUp(loop().nanoTime());
        }
        meter.fallenBack(fallenBack);
        wake();
    }

    @Override
    public void allowSocket(boolean allowed) {
        socketAllowed = allowed;
        if (links.current() == null) {
            useSink(null, sender.counters());
        }
    }

    @Override
    public void useLink(@Nullable Link link, String label, String reason) {
        Lane before = lane;
        if (link == null && !socketAllowed) {
            lostBecause = reason;
            useSink(null, sender.counters());
        } else if (link != null || before != Lane.TCP) {
            lane = link != null ? link.lane() : Lane.TCP;
            useSink(link, link != null ? link.counters() : loop().stats().of(Lane.TCP, Counters.NO_DEVICE));
            sender.counters().increment(TaggedCounter.LANE_SWITCHES, label);
            onSwitch.accept(new LaneSwitchEvent(before, lane, Objects.requireNonNullElse(lostBecause, reason)));
            lostBecause = null;
        }
        receiver.ackAgain();
        pullOffer.onLaneChange(links.generation());
        if (oneSided != null) {
            oneSided.onLinkChange();
        }
        wake();
    }

    private void useSink(@Nullable Link link, Counters counters) {
        sender.use(link != null ? link : socketAllowed ? path : null, counters);
        receiver.use(counters);
        meter.moveTo(counters);
    }

    @Override
    public void rewind() {
        try {
            sender.rewind();
        } catch (ProtocolException e) {
            fault(e);
        }
    }

    @Override
    public void keep(int type, long position, long payload, int length) {
        try {
            sender.keep(type, position, payload, length);
        } catch (ProtocolException e) {
            fault(e);
        } catch (OutOfMemoryError e) {
            fault(new IOException("no memory is left for bytes that the peer has not acknowledged", e));
        }
    }

    @Override
    public void onPeerReceived(long position) {
        try {
            sender.onReceived(position);
        } catch (ProtocolException e) {
            fault(e);
        }
    }

    @Override
    public void onLinkFrame(Link link, long frame, int length) {
        take(link, frame, length);
    }

    @Override
    public void onLinkWritable() {
        burst();
        wake();
    }

    @Override
    public void writeProbe(long frame) {
        receiver.writeProbe(frame);
    }

    @Override
    public void wake() {
        if (loop != null && visit != null) {
            loop.defer(visit);
        }
    }

    @Override
    public void later(Runnable action) {
        userCode.add(action);
        wake();
    }

    @Override
    public Loop loop() {
        return Objects.requireNonNull(loop, "the connection is on no event loop");
    }

    @Override
    public Settings settings() {
        return settings;
    }

    @Override
    public InetAddress localAddress() {
        return path.localAddress();
    }

    @Override
    public Lane lane() {
        return lane;
    }

    @Override
    public int generation() {
        return links.generation();
    }

    @Override
    public @Nullable DirectAccess direct() {
        return sender.direct();
    }
}
