package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.memory.LeakDetection;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.os.Pages;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.UnpooledByteBufAllocator;
import io.netty.buffer.UnpooledDirectByteBuf;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** One loop's registered buffers of one size, known by number. No peer can reach them by RDMA. */
final class SlotPool implements AutoCloseable {
    static final int NONE = -1;

    private static final Logger LOG = System.getLogger(SlotPool.class.getName());
    private static final long RETRY_GROWTH_NS = 1_000_000_000;

    private record Chunk(PinnedPages pages, int slots) {}

    /** Why a pool grows, which decides how much of the budget it may use. */
    enum Need {
        /** The pool would be faster. */
        SPEED,
        /** Slots were lent to the application. */
        LENDING,
        /** Nothing moves without it. */
        PROGRESS
    }

    private final Nic<?> nic;
    private final Loop loop;
    private final NicResources resources;

    private final Registrar registrar;
    private final int access;
    private final int slotBytes;
    private final List<PinnedPages> chunks = new ArrayList<>();
    private final long[] refusedUntilNs = new long[Need.values().length];
    private final long[] grownBytes = new long[Need.values().length];
    private final Queue<Integer> returned = new ConcurrentLinkedQueue<>();
    /** The pool itself, each lent slot, and each deregistration under way. The last one unmaps the memory. */
    private final AtomicInteger holders = new AtomicInteger(1);

    private long[] addresses = {};
    private int[] keys = {};
    /** A stack, so that the slot used next is the one most likely in the cache. */
    private int[] free = {};

    private int freeCount;
    private CompletableFuture<Void> growth = CompletableFuture.completedFuture(null);

    /** A slow call. */
    SlotPool(Nic<?> nic, int access, int firstSlots) throws IOException {
        this.nic = nic;
        this.access = access;
        loop = nic.loop;
        registrar = nic.device;
        resources = nic.resources;
        slotBytes = nic.sizes.slotBytes();
        Arrays.fill(refusedUntilNs, loop.nanoTime());
        add(PinnedPages.map(registrar, (long) firstSlots * slotBytes, access), firstSlots);
    }

    int slotBytes() {
        return slotBytes;
    }

    int size() {
        return addresses.length;
    }

    int freeSlots() {
        return freeCount;
    }

    long address(int slot) {
        return addresses[slot];
    }

    int key(int slot) {
        return keys[slot];
    }

    /** Returns a slot, which still holds its last user's bytes, or {@link #NONE}. */
    int acquire() {
        if (freeCount > 0) {
            return free[--freeCount];
        }
        Integer slot = returned.poll();
        return slot == null ? NONE : slot;
    }

    void release(int slot) {
        free[freeCount++] = slot;
    }

    /** Adds up to {@code slots}, but no more than is quick to pin. After a refusal it does nothing, cheaply, for a second. */
    void grow(int slots, Need need) {
        int count = fit(Math.min(slots, Math.max(1, Registrar.QUICK_BYTES / slotBytes)), need);
        if (count > 0) {
            onGrown(pin(count), need);
        }
    }

    /** Begins to add up to {@code slots}, unless that has begun. The result completes when it is over, well or not. */
    CompletableFuture<Void> growOffLoop(int slots) {
        int count = growth.isDone() ? fit(slots, Need.SPEED) : 0;
        if (count > 0) {
            CompletableFuture<Void> over = new CompletableFuture<>();
            growth = over;
            long bytes = (long) count * slotBytes;
            countGrowth(Need.SPEED, bytes);
            // Other pools may grow before the call runs.
            nic.runSlowly(
                    () -> Optional.ofNullable(pin((int) Math.min(count, Pages.roundDown(spareBytes()) / slotBytes))),
                    (chunk, failure) -> {
                        countGrowth(Need.SPEED, -bytes);
                        onGrown(failure == null ? chunk.orElse(null) : null, Need.SPEED);
                        over.complete(null);
                    });
        }
        return growth;
    }

