package dev.nettyrdma.internal.lane.tcp;

import dev.nettyrdma.internal.link.ControlSocket;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.memory.ByteQueue;
import dev.nettyrdma.internal.memory.Mem;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ProtocolException;
import java.util.Objects;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Frames on the wireup socket: control messages, and the TCP lane. On a server it starts after the client's preamble.
 * It sends and takes the two control messages that concern the socket itself: the origin and the heartbeat.
 */
public final class FramedSocket implements ControlSocket {
    private static final byte[] NOTHING = {};
    private static final int MAX_READS_PER_EVENT = 4;
    /** No data is taken while there is a backlog. Only control messages for a peer that never reads can exceed this. */
    private static final int MAX_BACKLOG_BYTES = Scratch.BYTES + (1 << 20);

    private static final int HEARTBEAT = 14;

    private final StreamSocket wire;
    private final boolean server;
    private final @Nullable OriginCheck origin;
    private final LongSupplier heartbeatInterval;

    /** What the kernel has not taken yet. */
    private final ByteQueue backlog = new ByteQueue();

    private Selector.@Nullable Watch watch;
    private @Nullable Listener listener;
    private @Nullable Scratch scratch;

    private long in;
    private long out;
    private int outBytes;
    /** Left over from the last read: the start of a frame, or a header for the rest of a long one. */
    private byte[] carry = NOTHING;

    private int carryBytes;
    private boolean preambleDue;
    private boolean preambleAwaited;
    private @Nullable Heartbeat heartbeat;
    private boolean refused;
    private boolean ended;
    private @Nullable IOException writeFailure;

    /** Makes an end without heartbeat, whose client sends neither preamble nor origin. */
    public FramedSocket(StreamSocket wire, boolean server) {
        this(wire, server, null, () -> 0);
    }

    /** {@code heartbeatInterval} is in nanoseconds, and 0 for none. */
    public FramedSocket(
            StreamSocket wire, boolean server, @Nullable OriginCheck origin, LongSupplier heartbeatInterval) {
        this.wire = wire;
        this.server = server;
        this.origin = origin;
        this.heartbeatInterval = heartbeatInterval;
        preambleDue = server || origin != null;
        preambleAwaited = !server;
    }

    @Override
    public void attach(Loop loop, Listener socketListener) throws IOException {
        heartbeat = new Heartbeat(loop, heartbeatInterval.getAsLong(), this::beat);
        scratch = Scratch.of(loop);
        in = scratch.in;
        out = scratch.out;
        listener = socketListener;
        if (!ended) {
            watch = wire.watch(loop, this::onReady);
            watch.interest(interest());
        }
    }

    @Override
    public void detach() {
        stopWatching();
        if (heartbeat != null) {
            heartbeat.cancel();
            heartbeat = null;
        }
        outBytes = 0;
        listener = null;
    }

    @Override
    public Origin origin() {
        return origin == null ? Origin.UNKNOWN : origin.origin();
    }

    @Override
    public void onTrafficElsewhere() {
        if (heartbeat != null) {
            heartbeat.onTraffic();
        }
    }

    private void beat() {
        if (backlog.isEmpty()) {
            claimControl();
            putControl(new byte[] {HEARTBEAT});
            flush();
        }
    }

    private void putControl(byte[] message) {
        Frame.write(out + outBytes, Frame.CONTROL, 0, message.length, 0, 0, 0);
        Mem.copy(message, 0, out + outBytes + Frame.HEADER_BYTES, message.length);
        commit(message.length);
    }

    /** Returns whether the frame was one of the socket's own messages. */
    private boolean takeOwnControl(long frame, int payloadBytes) throws ProtocolException {
        if (Frame.type(frame) != Frame.CONTROL || payloadBytes == 0) {
            return false;
        }
        int type = Mem.getByte(frame + Frame.HEADER_BYTES);
        if (type == OriginCheck.TYPE && server && origin != null) {
            byte[] message = new byte[payloadBytes];
            Mem.copy(frame + Frame.HEADER_BYTES, message, 0, payloadBytes);
            origin.decode(message);
        }
        return type == OriginCheck.TYPE || type == HEARTBEAT;
    }

