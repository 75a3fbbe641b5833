package dev.nettyrdma.internal.lane.tcp;

import dev.nettyrdma.internal.memory.Buffers;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.netty.FileSender;
import dev.nettyrdma.internal.netty.FileTarget;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.netty.WriteQueue;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.CompositeByteBuf;
import io.netty.buffer.UnpooledByteBufAllocator;
import io.netty.channel.DefaultFileRegion;
import io.netty.channel.FileRegion;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.WritableByteChannel;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** Writes a channel's flushed messages to a bare socket. */
final class PlainWriter implements WriteQueue.Visitor {
    /** From this size, a direct buffer is cheaper to send where it lies than to copy next to its neighbours. */
    private static final int SEND_IN_PLACE_BYTES = 2048;
    /** The kernel often takes only a part, and the rest is then copied again. */
    private static final int MAX_COPY_BYTES = 64 * 1024;
    /** More than a socket takes in one call. */
    private static final int MAX_GATHER_BYTES = 16 << 20;

    private final NativeSocket socket;
    private final WriteQueue queue;
    private final Counters counters;
    private final Scratch scratch;
    private final LongConsumer onWritten;
    private @Nullable FileSender files;

    // One gathering write.
    private int vectors;
    private long vectorStart;
    private int vectorBytes;
    private int copiedBytes;
    private int gatheredBytes;

    /** What the kernel has taken of writes that are still in the queue. A listener's close must not send it again. */
    private int unreportedBytes;

    /** How much of that has been reported to the first write's progress listener. */
    private int reportedBytes;

    private boolean inRegion;

    PlainWriter(NativeSocket socket, WriteQueue queue, Counters counters, Scratch scratch, LongConsumer onWritten) {
        this.socket = socket;
        this.queue = queue;
        this.counters = counters;
        this.scratch = scratch;
        this.onWritten = onWritten;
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
            vectors = 0;
            vectorStart = 0;
            vectorBytes = 0;
            copiedBytes = 0;
            gatheredBytes = 0;
            queue.forEach(this);
            unreportedBytes =
                    vectors == 1 ? socket.write(vectorStart, vectorBytes) : socket.writev(scratch.vectors, vectors);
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
        return message instanceof ByteBuf bytes && gather(bytes);
    }

    /** Returns whether it took all of the buffer, and has room for more. */
    private boolean gather(ByteBuf bytes) {
        int length = bytes.readableBytes();
        if (length >= SEND_IN_PLACE_BYTES && bytes instanceof CompositeByteBuf composite) {
            for (ByteBuf part : composite.decompose(bytes.readerIndex(), length)) {
                if (!gather(part)) {
                    return false;
                }
            }
            return true;
        }
        int count;
        if (isSentInPlace(bytes)) {
            count = Math.min(length, MAX_GATHER_BYTES - gatheredBytes);
            addVector(bytes.memoryAddress() + bytes.readerIndex(), count);
        } else {
            count = Math.min(length, MAX_COPY_BYTES - copiedBytes);
            if (count > 0) {
                Buffers.copy(bytes, bytes.readerIndex(), scratch.out + copiedBytes, count);
                addVector(scratch.out + copiedBytes, count);
                copiedBytes += count;
            }
        }
        return count == length && vectors < Scratch.MAX_VECTORS && gatheredBytes < MAX_GATHER_BYTES;
    }

    private void addVector(long address, int length) {
        if (address != vectorStart + vectorBytes) {
            vectors++;
            vectorStart = address;
            vectorBytes = 0;
        }
        vectorBytes += length;
        gatheredBytes += length;
        scratch.putVector(vectors - 1, vectorStart, vectorBytes);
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

    private boolean writeRegion(FileRegion region) throws Exception {
        if (region.transferred() < region.count()) {
            long written;
            inRegion = true;
            try {
                written = region instanceof DefaultFileRegion file && !overridesTransfer(file)
                        ? sendFile(file)
                        : WriteQueue.transfer(region, new RegionTarget());
            } finally {
                inRegion = false;
            }
            if (written <= 0 || queue.current() != region) {
                return false;
            }
            queue.progressTo(queue.progress() + written);
            if (queue.current() != region || region.transferred() < region.count()) {
                return true;
            }
        }
        counters.increment(Counter.MESSAGES_SENT);
        queue.remove();
        return true;
    }

    private static boolean overridesTransfer(DefaultFileRegion region) throws NoSuchMethodException {
        return region.getClass() != DefaultFileRegion.class
                && region.getClass()
                                .getMethod("transferTo", WritableByteChannel.class, long.class)
                                .getDeclaringClass()
                        != DefaultFileRegion.class;
    }

    private long sendFile(DefaultFileRegion region) throws Exception {
        files = files != null ? files : new FileSender(socket);
        long sent = files.send(region);
        count(sent);
        return sent;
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
        onWritten.accept(bytes);
        counters.add(Counter.BYTES_SENT, bytes);
        counters.add(Counter.COPIED_BYTES_SENT, bytes);
    }

    private final class RegionTarget implements FileTarget {
        @Override
        public long transferFrom(FileChannel file, long position, long count) throws IOException {
            int read = file.read(Mem.buffer(scratch.out, (int) Math.min(count, Scratch.BYTES)), position);
            int written = read <= 0 ? 0 : socket.write(scratch.out, read);
            count(written);
            return written;
        }

        @Override
        public int write(ByteBuffer source) throws IOException {
            int count = Math.min(source.remaining(), MAX_COPY_BYTES);
            Mem.copy(MemorySegment.ofBuffer(source), 0, scratch.out, count);
            int written = socket.write(scratch.out, count);
            count(written);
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
