package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.lane.nic.SlotPool.Need;
import dev.nettyrdma.internal.loop.Timer;
import java.util.ArrayDeque;

/** Shares a loop's send buffers among its links, so that peers which have stopped cannot take them all. */
public final class SendSlots {
    /** If no slot comes back for this long, stopped peers hold them all, and the pool grows beyond its size. */
    private static final long STARVED_NS = 20_000_000;

    private static final int RESCUE_SLOTS = 8;

    /** A link that holds slots only because the peer has yet to acknowledge them. */
    public abstract static class Holder {
        private boolean listed;

        /** Hands the frames that the adapter is done with to their owner, and releases their slots. */
        protected abstract void evict();
    }

    private final Nic nic;
    private final SlotPool pool;
    private final int fullSize;
    private final ArrayDeque<Holder> holders = new ArrayDeque<>();
    private final Timer starved = new Timer(this::rescue);
    /** The slots that the pool may yet grow by. */
    private int promised;

    SendSlots(Nic nic, SlotPool pool, int fullSize) {
        this.nic = nic;
        this.pool = pool;
        this.fullSize = fullSize;
        promised = fullSize - pool.size();
    }

    /** Returns the pool, for addresses and keys. */
    public SlotPool pool() {
        return pool;
    }

    /**
     * Returns how many slots one link may hold: half of what is free, so the share falls as the pool empties. It stays
     * enough for a whole turn, or the links that come late in each round would be parked in the middle of theirs.
     */
    public int share() {
        return Math.max(
                (pool.freeSlots() + promised) / 2, Math.min(nic.arbiter().quota(), fullSize / 2));
    }

    /** Returns a slot, or {@link SlotPool#NONE}; the arbiter is then woken when there may be one. */
    public int acquire() {
        if (pool.freeSlots() == 0) {
            replenish();
        }
        return pool.acquire();
    }

    public void release(int slot) {
        pool.release(slot);
        starved.cancel();
        nic.arbiter().wake();
    }

    /** Notes that {@code holder} has something to evict when the pool runs out. */
    public void offer(Holder holder) {
        if (!holder.listed) {
            holder.listed = true;
            holders.add(holder);
        }
        if (pool.freeSlots() == 0) {
            nic.arbiter().wake();
        }
    }

    /** Forgets a holder that has closed. */
    public void withdraw(Holder holder) {
        if (holder.listed) {
            holder.listed = false;
            holders.remove(holder);
        }
    }

    void close() {
        starved.cancel();
        pool.close();
    }

    private void replenish() {
        promised = 0;
        pool.grow(fullSize - pool.size(), Need.SPEED);
        while (pool.freeSlots() == 0 && !holders.isEmpty()) {
            Holder holder = holders.remove();
            holder.listed = false;
            holder.evict();
        }
        if (pool.freeSlots() == 0 && !starved.isScheduled()) {
            nic.loop().schedule(starved, STARVED_NS);
        }
    }

    private void rescue() {
        if (pool.freeSlots() == 0 && nic.arbiter().hasWaiters()) {
            pool.grow(RESCUE_SLOTS, Need.PROGRESS);
            nic.arbiter().wake();
        }
    }
}
