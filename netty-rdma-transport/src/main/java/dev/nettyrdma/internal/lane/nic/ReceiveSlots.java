package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.lane.nic.SlotPool.Need;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.verbs.ReceiveChain;
import io.netty.buffer.ByteBuf;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a receive queue full. A work request's id is its slot's number, so ids of sends must be negative. For each
 * receive completion, failed or not, call {@link #begin} and {@link #end}; after each poll, {@link #postIfDue}; and
 * when polling stops, {@link #post}.
 */
final class ReceiveSlots {
    /** A loop that has received this many frames is busy enough for a full pool. */
    private static final int FRAMES_BEFORE_GROWTH = 64;
    /** The application may hold this many times the pool's size. */
    private static final int LENDING_FACTOR = 4;

    private static final int CACHE_LINE_BYTES = 64;
    private static final int MAX_BATCH = 16;
    private static final int DEPTH_PER_BATCH = 4;

    private final Nic<?> nic;
    private final SlotPool pool;
    private final ReceiveChain chain;
    private final int fullDepth;
    private int depth;
    private int framesSinceGrowth;
    private int current = SlotPool.NONE;
    private boolean lent;

    ReceiveSlots(Nic<?> nic, SlotPool pool, ReceiveChain chain) {
        this.nic = nic;
        this.pool = pool;
        this.chain = chain;
        fullDepth = nic.sizes.receiveSlots();
    }

    /** Posts the first slots, to a queue that holds {@link NicSizes#receiveSlots()}. */
    void start() {
        fill();
        post();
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
            int room = (1 + LENDING_FACTOR) * fullDepth - pool.size();
            if (!pool.grow(Math.min(room, fullDepth), Need.LENDING)) {
                return null;
            }
            replacement = pool.acquire();
        }
        ByteBuf buffer = pool.lend(current, address, length);
        current = replacement;
        lent = true;
        return buffer;
    }

    void end() {
        add(current);
        current = SlotPool.NONE;
        if (depth < fullDepth && ++framesSinceGrowth == FRAMES_BEFORE_GROWTH) {
            framesSinceGrowth = 0;
            pool.grow(fullDepth - depth - pool.freeSlots(), Need.SPEED);
            fill();
        }
    }

    /** Slots go back in batches, of at most a quarter of the queue. */
    void postIfDue() {
        if (chain.size() >= Math.min(MAX_BATCH, depth / DEPTH_PER_BATCH)) {
            post();
        }
    }

    void post() {
        int error = chain.post();
        if (error != 0) {
            nic.fail(nic.callFailed("posting receives", error));
        }
    }

    private void fill() {
        for (; depth < fullDepth && pool.freeSlots() > 0; depth++) {
            add(pool.acquire());
        }
    }

    private void add(int slot) {
        if (chain.isFull()) {
            post();
        }
        chain.add(slot, pool.address(slot), pool.slotBytes(), pool.key(slot));
    }
}
