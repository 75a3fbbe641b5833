package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.lane.nic.SlotPool.Need;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.verbs.ReceiveChain;
import io.netty.buffer.ByteBuf;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Keeps one receive queue full. A work request's id is its
 * slot's number, so ids of sends must be negative. For each receive completion, failed or not, call {@link #begin} and
 * {@link #end}.
 */
public final class ReceiveSlots {
    /** A queue that has received this many frames is busy enough for a full pool. */
    private static final int FRAMES_BEFORE_GROWTH = 64;
    /** The application may hold this many times the pool's size. */
    private static final int LENDING_FACTOR = 4;

    private static final int CACHE_LINE_BYTES = 64;
    private static final int MAX_BATCH = 16;
    private static final int DEPTH_PER_BATCH = 4;

    private final SlotPool pool;
    private final ReceiveChain chain;
    private final int fullDepth;
    private final IntConsumer onPostFailed;
    private int depth;

    private int framesSinceGrowth;
    private int current = SlotPool.NONE;
    private boolean lent;
    private boolean stopped;

    /** {@code onPostFailed} gets an error number. */
    ReceiveSlots(SlotPool pool, ReceiveChain chain, int fullDepth, IntConsumer onPostFailed) {
        this.pool = pool;
        this.chain = chain;
        this.fullDepth = fullDepth;
        this.onPostFailed = onPostFailed;
    }

    /** Posts the slots that the pool has, as far as the queue holds them. */
    public void fill() {
        for (; depth < fullDepth && pool.freeSlots() > 0; depth++) {
            add(pool.acquire());
        }
        post();
    }

    /** Posts no more, because the queue is about to be destroyed. */
    public void stop() {
        stopped = true;
    }

    /** Unpins the slots, once the queue is destroyed. It is a slow call. */
    public void close() {
        pool.close();
    }

    /** Returns the address of a completed receive's bytes, which are good until {@link #end}. */
    long begin(long id) {
        current = (int) id;
        lent = false;
        long address = pool.address(current);
        Mem.prefetch(address + CACHE_LINE_BYTES);
        return address;
    }

    /** Gives part of the current slot away for good, or returns null if no other slot can take its place. */
    @Nullable
    ByteBuf take(long address, int length) {
        if (current == SlotPool.NONE || lent) {
            return null;
        }
        int replacement = pool.acquire();
        if (replacement == SlotPool.NONE) {
            pool.grow((1 + LENDING_FACTOR) * fullDepth - pool.size(), Need.LENDING);
            replacement = pool.acquire();
        }
        if (replacement == SlotPool.NONE) {
            return null;
        }
        ByteBuf buffer = pool.lend(current, address, length);
        current = replacement;
        lent = true;
        return buffer;
    }

    void end() {
        add(current);
        current = SlotPool.NONE;
        if (chain.size() >= batch()) {
            post();
        }
        if (depth < fullDepth && ++framesSinceGrowth == FRAMES_BEFORE_GROWTH) {
            framesSinceGrowth = 0;
            deepen();
        }
    }

    void post() {
        int error = stopped ? 0 : chain.post();
        if (error != 0) {
            onPostFailed.accept(error);
        }
    }

    /** Slots go back in batches, so these many may be out of the queue. */
    private int batch() {
        return Math.min(MAX_BATCH, depth / DEPTH_PER_BATCH);
    }

    /** Fills the queue to its full depth, as far as the budget allows. */
    public CompletableFuture<Void> deepen() {
        return pool.growOffLoop(fullDepth - depth - pool.freeSlots()).thenRun(this::fill);
    }

    private void add(int slot) {
        if (chain.isFull()) {
            post();
        }
        if (!stopped) {
            chain.add(slot, pool.address(slot), pool.slotBytes(), pool.key(slot));
        }
    }
}
