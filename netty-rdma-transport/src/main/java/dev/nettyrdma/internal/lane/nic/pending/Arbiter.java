package dev.nettyrdma.internal.lane.nic.pending;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Task;
import java.util.ArrayDeque;

/**
 * Gives the endpoints that wait for one loop's send resources their turns, round robin. Whoever owns those resources
 * owns the arbiter, and calls {@link #wake()} when some come back.
 *
 * <p>While anyone waits, the arbiter is running, or about to run, or stopped for lack of resources.
 */
public final class Arbiter {
    private final Loop loop;
    private final Quota quota;
    private final Task task = new Task(this::dispatch);
    /** The first has the turn, and {@link #quota} is what is left of it. Parked endpoints are not here. */
    private final ArrayDeque<PendingHandler> waiting = new ArrayDeque<>();

    private boolean dispatching;

    public Arbiter(Loop loop) {
        this.loop = loop;
        quota = new Quota(loop.settings().get(PendingSettings.QUOTA));
    }

    /**
     * Lowers the quota to what one endpoint may have in flight. With a larger one, turns end by parking, and an endpoint
     * whose turn is cut by a stop gets its share twice.
     */
    public void capQuota(int requests) {
        quota.cap(requests);
    }

    /** Returns the work requests of a whole turn. */
    public int quota() {
        return quota.full();
    }

    /** Whether an endpoint waits for its turn, in which case nobody else may take shared resources. */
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

    /** Adds an endpoint at the back. If nobody is ahead, its turn starts now or after the current poll. */
    void join(PendingHandler endpoint, boolean now) {
        waiting.add(endpoint);
        if (waiting.size() == 1 && !dispatching) {
            if (now) {
                dispatch();
            } else {
                wake();
            }
        }
    }

    @SuppressWarnings("ReferenceEquality")
    void leave(PendingHandler endpoint) {
        if (waiting.peek() == endpoint) {
            waiting.remove();
            quota.refill();
            if (!dispatching) {
                wake();
            }
        } else {
            waiting.remove(endpoint);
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
