package dev.nettyrdma.internal.stream;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.StreamAccess;
import dev.nettyrdma.internal.link.StreamLink;
import dev.nettyrdma.internal.link.StreamListener;
import dev.nettyrdma.internal.memory.BufferBudget;
import dev.nettyrdma.internal.memory.Buffers;
import dev.nettyrdma.internal.memory.ByteQueue;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.buffer.ByteBuf;
import java.io.IOException;
import java.net.ProtocolException;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * The receiving half of a connection. It puts frames in order, drops what it already has, enforces the window, holds bytes until the
 * application reads them, and knows when an acknowledgement is due.
 */
public final class Inbound {
    /** Tiny receive buffers would otherwise cost an object for every few bytes of the window. */
    private static final int MAX_TINY_BUFFERS = 64;

    /** Beyond those, the unread bytes may take one buffer for each so many. */
    private static final int BYTES_PER_BUFFER = 4096;

    private static final int FIRST_WINDOW_BYTES = 16 * 1024;
    /** Bytes that trickle in are acknowledged this often, so that a closing peer can tell slow from stuck. */
    private static final long ACK_INTERVAL_NS = 100_000_000;

    /** Operations need no credit, so a sender that has several links keeps about this many bytes of them in flight. */
    static final int OPS_WINDOW_BYTES = 1 << 20;
    /** Each costs a buffer, however short it is. */
    private static final int MAX_EARLY_RUNS = 4096;

    private enum State {
        OPEN,
        /** The application has shut its input down or closed. New bytes are acknowledged and dropped. */
        DISCARDING,
        /** The peer's end mark has come. */
        ENDED
    }

    /** Buffers as the application will get them. The bytes of {@link #waiting} come after them. */
    private final ArrayDeque<ByteBuf> ready = new ArrayDeque<>(2);

    private final ByteQueue waiting = new ByteQueue();
    private final Fragments early = new Fragments();
    private final StreamContext context;
    private final ReceiveWindow window;
    private final OpReader ops = new OpReader();
    private State state = State.OPEN;
    private Counters counters = new Counters(Lane.TCP, Counters.NO_DEVICE);
    /** Why the connection was lost before the end of the stream. */
    private @Nullable IOException failure;
    /** The last of {@link #ready}, if bytes may be added to it. */
    private @Nullable ByteBuf filling;

    private int zeroCopyBytes = Integer.MAX_VALUE;
    private long position;
    private long ackedPosition;
    /** The value of {@link #ackedPosition} since {@link #ackedSinceNs}. */
    private long timedPosition = -1;

    private long ackedSinceNs;
    private long exitOffset = -1;
    private boolean ackNow;

    public Inbound(StreamContext context, BufferBudget budget) {
        this.context = context;
        window = new ReceiveWindow(budget);
    }

    public void use(Counters laneCounters) {
        counters = laneCounters;
    }

    /**
     * Applies the settings. A peer of the first release has no send buffer, and fails the writes beyond its credit when
     * it closes. So its window starts large.
     */
    public void configure(Settings settings, boolean peerHasSendBuffer) {
        boolean zeroCopy = settings.get(ConnectionSettings.ZERO_COPY_RECEIVE);
        zeroCopyBytes = zeroCopy ? settings.get(ConnectionSettings.ZERO_COPY_THRESHOLD) : Integer.MAX_VALUE;
        window.configure(
                settings.get(ConnectionSettings.WINDOW), settings.isSet(ConnectionSettings.WINDOW), !peerHasSendBuffer);
    }

    /**
     * Grants a server's first window, before there is a channel with settings of its own. It is small, unless the
     * listener is not accepting: then the connection may wait long in the backlog.
     */
    public void configureFirstWindow(Settings settings, boolean accepting, boolean peerHasSendBuffer) {
        int bytes = settings.get(ConnectionSettings.WINDOW);
        window.configure(accepting ? Math.min(bytes, FIRST_WINDOW_BYTES) : bytes, false, !peerHasSendBuffer);
    }

    /** Takes a sequenced frame's payload. It came on {@code from}, or else the socket; that may not be the current lane. */
    public void accept(
            int type, long start, long payload, int length, @Nullable StreamLink from, OpReader.Handler opHandler)
            throws ProtocolException {
        if (start > position && start - position < Sender.MAX_CREDIT_BYTES && from != null && from.mayReorder()) {
            hold(type, start, payload, length, from);
            return;
        }
        if (start < 0 || start > position) {
            throw new ProtocolException("a frame starts at position " + start + ", but " + position + " is next");
        }
        int repeated = (int) Math.min(position - start, length);
        // A repeat means that the sender missed an acknowledgement.
        ackNow |= repeated > 0;
        int fresh = length - repeated;
        if (fresh == 0) {
            return;
        }
        if (type == Frame.OPS) {
            ops.read(payload + repeated, fresh, opHandler);
        } else {
            Counters lane = from != null ? from.counters() : socketCounters();
            ByteBuf taken = from != null && repeated == 0 ? takePayload(from, fresh) : null;
            if (taken != null) {
                append(taken, lane);
            } else {
                append(payload + repeated, fresh, lane);
            }
        }
        position += fresh;
        if (early.runs() > 0) {
            takeEarly(opHandler);
        }
    }

