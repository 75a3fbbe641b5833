package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.lane.nic.SlotPool.Need;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.verbs.ReceiveChain;
import io.netty.buffer.ByteBuf;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Keeps one receive queue full, and shares it among its links. A work request's id is its slot's number, so ids of
 * sends must be negative. For each receive completion, failed or not, call {@link #begin} and {@link #end}.
 */
public final class ReceiveSlots {
    /** A queue that is shallower than it should be tries to grow after this many frames. */
    private static final int FRAMES_BEFORE_GROWTH = 64;
    /** The application may hold this many times the queue's depth. */
    private static final int LENDING_FACTOR = 4;

    private static final int CACHE_LINE_BYTES = 64;
    private static final int MAX_BATCH = 16;
    private static final int DEPTH_PER_BATCH = 4;
    /** Enough for one link to fill its send queue. */
    private static final int FIRST_LINK_DEPTH = 128;
    /** This many links bring a queue to its full depth. */
    private static final int LINKS_PER_POOL = 16;
    // However many links there are, each gets a share in this range, or a few idle peers would slow a busy one.
    private static final int MIN_SHARE = 4;
    private static final int LEAST_SHARE_OF_DEEP_QUEUE = 16;

    private final SlotPool pool;
    private final ReceiveChain chain;
    private final int fullDepth;
    private final IntConsumer onPostFailed;
    private final Set<NicLink<?>> links = new HashSet<>();
    private int depth;
    private int wantedDepth;
    private int window;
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
        wantedDepth = depthFor(1);
    }

    /** Posts the slots that the pool has, as far as the queue holds them. */
    public void fill() {
        for (; depth < wantedDepth && pool.freeSlots() > 0; depth++) {
            add(pool.acquire());
        }
        post();
        share();
    }

    /** Deepens the queue for one more link, as far as the budget allows. */
    CompletableFuture<Void> makeRoom() {
        wantedDepth = Math.max(wantedDepth, depthFor(links.size() + 1));
        return deepen();
    }

    void join(NicLink<?> link) {
        links.add(link);
        share();
    }

    void leave(NicLink<?> link) {
        links.remove(link);
        share();
    }

    /** Returns how many frames each link's peer may have on their way. */
    int window() {
        return window;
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
            pool.grow((1 + LENDING_FACTOR) * wantedDepth - pool.size(), Need.LENDING);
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
        if (depth < wantedDepth && ++framesSinceGrowth == FRAMES_BEFORE_GROWTH) {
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

    private int depthFor(int linkCount) {
        int forLinks = Math.clamp(linkCount, LINKS_PER_POOL / 4, LINKS_PER_POOL) * fullDepth / LINKS_PER_POOL;
        return Math.min(fullDepth, Math.max(FIRST_LINK_DEPTH, forLinks));
    }

    private CompletableFuture<Void> deepen() {
        return pool.growOffLoop(wantedDepth - depth - pool.freeSlots()).thenRun(this::fill);
    }

    private void share() {
        int posted = depth - batch();
        int share = Math.max(
                posted / Math.max(1, links.size()), Math.clamp(posted / 8, MIN_SHARE, LEAST_SHARE_OF_DEEP_QUEUE));
        int before = window;
        // The rest of a share is for the peer's reports, which need no credit.
        window = Math.min(share - Math.max(2, share / 8), FrameCredit.MAX_WINDOW);
        if (window < before) {
            links.forEach(NicLink::reportSoon);
        }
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
