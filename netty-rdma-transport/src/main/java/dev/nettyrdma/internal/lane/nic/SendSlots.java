package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.lane.nic.SlotPool.Need;
import dev.nettyrdma.internal.lane.nic.pending.Arbiter;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;

/** Shares a loop's send buffers among its links, so that peers which have stopped cannot take them all. */
public final class SendSlots {
    /** If no slot comes back for this long, stopped peers hold them all, and the pool grows beyond its size. */
    private static final long STARVED_NS = 20_000_000;

    private static final int EXTRA_SLOTS = 8;

    /** The largest prefix, in bytes, that a lane puts before a frame's header. */
    private static final int MAX_PREFIX_BYTES = 32;

    private final Loop loop;
    private final Arbiter arbiter;
    private final SlotPool pool;
    private final int fullSize;
    /** The links that hold slots only because the peer has yet to acknowledge them. */
    private final ArrayDeque<SentFrames<?>> holders = new ArrayDeque<>();

    private final Timer starved = new Timer(this::growIfStarved);
    private final MemorySegment scratch = Arena.ofAuto().allocate(MAX_PREFIX_BYTES + Frame.HEADER_BYTES, Long.BYTES);
    /** The slots that the pool may yet grow by. */
    private int growable;

    private int claimed = SlotPool.NONE;
    /** The id of the link that claimed last. All links are lent the same memory, so only this one may commit. */
    long claimant;

    SendSlots(Loop loop, Arbiter arbiter, SlotPool pool, int fullSize) {
        this.loop = loop;
        this.arbiter = arbiter;
        this.pool = pool;
        this.fullSize = fullSize;
        growable = fullSize - pool.size();
    }

    /** Returns unregistered memory for one packet without payload, which the caller copies away at once. */
    public long scratch() {
        return scratch.address();
    }

    public int key(int slot) {
        return pool.key(slot);
    }

    /**
     * Returns how many slots one link may hold: half of what is free, so the share falls as the pool empties. It is
     * at least the arbiter's quota, or the links that come last in each round could never use their whole turn.
     */
    int share() {
        return Math.max((pool.freeSlots() + growable) / 2, Math.min(arbiter.quota(), fullSize / 2));
    }

    /**
     * Returns the address of the next slot to be committed, so a claim that is never committed costs nothing.
     *
     * @return 0 if there is none; the arbiter is then woken when there may be one
     */
    public long claim() {
        if (claimed == SlotPool.NONE) {
            if (pool.freeSlots() == 0) {
                replenish();
            }
            claimed = pool.acquire();
        }
        return claimed == SlotPool.NONE ? 0 : pool.address(claimed);
    }

    /** As {@link #claim}, for a frame that cannot wait: the pool grows beyond its size if it must. */
    public long claimOrGrow() {
        if (claim() == 0) {
            pool.grow(1, Need.PROGRESS);
        }
        return claim();
    }

    /** Gives the claimed slot to the caller, until {@link #release}. */
    int commit() {
        int slot = claimed;
        claimed = SlotPool.NONE;
        return slot;
    }

    void release(int slot) {
        pool.release(slot);
        starved.cancel();
        arbiter.wake();
    }

    /** Notes that {@code holder} has something to evict when the pool runs out. */
    void offer(SentFrames<?> holder) {
        if (!holder.listed) {
            holder.listed = true;
            holders.add(holder);
        }
        if (pool.freeSlots() == 0) {
            arbiter.wake();
        }
    }

    /** Forgets a holder that has closed. */
    void withdraw(SentFrames<?> holder) {
        if (holder.listed) {
            holder.listed = false;
            holders.remove(holder);
        }
    }

    void close() {
        starved.cancel();
    }

    private void replenish() {
        pool.grow(fullSize - pool.size(), Need.SPEED);
        growable = pool.freeSlots() > 0 ? Math.max(0, fullSize - pool.size()) : 0;
        while (pool.freeSlots() == 0 && !holders.isEmpty()) {
            SentFrames<?> holder = holders.remove();
            holder.listed = false;
            holder.evict();
        }
        if (pool.freeSlots() == 0 && !starved.isScheduled()) {
            loop.schedule(starved, STARVED_NS);
        }
    }

    private void growIfStarved() {
        if (pool.freeSlots() == 0 && arbiter.hasWaiters()) {
            pool.grow(EXTRA_SLOTS, Need.PROGRESS);
            arbiter.wake();
        }
    }
}