    private @Nullable ByteBuf takePayload(StreamLink from, int length) {
        StreamAccess direct = from.direct();
        return direct != null && takesWholeBuffer(length) ? direct.takePayload() : null;
    }

    private void hold(int type, long start, long payload, int length, StreamLink from) {
        // Copies join their neighbours, so they are what keeps the runs few.
        ByteBuf taken = type == Frame.DATA && early.runs() < MAX_EARLY_RUNS / 4 && early.lacks(start, length)
                ? takePayload(from, length)
                : null;
        if (taken != null) {
            early.add(start, payload, taken, from.counters());
        } else {
            early.add(type, start, payload, length, from.counters());
        }
        if (early.bytes() > credit() + 2L * OPS_WINDOW_BYTES || early.runs() > MAX_EARLY_RUNS) {
            early.clear();
            from.onOverflow();
        }
    }

    private void takeEarly(OpReader.Handler opHandler) throws ProtocolException {
        while (early.skipTo(position)) {
            int length = early.firstBytes();
            Counters lane = early.firstCounters();
            ByteBuf taken = takesWholeBuffer(length) ? early.pollBuffer() : null;
            if (taken != null) {
                append(taken, lane);
            } else if (early.firstType() == Frame.OPS) {
                ops.read(early.firstAddress(), length, opHandler);
            } else {
                append(early.firstAddress(), length, lane);
            }
            position += length;
            // The frame may have asked for one, which could not cover it then.
            ackNow = true;
        }
    }

    private Counters socketCounters() {
        return counters.lane() == Lane.TCP ? counters : context.loop().stats().of(Lane.TCP, Counters.NO_DEVICE);
    }

    /** Whether {@link #append(ByteBuf)} may be called. Not while paused: slow readers must not tie up pinned memory. */
    public boolean takesWholeBuffer(int bytes) {
        return bytes >= zeroCopyBytes && state == State.OPEN && waiting.isEmpty() && hasRoomForBuffer();
    }

    private boolean hasRoomForBuffer() {
        StreamListener listener = context.listener();
        return ready.size() < MAX_TINY_BUFFERS + window.unreadBytes() / BYTES_PER_BUFFER
                && listener != null
                && listener.wantsToRead();
    }

    /** Adds stream bytes without copying them, and takes over the buffer. */
    public void append(ByteBuf buffer) throws ProtocolException {
        append(buffer, counters);
    }

    private void append(ByteBuf buffer, Counters lane) throws ProtocolException {
        try {
            arrive(buffer.readableBytes(), lane);
        } catch (ProtocolException e) {
            buffer.release();
            throw e;
        }
        ready.add(buffer);
        filling = null;
        lane.add(Counter.ZERO_COPY_BYTES_RECEIVED, buffer.readableBytes());
    }

    /** Adds a copy of stream bytes: straight into the application's buffers if it is reading, to save a second copy. */
    public void append(long from, int length) throws ProtocolException {
        append(from, length, counters);
    }

    private void append(long from, int length, Counters lane) throws ProtocolException {
        arrive(length, lane);
        if (state == State.DISCARDING) {
            delivered(length);
            return;
        }
        lane.add(Counter.COPIED_BYTES_RECEIVED, length);
        int done = 0;
        while (done < length && waiting.isEmpty()) {
            ByteBuf buffer = filling != null && filling.isWritable() ? filling : nextBuffer();
            if (buffer == null) {
                break;
            }
            int count = Math.min(length - done, buffer.writableBytes());
            Buffers.append(from + done, buffer, count);
            done += count;
        }
        if (done < length) {
            waiting.append(Frame.DATA, from + done, length - done);
        }
    }

    private void arrive(int length, Counters lane) throws ProtocolException {
        if (state == State.ENDED) {
            throw new ProtocolException("data came after the end of the stream");
        }
        window.onArrived(length);
        lane.add(Counter.BYTES_RECEIVED, length);
    }

    private @Nullable ByteBuf nextBuffer() {
        StreamListener listener = context.listener();
        filling = listener != null && hasRoomForBuffer() ? listener.newReceiveBuffer(filling == null) : null;
        if (filling != null) {
            ready.add(filling);
        }
        return filling;
    }

    /** Takes the mark that ends the stream. */
    public void onEnd(long finalOffset) throws ProtocolException {
        if (state == State.ENDED || finalOffset != window.arrivedOffset()) {
            throw new ProtocolException(
                    "the stream ends at offset " + finalOffset + ", but " + window.arrivedOffset() + " bytes came");
        }
        state = State.ENDED;
        ackNow = true;
        window.discard();
    }