    @Override
    public InetAddress localAddress() {
        return wire.localAddress();
    }

    @Override
    public InetAddress remoteAddress() {
        return wire.remoteAddress();
    }

    @Override
    public long claim() {
        return claim(Frame.HEADER_BYTES + 1);
    }

    @Override
    public long claimHeader() {
        return claim(Frame.HEADER_BYTES);
    }

    private long claim(int leastBytes) {
        long frame = reserve(leastBytes);
        boolean busy = !backlog.isEmpty() || writeFailure != null;
        refused |= busy;
        return busy ? 0 : frame;
    }

    @Override
    public long claimControl() {
        return reserve(Frame.HEADER_BYTES + MAX_CONTROL_BYTES);
    }

    private long reserve(int bytes) {
        if (Scratch.BYTES - outBytes < bytes) {
            flush();
        }

        if (preambleDue) {
            preambleDue = false;
            // It leaves with the first frame. A server that uses SYN cookies resets a client whose second segment
            // arrives without the first.
            Mem.copy((server ? Preamble.SERVER : Preamble.CLIENT).bytes(), 0, out, Preamble.BYTES);
            outBytes = Preamble.BYTES;
            if (!server && origin != null) {
                putControl(origin.encode());
            }
        }
        return out + outBytes;
    }

    @Override
    public int claimedPayloadBytes() {
        return Scratch.BYTES - outBytes - Frame.HEADER_BYTES;
    }

    @Override
    public void commit(int payloadBytes) {
        outBytes += Frame.HEADER_BYTES + payloadBytes;
    }

    @Override
    public void commitFrom(long payload, int payloadBytes) {
        outBytes += Frame.HEADER_BYTES;
        send(payload, payloadBytes);
    }

    @Override
    public void flush() {
        send(0, 0);
    }

    /** Sends what was committed and then the tail, and keeps what the kernel does not take. */
    private void send(long tail, int tailBytes) {
        int length = outBytes;
        outBytes = 0;
        if (length == 0 || ended || writeFailure != null) {
            return;
        }
        int written = backlog.isEmpty() ? write(out, length, tail, tailBytes) : 0;
        if (written < length + tailBytes && writeFailure == null) {
            try {
                int ofTail = Math.max(0, written - length);
                backlog.append(0, out + written, length - (written - ofTail));
                backlog.append(0, tail + ofTail, tailBytes - ofTail);
            } catch (OutOfMemoryError e) {
                end(new IOException("no memory is left for bytes that the socket has not taken", e));
            }
            if (backlog.bytes() > MAX_BACKLOG_BYTES) {
                end(new ProtocolException("the peer keeps asking, but does not read the answers"));
            }
            updateInterest();
        }
    }

    /** A failed write does not end the socket yet, because what the peer had sent can still be read. */
    private int write(long address, int length, long tail, int tailBytes) {
        try {
            return tailBytes == 0
                    ? wire.write(address, length)
                    : wire.writeGathered(Objects.requireNonNull(scratch).vectors(address, length, tail, tailBytes), 2);
        } catch (IOException e) {
            writeFailure = e;
            backlog.clear();
            return 0;
        }
    }

    private void onReady(int events) {
        if ((events & Selector.WRITE) != 0) {
            sendBacklog();
        }
        if ((events & ~Selector.WRITE) != 0) {
            // A peer that has hung up can send no more, so reading to the end is bounded.
            read((events & Selector.HANG_UP) != 0);
        }
    }

