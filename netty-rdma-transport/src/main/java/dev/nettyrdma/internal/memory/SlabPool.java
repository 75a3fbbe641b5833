package dev.nettyrdma.internal.memory;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Implements RdmaByteBufAllocator. Freed blocks wait in stripes, chosen by thread, so that threads rarely share a lock.
 * Unlike thread-local caches, stripes can be emptied by anyone: when the budget runs out, and at close.
 */
public final class SlabPool {
    private static final int CACHED_CLASSES = Block.sizeClass(256 << 10) + 1;
    private static final long MOST_STRIPE_BYTES = 4 << 20;

    private final SlabHeap heap;
    private final Stripe[] stripes;
    private final long stripeBytes;
    private volatile boolean closed;

    public SlabPool(KnownMemory known, long budgetBytes, boolean remoteRead) {
        // Whatever the application asks for, the loops' pools must still find room.
        this(known.cache(), budgetBytes, known.budget.limitBytes() / 2, remoteRead);
    }

    SlabPool(RegistrationCache cache, long budgetBytes, long pinnableBytes, boolean remoteRead) {
        if (budgetBytes < 0) {
            throw new IllegalArgumentException("budgetBytes: " + budgetBytes + " (expected: >= 0)");
        }
        heap = new SlabHeap(cache, budgetBytes, pinnableBytes, remoteRead);
        stripes = new Stripe[Integer.highestOneBit(Runtime.getRuntime().availableProcessors() * 4 - 1)];
        Arrays.setAll(stripes, i -> new Stripe());
        stripeBytes = Math.min(budgetBytes / 2 / stripes.length, MOST_STRIPE_BYTES);
    }

    public ByteBuf newBuffer(ByteBufAllocator owner, int initialCapacity, int maxCapacity) {
        return LeakDetection.track(SlabByteBuf.newInstance(this, owner, initialCapacity, maxCapacity));
    }

    public long slabBytes() {
        return heap.slabBytes();
    }

    public void close() {
        closed = true;
        heap.close();
        emptyStripes();
    }

    Block allocate(int bytes) {
        int sizeClass = Block.sizeClass(bytes);
        int stripe = (int) Thread.currentThread().threadId() & (stripes.length - 1);
        Block block = sizeClass < CACHED_CLASSES ? stripes[stripe].poll(sizeClass) : null;
        if (block == null) {
            block = heap.take(sizeClass);
        }
        if (block == null && !closed) {
            block = takeUnderPressure(sizeClass, bytes);
        }
        if (block == null) {
            return new Block(ByteBufAllocator.DEFAULT.directBuffer(Math.max(bytes, 1)));
        }
        block.stripe = stripe;
        return block;
    }

    /** Frees a block and those linked to it. */
    void free(@Nullable Block first) {
        for (Block block = first, next; block != null; block = next) {
            next = block.next;
            block.next = null;
            if (block.ordinary != null) {
                block.ordinary.release();
            } else if (!stripes[block.stripe].offer(block)) {
                heap.give(block);
            }
        }
    }

    private @Nullable Block takeUnderPressure(int sizeClass, int bytes) {
        emptyStripes();
        Block block = heap.take(sizeClass);
        if (block == null) {
            heap.makeRoom(Math.max(bytes, 1));
            block = heap.take(sizeClass);
        }
        if (block == null) {
            heap.cache.known.count(MemoryCounter.ALLOCATOR_OVERFLOWS, 1);
        }
        return block;
    }

    private void emptyStripes() {
        for (Stripe stripe : stripes) {
            for (Block block = stripe.pollAll(), next; block != null; block = next) {
                next = block.next;
                heap.give(block);
            }
        }
    }

    private final class Stripe {
        private final @Nullable Block[] heads = new Block[CACHED_CLASSES];
        private long bytes;

        synchronized @Nullable Block poll(int sizeClass) {
            Block block = heads[sizeClass];
            if (block != null) {
                heads[sizeClass] = block.next;
                block.next = null;
                bytes -= block.bytes;
            }
            return block;
        }

        synchronized @Nullable Block pollAll() {
            Block all = null;
            for (int sizeClass = 0; bytes > 0; sizeClass++) {
                for (Block block = poll(sizeClass); block != null; block = poll(sizeClass)) {
                    block.next = all;
                    all = block;
                }
            }
            return all;
        }

        synchronized boolean offer(Block block) {
            int sizeClass = Block.sizeClass(block.bytes);
            if (closed || sizeClass >= CACHED_CLASSES || bytes + block.bytes > stripeBytes) {
                return false;
            }
            block.next = heads[sizeClass];
            heads[sizeClass] = block;
            bytes += block.bytes;
            return true;
        }
    }
}
