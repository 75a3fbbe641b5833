package dev.nettyrdma.internal.stream;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.StreamListener;
import dev.nettyrdma.internal.memory.Buffers;
import dev.nettyrdma.internal.memory.ByteQueue;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.buffer.ByteBuf;
import java.net.ProtocolException;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * The inbound half: drops what it already has, enforces the window, holds bytes until the application reads them, and
 * knows when an acknowledgement is due. Only {@link #read} is called with user code around it.
 */
public final class Inbound {
    /** Tiny receive buffers would otherwise cost an object for every few bytes of the window. */
    private static final int MAX_READY_BUFFERS = 64;

    /** Buffers as the application will get them. The bytes of {@link #waiting} come after them. */
    private final ArrayDeque<ByteBuf> ready = new ArrayDeque<>(2);

    private final ByteQueue waiting = new ByteQueue();
    private final OpReader ops;
    private Counters counters = new Counters(Lane.TCP, Counters.NO_DEVICE);
    private @Nullable StreamListener application;
    /** The last of {@link #ready}, if bytes may be added to it. */
    private @Nullable ByteBuf filling;

    private int zeroCopyBytes = Integer.MAX_VALUE;
    private int windowBytes;
    private long position;
    private long arrivedOffset;
    private long deliveredOffset;
    private long limitOffset;
    private long toldPosition;
    private long toldLimitOffset;
    private boolean ackNow;
    private boolean ended;
    private boolean discarding;

    public Inbound(OpReader.Handler opHandler) {
        ops = new OpReader(opHandler);
    }

    public void use(Counters laneCounters) {
        counters = laneCounters;
    }

    public void deliverTo(@Nullable StreamListener reader) {
        application = reader;
    }

    /** Frames with at least this much payload go to the application in the memory they arrived in. */
    public void zeroCopyFrom(int payloadBytes) {
        zeroCopyBytes = payloadBytes;
    }

    /** Credit that was granted stays granted, so a smaller window takes effect as bytes are delivered. */
    public void window(int bytes) {
        windowBytes = bytes;
        delivered(0);
    }

    /** Takes a sequenced frame's payload. {@code direct} belongs to the link that it came on. */
    public void accept(int type, long start, long payload, int length, @Nullable DirectAccess direct)
            throws ProtocolException {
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
            ops.read(payload + repeated, fresh);
        } else {
            ByteBuf taken = direct != null && repeated == 0 && takesWholeBuffer(fresh) ? direct.takePayload() : null;
            if (taken != null) {
                append(taken);
            } else {
                append(payload + repeated, fresh);
            }
        }
        position += fresh;
    }

    /** Whether {@link #append(ByteBuf)} may be called. Not while paused: slow readers must not tie up pinned memory. */
    public boolean takesWholeBuffer(int bytes) {
        return bytes >= zeroCopyBytes
                && !discarding
                && waiting.isEmpty()
                && ready.size() < MAX_READY_BUFFERS
                && wantsToRead();
    }

    /** Adds stream bytes without copying them, and takes over the buffer. */
    public void append(ByteBuf buffer) throws ProtocolException {
        ready.add(buffer);
        filling = null;
        try {
            arrive(buffer.readableBytes());
        } catch (ProtocolException e) {
            ready.removeLast().release();
            throw e;
        }
        counters.add(Counter.ZERO_COPY_BYTES_RECEIVED, buffer.readableBytes());
    }

    /** Adds a copy of stream bytes. */
    public void append(long from, int length) throws ProtocolException {
        arrive(length);
        if (discarding) {
            delivered(length);
            return;
        }
        counters.add(Counter.COPIED_BYTES_RECEIVED, length);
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

    private void arrive(int length) throws ProtocolException {
        if (ended) {
            throw new ProtocolException("data came after the end of the stream");
        }
        if (length > credit()) {
            throw new ProtocolException(
                    "data up to offset " + (arrivedOffset + length) + " came with credit only up to " + limitOffset);
        }
        arrivedOffset += length;
        counters.add(Counter.BYTES_RECEIVED, length);
    }

    private @Nullable ByteBuf nextBuffer() {
        if (application == null || ready.size() >= MAX_READY_BUFFERS || !application.wantsToRead()) {
            return null;
        }
        ByteBuf buffer;
        try {
            buffer = application.allocate();
        } catch (RuntimeException | OutOfMemoryError e) {
            // The bytes wait, and the read that asks for them raises the allocator's failure in the pipeline.
            return null;
        }
        ready.add(buffer);
        filling = buffer;
        return buffer;
    }

    private boolean wantsToRead() {
        return application != null && application.wantsToRead();
    }

    /** Takes the mark that ends the stream. */
    public void end(long finalOffset) throws ProtocolException {
        if (ended || finalOffset != arrivedOffset) {
            throw new ProtocolException(
                    "the stream ends at offset " + finalOffset + ", but " + arrivedOffset + " bytes came");
        }
        ended = true;
    }

    public boolean hasEnded() {
        return ended;
    }

    public long position() {
        return position;
    }

    /** Returns how many more stream bytes the window admits. */
    public long credit() {
        return limitOffset - arrivedOffset;
    }

    public boolean isReadable() {
        return !ready.isEmpty() || !waiting.isEmpty();
    }

    public @Nullable ByteBuf read() {
        ByteBuf buffer = ready.poll();
        if (ready.isEmpty()) {
            filling = null;
        }
        if (buffer == null) {
            if (waiting.isEmpty() || application == null) {
                return null;
            }
            buffer = application.allocate();
            while (buffer.isWritable() && !waiting.isEmpty()) {
                int count = Math.min(waiting.headBytes(), buffer.writableBytes());
                Buffers.append(waiting.headAddress(), buffer, count);
                waiting.consume(count);
            }
        }
        delivered(buffer.readableBytes());
        counters.increment(Counter.MESSAGES_RECEIVED);
        return buffer;
    }

    /** From now on stream bytes are acknowledged and dropped. */
    public void discardNew() {
        discarding = true;
    }

    public boolean isDiscarding() {
        return discarding;
    }

    /** Drops what has not been read, too. */
    public void discardAll() {
        discarding = true;
        filling = null;
        while (!ready.isEmpty()) {
            ready.remove().release();
        }
        waiting.clear();
        delivered(arrivedOffset - deliveredOffset);
    }

    private void delivered(long bytes) {
        deliveredOffset += bytes;
        limitOffset = Math.max(limitOffset, deliveredOffset + windowBytes);
    }

    public void ackNow() {
        ackNow = true;
    }

    /** The lane changed, and acknowledgements may have been lost with the old one. */
    public void ackAgain() {
        ackNow |= position > 0 || arrivedOffset > 0;
    }

    public boolean isAckUrgent() {
        return ackNow;
    }

    /** {@code keptByPeer} says that bytes come on a link, which holds memory until it hears of them. */
    public boolean isAckDue(boolean keptByPeer) {
        return ackNow
                || (keptByPeer && position - toldPosition >= ConnectionSettings.ACK_EVERY_BYTES)
                || limitOffset - toldLimitOffset >= Math.max(1, windowBytes / 4);
    }

    /** Writes a frame's header, which acknowledges. */
    public void writeHeader(long frame, int type, int flags, int length, long start) {
        Frame.write(frame, type, flags, length, start, position, limitOffset);
        toldPosition = position;
        toldLimitOffset = limitOffset;
        ackNow = false;
    }

    /** Writes a header for a link that may never be used, so the acknowledgement is still owed. */
    public void writeProbe(long frame) {
        Frame.write(frame, Frame.PROBE, 0, 0, 0, position, limitOffset);
    }
}
