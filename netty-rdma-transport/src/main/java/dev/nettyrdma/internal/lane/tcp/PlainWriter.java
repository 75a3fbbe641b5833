package dev.nettyrdma.internal.lane.tcp;

import dev.nettyrdma.internal.memory.Buffers;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.netty.WriteQueue;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.UnpooledByteBufAllocator;
import io.netty.channel.FileRegion;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.WritableByteChannel;

/** Writes a channel's flushed messages to a bare socket. */
final class PlainWriter implements WriteQueue.Visitor {
    /** From this size, a direct buffer is cheaper to send where it lies than to gather with others. */
    private static final int SEND_IN_PLACE_BYTES = 16 * 1024;
    /** The kernel often takes only a part, and the rest is then gathered again. */
    private static final int MAX_GATHER_BYTES = 64 * 1024;

    private final NativeSocket socket;
    private final WriteQueue queue;
    private final Counters counters;
    private final long scratch;
    private int gathered;
    /** What the kernel has taken of writes that are still in the queue. A listener's close must not send it again. */
    private int unreportedBytes;

    /** How much of that has been reported to the first write's progress listener. */
    private int reportedBytes;

    private boolean inRegion;

    PlainWriter(NativeSocket socket, WriteQueue queue, Counters counters, Scratch memory) {
        this.socket = socket;
        this.queue = queue;
        this.counters = counters;
        scratch = memory.out;
    }

    /** Makes one attempt on the first writes, and returns false if the socket took nothing. It runs user code. */
    boolean writeSome() throws Exception {
        if (inRegion) {
            return false;
        }
        if (queue.current() instanceof FileRegion region) {
            return writeRegion(region);
        }
        if (unreportedBytes == 0 && queue.current() instanceof ByteBuf first && first.isReadable()) {
            if (isSentInPlace(first)) {
                unreportedBytes = socket.write(first.memoryAddress() + first.readerIndex(), first.readableBytes());
            } else {
                gathered = 0;
                queue.forEach(this);
                unreportedBytes = socket.write(scratch, gathered);
            }
            if (unreportedBytes == 0) {
                return false;
            }
            count(unreportedBytes);
        }
        removeSent();
        return true;
    }

    @Override
    public boolean processMessage(Object message) {
        if (!(message instanceof ByteBuf bytes) || isSentInPlace(bytes)) {
            return false;
        }
        int count = Math.min(bytes.readableBytes(), MAX_GATHER_BYTES - gathered);
        if (count > 0) {
            Buffers.copy(bytes, bytes.readerIndex(), scratch + gathered, count);
            gathered += count;
        }
        return gathered < MAX_GATHER_BYTES;
    }

    /** Listeners may write, or close the channel, so each step looks at the queue afresh. */
    private void removeSent() {
        while (queue.current() instanceof ByteBuf bytes) {
            int count = Math.min(unreportedBytes, bytes.readableBytes());
            if (count < bytes.readableBytes()) {
                unreportedBytes = 0;
                bytes.skipBytes(count);
                queue.progressTo(queue.progress() + count);
                return;
            }
            if (reportedBytes < count) {
                reportedBytes = count;
                if (queue.progressTo(queue.progress() + count)) {
                    continue;
                }
            }
            unreportedBytes -= count;
            reportedBytes = 0;
            counters.add(Counter.MESSAGES_SENT, count > 0 ? 1 : 0);
            queue.remove();
        }
    }

    private boolean writeRegion(FileRegion region) throws IOException {
        if (region.transferred() < region.count()) {
            long written;
            inRegion = true;
            try {
                written = WriteQueue.transfer(region, new RegionTarget());
            } finally {
                inRegion = false;
            }
            if (written <= 0 || queue.current() != region) {
                return false;
            }
            count(written);
            queue.progressTo(queue.progress() + written);
            if (queue.current() != region || region.transferred() < region.count()) {
                return true;
            }
        }
        counters.increment(Counter.MESSAGES_SENT);
        queue.remove();
        return true;
    }

    private static boolean isSentInPlace(ByteBuf bytes) {
        return bytes.readableBytes() >= SEND_IN_PLACE_BYTES
                && bytes.isContiguous()
                && bytes.hasMemoryAddress()
                && !wrapsClosedArena(bytes);
    }

    /** A buffer over a closed arena still has an address, but not its memory. Copying it instead raises an error. */
    private static boolean wrapsClosedArena(ByteBuf bytes) {
        return bytes.alloc() instanceof UnpooledByteBufAllocator
                && !MemorySegment.ofBuffer(bytes.nioBuffer()).scope().isAlive();
    }

    private void count(long bytes) {
        counters.add(Counter.BYTES_SENT, bytes);
        counters.add(Counter.COPIED_BYTES_SENT, bytes);
    }

    private final class RegionTarget implements WritableByteChannel {
        @Override
        public int write(ByteBuffer source) throws IOException {
            int count = Math.min(source.remaining(), MAX_GATHER_BYTES);
            Mem.copy(MemorySegment.ofBuffer(source), 0, scratch, count);
            int written = socket.write(scratch, count);
            source.position(source.position() + written);
            return written;
        }

        @Override
        public boolean isOpen() {
            return socket.isOpen();
        }

        @Override
        public void close() {}
    }
}
