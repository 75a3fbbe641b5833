package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneProvider.Prepared;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** The slow steps towards one trunk's link. All connections that want that trunk wait for the same ones. */
final class Preparation {
    private final CompletableFuture<Prepared> result;
    private final Runnable onOver;
    private final Set<Runnable> waiters = new LinkedHashSet<>();
    private boolean taken;

    /** {@code onOver} runs when the result has been taken, or nobody waits for it any more. */
    Preparation(CompletableFuture<Prepared> result, Runnable onOver) {
        this.result = result;
        this.onOver = onOver;
        result.whenComplete((_, _) -> List.copyOf(waiters).forEach(Runnable::run));
    }

    void join(Runnable whenDone) {
        waiters.add(whenDone);
    }

    boolean isDone() {
        return result.isDone();
    }

    boolean isTaken() {
        return taken;
    }

    /** A failure is not taken, so that every waiter gets it. */
    Prepared take() throws LaneException {
        if (result.isCompletedExceptionally()) {
            throw worded(result.exceptionNow());
        }
        taken = true;
        onOver.run();
        return result.resultNow();
    }

    static LaneException worded(@Nullable Throwable cause) {
        return cause instanceof LaneException worded
                ? worded
                : new LaneException(LaneException.Reason.SETUP, "could not be set up: " + cause, cause);
    }

    /** After this, {@code whenDone} is not run, so its connection may move to another loop. */
    void leave(Runnable whenDone) {
        waiters.remove(whenDone);
        if (waiters.isEmpty() && !taken) {
            onOver.run();
            result.thenAccept(Prepared::discard);
        }
    }
}
