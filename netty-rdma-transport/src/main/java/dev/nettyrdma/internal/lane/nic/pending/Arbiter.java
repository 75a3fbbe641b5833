package dev.nettyrdma.internal.lane.nic.pending;

import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Task;
import java.util.ArrayDeque;

/**
 * Gives the links that wait for one loop's send resources their turns, round robin. Whoever owns those resources
 * owns the arbiter, and calls {@link #wake()} when some come back.
 *
 * <p>While anyone waits, the arbiter is running, or about to run, or stopped for lack of resources.
 */
public final class Arbiter {
    private final Loop loop;
    private final Quota quota;
    private final Task task = new Task(this::dispatch);
    /** The first has the turn, and {@link #quota} is what is left of it. Parked links are not here. */
    private final ArrayDeque<PendingHandler> waiting = new ArrayDeque<>();

    private boolean dispatching;

    public Arbiter(Loop loop) {
        this.loop = loop;
        quota = new Quota(loop.settings().get(NicSettings.PENDING_QUOTA));
    }

    /**
     * Lowers the quota to what one link may have in flight. With a larger quota every turn would end with
     * the link parked, and a link whose turn was interrupted for lack of shared resources would get a second one.
     */
    public void capQuota(int requests) {
        quota.cap(requests);
    }

    /** Returns the work requests of a whole turn. */
    public int quota() {
        return quota.full();
    }

    /** Whether a link waits for its turn, in which case nobody else may take shared resources. */
    public boolean hasWaiters() {
        return !waiting.isEmpty();
    }

    /** Shared resources came back. Cheap, and safe anywhere: the turns are taken after the current poll. */
    public void wake() {
        if (!waiting.isEmpty()) {
            loop.defer(task);
        }
    }

    long nanoTime() {
        return loop.nanoTime();
    }

    /** Adds a link at the back. If nobody is ahead, its turn starts now or after the current poll. */
    void join(PendingHandler link, boolean now) {
        waiting.add(link);
        if (waiting.size() == 1 && !dispatching) {
            if (now) {
                dispatch();
            } else {
                wake();
            }
        }
    }

    @SuppressWarnings("ReferenceEquality")
    void leave(PendingHandler link) {
        if (waiting.peek() == link) {
            waiting.remove();
            quota.refill();
            if (!dispatching) {
                wake();
            }
        } else {
            waiting.remove(link);
        }
    }

    private void dispatch() {
        dispatching = true;
        try {
            for (PendingHandler first = waiting.peek(); first != null; first = waiting.peek()) {
                if (quota.isSpent()) {
                    waiting.add(waiting.remove());
                    quota.refill();
                } else if (!first.dispatchOne(quota)) {
                    return;
                }
            }
        } finally {
            dispatching = false;
        }
    }
}
