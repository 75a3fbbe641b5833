package dev.nettyrdma.internal.stream;

import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.StreamAccess;
import dev.nettyrdma.internal.memory.Buffers;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.memory.Pin;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import dev.nettyrdma.internal.stream.SendBuffer.Mode;
import io.netty.buffer.ByteBuf;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import org.jspecify.annotations.Nullable;

/**
 * Hands the bytes of one write at a time to the {@link Sender}, within the peer's credit: by copy, by reference to
 * registered memory, or by rendezvous. It runs no user code.
 *
 * <p>What the lane cannot take at once goes to the {@link SendBuffer}, if that has room for it.
 */
final class DataWriter {
    /** On the socket, copying this much into a frame costs more than sending it by itself. */
    private static final int OWN_SYSTEM_CALL_BYTES = 24 * 1024;

    private final Sender sender;
    private final RendezvousSender rendezvous;
    private final SendBuffer sendBuffer;
    private final ComponentCursor components = new ComponentCursor();
    private int byReferenceBytes = Integer.MAX_VALUE;
    private int zeroCopyBytes = Integer.MAX_VALUE;

    private boolean outOfCredit;
    /** Added to the counters once a burst: doing so for each small write would cost several percent. */
    private long uncountedBytes;

    private long uncountedWrites;
    /** Those of the lane and device that carried the uncounted bytes. */
    private Counters counters;

    // The write in progress.
    private long doneBytes;
    private long referencedPosition;
    private boolean componentsLoaded;
    private boolean offered;

    /** Where {@link #reserve} made room. */
    private long address;

    private boolean reservedInBuffer;

    DataWriter(Sender sender, RendezvousSender rendezvous, SendBuffer sendBuffer) {
        this.sender = sender;
        this.rendezvous = rendezvous;
        this.sendBuffer = sendBuffer;
        counters = sender.counters();
    }

    /** Sets from what length registered memory is sent by reference, and from what length by rendezvous. */
    void thresholds(int byReference, int byRendezvous) {
        byReferenceBytes = byReference;
        zeroCopyBytes = Math.min(byReference, byRendezvous);
    }

    /** Returns how much of the write in progress has been taken. */
    long doneBytes() {
        return doneBytes;
    }

    /** Ends the write in progress. Returns the position up to which the adapter may still read its memory, or 0. */
    long endWrite() {
        long position = referencedPosition;
        uncountedWrites++;
        doneBytes = 0;
        referencedPosition = 0;
        offered = false;
        if (componentsLoaded) {
            componentsLoaded = false;
            components.clear();
        }
        return position;
    }

    /** Starts a burst, in which what was buffered goes first. */
    void beginBurst() {
        sender.begin();
        for (int count; !sendBuffer.isEmpty() && (count = laneRoom(sendBuffer.queue.headBytes())) > 0; ) {
            Mem.copy(sendBuffer.queue.headAddress(), sender.address(), count);
            sendBuffer.queue.consume(count);
            sender.advance(Frame.DATA, count);
            countCopy(count);
        }
    }

    void endBurst() {
        sender.end();
        addCounts();
        sender.counters().add(Counter.MESSAGES_SENT, uncountedWrites);
        uncountedWrites = 0;
        sendBuffer.updateClaim();
    }

    @SuppressWarnings("ReferenceEquality")
    private void countCopy(int bytes) {
        if (counters != sender.counters()) {
            addCounts();
            counters = sender.counters();
        }
        uncountedBytes += bytes;
    }

    private void addCounts() {
        // With nothing to add, the counters may be those of a loop that the connection has left.
        if (uncountedBytes > 0) {
            counters.add(Counter.COPIED_BYTES_SENT, uncountedBytes);
            counters.add(Counter.BYTES_SENT, uncountedBytes);
            uncountedBytes = 0;
        }
    }

    void release() {
        components.clear();
        sendBuffer.release();
    }

    /** Returns the adapter, if there is one and it might send so many bytes without a copy. */
    @Nullable
    StreamAccess zeroCopyAccess(int bytes) {
        StreamAccess direct = bytes >= zeroCopyBytes ? sender.direct() : null;
        return direct != null && !direct.knownMemory().isEmpty() ? direct : null;
    }

    /** Takes more of a buffer, and returns whether all of it is taken now. */
    boolean write(ByteBuf bytes, Mode mode) {
        int total = bytes.readableBytes();
        StreamAccess direct = zeroCopyAccess(total);
        if (direct == null || mode == Mode.CLOSING || mode == Mode.GATHERING) {
            return copy(bytes, total, mode);
        }
        if (!componentsLoaded) {
            componentsLoaded = true;
            components.load(bytes);
        }
        while (doneBytes < total) {
            components.seek((int) doneBytes);
            if (!writeComponent(bytes, direct, mode)) {
                return false;
            }
            offered = false;
        }
        return true;
    }

    /** Copies as much of a file region's bytes as there is room for. */
    void write(ByteBuffer source, Mode mode) {
        for (int count; source.hasRemaining() && (count = reserve(source.remaining(), mode, Long.MAX_VALUE)) > 0; ) {
            Mem.copy(MemorySegment.ofBuffer(source), 0, address, count);
            source.position(source.position() + count);
            commit(count);
        }
    }

