package dev.nettyrdma.internal.memory;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.util.Recycler;
import java.util.ArrayDeque;

/** A FIFO of bytes in unpinned native memory, in runs that each carry a tag. An empty queue holds no memory. */
public final class ByteQueue {
    private static final int MIN_CHUNK_BYTES = 1024;
    private static final int MAX_CHUNK_BYTES = 64 * 1024;

    private final ArrayDeque<Chunk> chunks = new ArrayDeque<>(0);
    private long bytes;

    public long bytes() {
        return bytes;
    }

    public boolean isEmpty() {
        return bytes == 0;
    }

    public void append(int tag, long from, int length) {
        for (int done = 0; done < length; ) {
            int count = Math.min(length - done, reserve(tag, length - done));
            Mem.copy(from + done, tailAddress(), count);
            produce(count);
            done += count;
        }
    }

    /** Makes room at {@link #tailAddress()} and returns how much: at least a byte, and maybe less than wanted. */
    public int reserve(int tag, int wantedBytes) {
        Chunk last = chunks.peekLast();
        if (last == null || last.tag != tag || last.end == last.capacity) {
            // Chunks grow with the queue, so that a few bytes cost little and many need few chunks.
            last = Chunk.take(tag, Math.clamp(Math.max(wantedBytes, bytes), MIN_CHUNK_BYTES, MAX_CHUNK_BYTES));
            chunks.add(last);
        }
        return last.capacity - last.end;
    }

    public long tailAddress() {
        Chunk last = chunks.getLast();
        return last.address + last.end;
    }

    public void produce(int count) {
        chunks.getLast().end += count;
        bytes += count;
    }

    public int headTag() {
        return head().tag;
    }

    public long headAddress() {
        Chunk first = head();
        return first.address + first.start;
    }

    /** Returns how many bytes lie together at {@link #headAddress()}. */
    public int headBytes() {
        Chunk first = head();
        return first.end - first.start;
    }

    public void consume(long count) {
        for (long left = count; left > 0; ) {
            int step = (int) Math.min(left, headBytes());
            Chunk first = chunks.getFirst();
            first.start += step;
            left -= step;
            if (first.start == first.end) {
                chunks.remove().release();
            }
        }
        bytes -= count;
    }

    /** Moves all of {@code earlier} to the front of this queue. */
    public void prepend(ByteQueue earlier) {
        while (!earlier.chunks.isEmpty()) {
            chunks.addFirst(earlier.chunks.removeLast());
        }
        bytes += earlier.bytes;
        earlier.bytes = 0;
    }

    public void clear() {
        while (!chunks.isEmpty()) {
            chunks.remove().release();
        }
        bytes = 0;
    }

    /** Skips chunks that were reserved and never written. */
    private Chunk head() {
        while (chunks.getFirst().end == 0) {
            chunks.remove().release();
        }
        return chunks.getFirst();
    }

    private static final class Chunk {
        private static final Recycler<Chunk> RECYCLER = new Recycler<>() {
            @Override
            protected Chunk newObject(Handle<Chunk> handle) {
                return new Chunk(handle);
            }
        };

        private final Recycler.Handle<Chunk> handle;
        private ByteBuf buffer = Unpooled.EMPTY_BUFFER;
        int tag;
        int capacity;
        long address;
        int start;
        int end;

        private Chunk(Recycler.Handle<Chunk> handle) {
            this.handle = handle;
        }

        static Chunk take(int tag, int capacity) {
            Chunk chunk = RECYCLER.get();
            chunk.buffer = ByteBufAllocator.DEFAULT.directBuffer(capacity, capacity);
            chunk.tag = tag;
            chunk.capacity = capacity;
            chunk.address = Buffers.address(chunk.buffer);
            chunk.start = 0;
            chunk.end = 0;
            return chunk;
        }

        void release() {
            buffer.release();
            buffer = Unpooled.EMPTY_BUFFER;
            handle.recycle(this);
        }
    }
}
