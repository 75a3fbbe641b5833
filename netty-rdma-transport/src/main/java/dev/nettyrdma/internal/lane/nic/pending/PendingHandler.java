package dev.nettyrdma.internal.lane.nic.pending;

import dev.nettyrdma.internal.lane.nic.pending.PendingOperation.Result;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.channel.ChannelDuplexHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelPromise;
import io.netty.util.ReferenceCountUtil;
import java.nio.channels.ClosedChannelException;
import java.util.ArrayDeque;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One link's FIFO of {@link PendingOperation}s. One that is written while nothing waits is dispatched at once; the
 * rest wait for the {@link Arbiter}. No flush is needed. Other messages pass through.
 */
public final class PendingHandler extends ChannelDuplexHandler {
    /** User events that this handler consumes. */
    public enum Signal {
        /** Dequeue nothing until {@link #RELEASE}. */
        HOLD,
        RELEASE
    }

    private final Arbiter arbiter;
    private final Counters counters;
    private final ArrayDeque<Entry> queue = new ArrayDeque<>(2);
    /** Kept for reuse. Two are enough for a send turn that queues its successor. */
    private final ArrayDeque<Entry> spare = new ArrayDeque<>(2);

    private boolean held;
    private boolean parked;
    private boolean closed;
    private boolean joined;
    private boolean dispatching;

    public PendingHandler(Arbiter arbiter, Counters counters) {
        this.arbiter = arbiter;
        this.counters = counters;
    }

    /** Whether a message may be sent without queueing, because it would overtake nothing and nobody. */
    public boolean mayBypass() {
        return queue.isEmpty() && !arbiter.hasWaiters() && !closed;
    }

    /** What the link lacked may be back. Cheap, and safe anywhere. */
    public void unpark() {
        if (parked) {
            parked = false;
            updateArbiter(false);
        }
    }

    @Override
    public void write(ChannelHandlerContext ctx, Object message, ChannelPromise promise) {
        if (!(message instanceof PendingOperation operation)) {
            ctx.write(message, promise);
        } else if (closed) {
            complete(operation, promise, new ClosedChannelException());
        } else {
            Entry entry = spare.isEmpty() ? new Entry() : spare.remove();
            entry.operation = operation;
            entry.promise = promise;
            queue.add(entry);
            updateArbiter(true);
            if (entry.operation != null && !entry.waiting) {
                entry.waiting = true;
                entry.sinceNs = arbiter.nanoTime();
                counters.increment(Counter.PENDING_DEPTH);
            }
        }
    }

    @Override
    public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
        if (event instanceof Signal signal) {
            held = signal == Signal.HOLD;
            updateArbiter(false);
        } else {
            ctx.fireUserEventTriggered(event);
        }
    }

    @Override
    public void close(ChannelHandlerContext ctx, ChannelPromise promise) {
        purge();
        ctx.close(promise);
    }

    @Override
    public void handlerRemoved(ChannelHandlerContext ctx) {
        purge();
    }

    /** Makes one attempt at the oldest operation, and returns false if the arbiter must stop. */
    boolean dispatchOne(Quota quota) {
        PendingOperation operation = queue.element().operation();
        int quotaBefore = quota.left();
        Result result = Result.DONE;
        RuntimeException failure = null;
        // Set first, so that an unpark() from inside the attempt is not lost.
        parked = true;
        dispatching = true;
        try {
            result = operation.dispatch(quota);
        } catch (RuntimeException e) {
            failure = e;
        } finally {
            dispatching = false;
        }
        parked &= result == Result.PARK;
        if (result != Result.STOP && quota.left() == quotaBefore) {
            quota.spend();
        }
        if (result == Result.DONE) {
            removeFirst(failure);
        }
        if (closed) {
            purge();
        }
        updateArbiter(false);
        return result != Result.STOP || !joined;
    }

    /** Keeps the rule that a link is with the arbiter exactly while it has something that could be sent. */
    private void updateArbiter(boolean now) {
        boolean ready = !queue.isEmpty() && !held && !parked && !closed;
        if (ready != joined && !dispatching) {
            joined = ready;
            if (ready) {
                arbiter.join(this, now);
            } else {
                arbiter.leave(this);
            }
        }
    }

    private void purge() {
        closed = true;
        // An operation that is running may yet finish; dispatchOne() comes back here.
        if (!dispatching) {
            updateArbiter(false);
            while (!queue.isEmpty()) {
                removeFirst(new ClosedChannelException());
            }
        }
    }

    private void removeFirst(@Nullable Throwable failure) {
        Entry entry = queue.remove();
        PendingOperation operation = entry.operation();
        ChannelPromise promise = entry.promise;
        if (entry.waiting) {
            counters.add(Counter.PENDING_DEPTH, -1);
            counters.increment(Counter.PENDING_WAITS);
            counters.add(Counter.PENDING_WAIT_NS, arbiter.nanoTime() - entry.sinceNs);
        }
        entry.operation = null;
        entry.promise = null;
        entry.waiting = false;
        if (spare.size() < 2) {
            spare.add(entry);
        }
        complete(operation, promise, failure);
    }

    private static void complete(
            PendingOperation operation, @Nullable ChannelPromise promise, @Nullable Throwable failure) {
        if (failure != null) {
            operation.onAbandoned(failure);
        }
        ReferenceCountUtil.safeRelease(operation);
        if (promise == null || (promise.isVoid() && failure instanceof ClosedChannelException)) {
            return;
        }
        if (failure == null) {
            promise.trySuccess();
        } else {
            promise.tryFailure(failure);
        }
    }

    private static final class Entry {
        @Nullable
        PendingOperation operation;

        @Nullable
        ChannelPromise promise;

        boolean waiting;
        long sinceNs;

        PendingOperation operation() {
            return Objects.requireNonNull(operation);
        }
    }
}