    /** Reads as much of a file as there is room for, straight into frames, and returns how much. */
    long write(FileChannel file, long position, long length, Mode mode) throws IOException {
        long done = 0;
        for (int room;
                done < length
                        && (room = reserve((int) Math.min(length - done, Integer.MAX_VALUE), mode, Long.MAX_VALUE))
                                > 0; ) {
            int count = file.read(Mem.buffer(address, room), position + done);
            if (count <= 0) {
                break;
            }
            commit(count);
            done += count;
        }
        return done;
    }

    /** The peer has read the offered bytes for itself, or the start of them. */
    void onPulled(long bytes, boolean declined) throws ProtocolException {
        rendezvous.finish(bytes, declined);
        sender.skip(bytes);
        countZeroCopy(bytes);
    }

    private boolean writeComponent(ByteBuf bytes, StreamAccess direct, Mode mode) {
        int end = components.end();
        while (doneBytes < end && components.bytes() >= zeroCopyBytes && components.addressOf((int) doneBytes) != 0) {
            long from = components.addressOf((int) doneBytes);
            int left = end - (int) doneBytes;
            if (!direct.prepare(from)) {
                return false;
            }
            Pin pin = direct.pin(from, left);
            if (pin == null) {
                break;
            }
            try {
                if (components.isStale()) {
                    throw new IllegalStateException("the buffer's arena was closed before its write completed");
                }
                if (!sendBuffer.isEmpty()) {
                    return false;
                }
                int pinned = (int) Math.min(left, pin.end() - from);
                if ((!offered || rendezvous.wasWhole())
                        && rendezvous.offer(direct, from, pinned, components.bytes(), pin, bytes)) {
                    offered = true;
                    return false;
                }
                if (components.bytes() < byReferenceBytes) {
                    break;
                }
                int allowed = allowance(pinned);
                int sent = allowed == 0 ? 0 : sender.sendByReference(direct, from, allowed, left, pin, bytes);
                if (sent == 0) {
                    return false;
                }
                referencedPosition = sender.position();
                countZeroCopy(sent);
            } finally {
                pin.release();
            }
        }
        return copy(bytes, end, mode);
    }

    private boolean copy(ByteBuf bytes, int end, Mode mode) {
        if (doneBytes < end && referencedPosition > sender.acked()) {
            // The promise will wait for the frames that went by reference, and only a new frame can ask for their ack.
            sender.wantAck(sender.position() + 1);
        }
        while (end - doneBytes >= OWN_SYSTEM_CALL_BYTES
                && sender.isOnSocket()
                && sendBuffer.isEmpty()
                && Buffers.ownsItsAddress(bytes)) {
            int allowed = allowance(end - (int) doneBytes);
            long from = bytes.memoryAddress() + bytes.readerIndex() + doneBytes;
            int sent = allowed == 0 ? 0 : sender.sendOnSocket(from, allowed);
            if (sent == 0) {
                break;
            }
            doneBytes += sent;
            countCopy(sent);
        }
        while (doneBytes < end) {
            int count = reserve(end - (int) doneBytes, mode, bytes.readableBytes());
            if (count == 0) {
                return false;
            }
            Buffers.copy(bytes, bytes.readerIndex() + (int) doneBytes, address, count);
            commit(count);
        }
        return true;
    }

    /** Makes room at {@link #address}, in a frame or else in the send buffer, and returns how much. */
    private int reserve(int wantedBytes, Mode mode, long writeBytes) {
        int count = sendBuffer.isEmpty() ? laneRoom(wantedBytes) : 0;
        reservedInBuffer = count == 0;
        if (count > 0) {
            address = sender.address();
            return count;
        }
        count = sendBuffer.reserve(wantedBytes, mode, writeBytes);
        address = count > 0 ? sendBuffer.queue.tailAddress() : 0;
        return count;
    }

    private void commit(int count) {
        doneBytes += count;
        if (reservedInBuffer) {
            sendBuffer.queue.produce(count);
        } else {
            sender.advance(Frame.DATA, count);
            countCopy(count);
        }
    }

    private int laneRoom(int wantedBytes) {
        int allowed = allowance(wantedBytes);
        return allowed == 0 ? 0 : sender.room(Frame.DATA, allowed);
    }

    private int allowance(int wantedBytes) {
        long credit = sender.credit();
        if (credit <= 0 && !outOfCredit) {
            sender.counters().increment(Counter.CREDIT_STALLS);
        }
        if (credit > 0 && outOfCredit) {
            sendBuffer.onWindowReopened();
        }
        outOfCredit = credit <= 0;
        return outOfCredit || sender.isResendLimitReached() ? 0 : (int) Math.min(wantedBytes, credit);
    }

    private void countZeroCopy(long bytes) {
        doneBytes += bytes;
        sender.counters().add(Counter.ZERO_COPY_BYTES_SENT, bytes);
        sender.counters().add(Counter.BYTES_SENT, bytes);
    }
}