    /** Returns how many of the slots the budget allows now. */
    private int fit(int slots, Need need) {
        long nowNs = loop.nanoTime();
        if (slots <= 0 || nowNs - refusedUntilNs[need.ordinal()] < 0) {
            return 0;
        }
        int count = (int) Math.min(slots, Pages.roundDown(roomBytes(need)) / slotBytes);
        if (count <= 0) {
            refusedUntilNs[need.ordinal()] = nowNs + RETRY_GROWTH_NS;
        }
        return count;
    }

    private @Nullable Chunk pin(int slots) {
        try {
            return slots <= 0 ? null : new Chunk(PinnedPages.map(registrar, (long) slots * slotBytes, access), slots);
        } catch (IOException e) {
            LOG.log(Level.DEBUG, () -> registrar.device() + ": a buffer pool cannot grow: " + e.getMessage());
            return null;
        }
    }

    private void onGrown(@Nullable Chunk chunk, Need need) {
        if (chunk != null) {
            add(chunk.pages, chunk.slots);
            countGrowth(need, Pages.roundUp((long) chunk.slots * slotBytes));
        } else {
            refusedUntilNs[need.ordinal()] = loop.nanoTime() + RETRY_GROWTH_NS;
        }
    }

    /** The budget's last quarter is for loops that have yet to start, and for progress. Thread-safe. */
    private long spareBytes() {
        long limitBytes = resources.budget.limitBytes();
        return limitBytes - limitBytes / 4 - resources.budget.pinnedBytes();
    }

    /**
     * Gives an acquired slot away, as a buffer that shows only the given bytes of it. Releasing the buffer, on any
     * thread and also after the pool has closed, gives the slot back.
     */
    ByteBuf lend(int slot, long address, int length) {
        holders.incrementAndGet();
        return LeakDetection.track(new LentBuffer(slot, address, length));
    }

    /** Unpins the memory, which the adapter must be done with. It is a slow call. */
    @Override
    public void close() {
        for (PinnedPages chunk : chunks) {
            holders.incrementAndGet();
            chunk.registration().deregister().thenRun(this::releaseHolder);
        }
        for (Need need : Need.values()) {
            countGrowth(need, -grownBytes[need.ordinal()]);
        }
        releaseHolder();
    }

    /**
     * Returns how much this pool may grow by. Each need has a part of the budget, apart from the cache's and
     * allocators'.
     */
    private long roomBytes(Need need) {
        long limitBytes = resources.budget.limitBytes();
        long unpinnedBytes = limitBytes - resources.budget.pinnedBytes();
        long spareBytes = spareBytes();
        long allBytes = resources.poolGrowth.get(need.ordinal());
        long ownBytes = grownBytes[need.ordinal()];
        return switch (need) {
            // A quarter of what the other pools have left, so that the first busy loop does not take it all.
            case SPEED -> Math.min(spareBytes, (limitBytes / 4 - (allBytes - ownBytes)) / 4 - ownBytes);
            case LENDING -> Math.min(spareBytes, limitBytes / 2 - allBytes);
            case PROGRESS -> unpinnedBytes;
        };
    }

    private void countGrowth(Need need, long bytes) {
        grownBytes[need.ordinal()] += bytes;
        resources.poolGrowth.addAndGet(need.ordinal(), bytes);
    }

    private void releaseHolder() {
        if (holders.decrementAndGet() == 0) {
            chunks.forEach(PinnedPages::unmap);
        }
    }

    private void add(PinnedPages chunk, int slots) {
        chunks.add(chunk);
        int first = size();
        addresses = Arrays.copyOf(addresses, first + slots);
        keys = Arrays.copyOf(keys, first + slots);
        free = Arrays.copyOf(free, first + slots);
        for (int i = slots - 1; i >= 0; i--) {
            addresses[first + i] = chunk.address() + (long) i * slotBytes;
            keys[first + i] = chunk.registration().localKey();
            release(first + i);
        }
    }

    private final class LentBuffer extends UnpooledDirectByteBuf {
        private final int slot;

        LentBuffer(int slot, long address, int length) {
            super(UnpooledByteBufAllocator.DEFAULT, Mem.buffer(address, length), length);
            this.slot = slot;
        }

        @Override
        protected void deallocate() {
            super.deallocate();
            returned.add(slot);
            releaseHolder();
        }
    }
}