    /** The peer is closing or exiting, but still has bytes up to {@code offset}. */
    public void onCreditRequest(long offset) {
        window.onRequest(offset);
    }

    public void onPeerExiting(long offset) {
        exitOffset = offset;
    }

    /**
     * The socket and the links have ended. That is a clean end if the peer said that it exits, and all its bytes came.
     */
    public void onDisconnected() {
        if (exitOffset == window.arrivedOffset()) {
            state = State.ENDED;
        }
    }

    /**
     * Nothing more can arrive. What is unread stays readable, and {@code cause} follows unless the stream had ended.
     */
    public void release(IOException cause) {
        failure = state == State.OPEN ? cause : null;
        early.clear();
        window.discard();
    }

    public boolean hasEnded() {
        return state == State.ENDED;
    }

    /** See {@link ByteStream#isHungUp}. On TCP a reset shows at once, but a FIN waits behind bytes that do not fit. */
    public boolean isHungUp() {
        return failure != null || (state != State.OPEN && window.fitsSocketBuffer());
    }

    public boolean isDiscarding() {
        return state == State.DISCARDING;
    }

    public long position() {
        return position;
    }

    /** Returns how many more stream bytes the window admits. */
    public long credit() {
        return window.limitOffset() - window.arrivedOffset();
    }

    /** See {@link ByteStream#isReadable}. */
    public boolean isReadable() {
        return !ready.isEmpty() || !waiting.isEmpty() || state != State.OPEN || failure != null;
    }

    /** Returns the next bytes if they are in a buffer already. */
    public @Nullable ByteBuf pollBuffer() {
        ByteBuf buffer = ready.poll();
        if (ready.isEmpty()) {
            filling = null;
        }
        if (buffer != null) {
            counters.increment(Counter.MESSAGES_RECEIVED);
            delivered(buffer.readableBytes());
        }
        return buffer;
    }

    /** See {@link ByteStream#read}. Call it only after {@link #pollBuffer} has returned null. */
    public int read(ByteBuf into) throws IOException {
        if (waiting.isEmpty()) {
            if (failure != null) {
                throw failure;
            }
            return state == State.OPEN ? 0 : -1;
        }
        int total = 0;
        while (into.isWritable() && !waiting.isEmpty()) {
            int count = Math.min(waiting.headBytes(), into.writableBytes());
            Buffers.append(waiting.headAddress(), into, count);
            waiting.consume(count);
            total += count;
        }
        counters.increment(Counter.MESSAGES_RECEIVED);
        delivered(total);
        return total;
    }

    /** From now on stream bytes are acknowledged and dropped. */
    public void discardNew() {
        if (state == State.OPEN) {
            state = State.DISCARDING;
        }
        window.discard();
    }

    /** Drops what has not been read, too, and grants no more credit: the peer's waiting writes must not succeed. */
    public void discardAll() {
        discardNew();
        window.close();
        filling = null;
        while (!ready.isEmpty()) {
            ready.remove().release();
        }
        waiting.clear();
        if (window.unreadBytes() > 0) {
            delivered(window.unreadBytes());
        }
    }

    private void delivered(long bytes) {
        window.onDelivered(bytes, context.coarseNs());
    }

    public void ackNow() {
        ackNow = true;
    }

    /** The lane changed, and acknowledgements may have been lost with the old one. */
    public void ackAgain() {
        ackNow |= position > 0 || window.arrivedOffset() > 0;
    }

    /** The peer may be waiting to leave the socket, which it does only once all that it sent there is acknowledged. */
    public void ackIfOwed() {
        ackNow |= position > ackedPosition;
    }

    public boolean isAckUrgent() {
        return ackNow;
    }

    /** {@code keptByPeer} says that bytes come on a link, which holds memory until it hears of them. */
    boolean isAckDue(boolean keptByPeer) {
        long nowNs = context.coarseNs();
        if (timedPosition != ackedPosition) {
            timedPosition = ackedPosition;
            ackedSinceNs = nowNs;
        }
        long unackedBytes = position - ackedPosition;
        return ackNow
                || (keptByPeer && unackedBytes >= ConnectionSettings.ACK_EVERY_BYTES)
                || (unackedBytes > 0 && nowNs - ackedSinceNs >= ACK_INTERVAL_NS)
                || window.isUpdateDue();
    }

    /** Writes a frame's header, which acknowledges. */
    public void writeHeader(long frame, int type, int flags, int length, long start) {
        Frame.write(frame, type, flags, length, start, position, window.advertise());
        ackedPosition = position;
        ackNow = false;
    }

    /** Writes a header for a link that may never be used, so the acknowledgement is still owed. */
    public void writeProbe(long frame, long nonce) {
        Frame.write(frame, Frame.PROBE, 0, 0, nonce, position, window.limitOffset());
    }
}