    private void sendBacklog() {
        while (!backlog.isEmpty()) {
            int written = write(backlog.headAddress(), backlog.headBytes(), 0, 0);
            if (written == 0) {
                break;
            }
            backlog.consume(written);
        }
        updateInterest();
        if (backlog.isEmpty() && refused && listener != null) {
            refused = false;
            listener.onSocketWritable();
        }
    }

    @Override
    public void poll() {
        if (!backlog.isEmpty()) {
            sendBacklog();
        }
        read(true);
    }

    private void read(boolean untilEmpty) {
        for (int reads = 0; reads < MAX_READS_PER_EVENT && !ended && listener != null; reads++) {
            try {
                Mem.copy(carry, 0, in, carryBytes);
                int room = Scratch.BYTES - carryBytes;
                int count = wire.read(in + carryBytes, room);
                if (count < 0) {
                    end(writeFailure);
                } else if (count > 0) {
                    parse(listener, carryBytes + count);
                }
                if (count <= 0 || (count < room && !untilEmpty)) {
                    return;
                }
            } catch (IOException e) {
                end(e);
            }
        }
    }

    private void parse(Listener to, int length) throws ProtocolException {
        long at = in;
        long end = in + length;
        if (preambleAwaited) {
            byte[] seen = new byte[Math.min(length, Preamble.BYTES)];
            Mem.copy(at, seen, 0, seen.length);
            if (!Preamble.SERVER.startsWith(seen, seen.length)) {
                throw new ProtocolException("the answer to the hello is not netty-rdma's");
            }
            preambleAwaited = length < Preamble.BYTES;
            at += preambleAwaited ? 0 : Preamble.BYTES;
        }
        while (end - at >= Frame.HEADER_BYTES && !ended) {
            int type = Frame.type(at);
            int payloadBytes = Frame.length(at);
            int maxBytes = Frame.isSequenced(type) ? Frame.MAX_PAYLOAD_BYTES : MAX_CONTROL_BYTES;
            if (payloadBytes < 0 || payloadBytes > maxBytes) {
                throw new ProtocolException("a frame claims " + payloadBytes + " bytes; the limit is " + maxBytes);
            }
            int present = (int) (end - at) - Frame.HEADER_BYTES;
            if (present >= payloadBytes) {
                if (!takeOwnControl(at, payloadBytes)) {
                    to.onSocketFrame(at, Frame.HEADER_BYTES + payloadBytes);
                }
                at += Frame.HEADER_BYTES + payloadBytes;
            } else if (present > 0 && Frame.isSequenced(type)) {
                // Pass on the part that has come as a frame of its own, and keep a header for the rest.
                int flags = Frame.flags(at);
                long position = Frame.position(at);
                Frame.write(at, type, 0, present, position, Frame.received(at), Frame.limit(at));
                to.onSocketFrame(at, Frame.HEADER_BYTES + present);
                Frame.write(at, type, flags, payloadBytes - present, position + present, 0, 0);
                end = at + Frame.HEADER_BYTES;
            } else {
                break;
            }
        }
        carryBytes = ended ? 0 : (int) (end - at);
        if (carry.length < carryBytes) {
            carry = new byte[Math.max(carryBytes, Frame.HEADER_BYTES)];
        }
        Mem.copy(at, carry, 0, carryBytes);
    }

    private int interest() {
        return Selector.READ | Selector.HANG_UP | (backlog.isEmpty() ? 0 : Selector.WRITE);
    }

    private void updateInterest() {
        try {
            if (watch != null) {
                watch.interest(interest());
            }
        } catch (IOException e) {
            end(e);
        }
    }

    private void end(@Nullable IOException cause) {
        if (!ended) {
            ended = true;
            stopWatching();
            if (listener != null) {
                listener.onSocketEnd(cause);
            }
        }
    }

    private void stopWatching() {
        if (watch != null) {
            watch.close();
            watch = null;
        }
    }

    @Override
    public void close(boolean reset) {
        ended = true;
        detach();
        backlog.clear();
        wire.close(reset);
    }
}
