package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.loop.Loop;
import java.util.ArrayDeque;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;

/**
 * Runs one loop's calls that may take a millisecond or more on other threads: firmware commands, and pinning memory.
 * Each result completes on the loop, which cannot end until then.
 */
public final class SlowCalls {
    private final Loop loop;
    private final Executor threads;
    private final ArrayDeque<Runnable> ordered = new ArrayDeque<>();
    private boolean loopEnding;

    SlowCalls(Loop loop, Executor threads) {
        this.loop = loop;
        this.threads = threads;
    }

    /** Calls run one after another, so that the loop hears of a queue pair's end before its number is used again. */
    public <T> CompletableFuture<T> inOrder(Callable<T> call) {
        if (loopEnding) {
            return anyTime(call);
        }
        CompletableFuture<T> result = new CompletableFuture<>();
        ordered.add(() -> start(call, result, this::startNext));
        if (ordered.size() == 1) {
            ordered.element().run();
        }
        return result;
    }

    private void startNext() {
        ordered.remove();
        if (!ordered.isEmpty()) {
            ordered.element().run();
        }
    }

    /** For a call that may wait for the network, and must not hold the others up. */
    public <T> CompletableFuture<T> anyTime(Callable<T> call) {
        CompletableFuture<T> result = new CompletableFuture<>();
        start(call, result, () -> {});
        return result;
    }

    /** From now on calls run at once, since the loop will not turn again. */
    void onLoopEnding() {
        loopEnding = true;
    }

    private <T> void start(Callable<T> call, CompletableFuture<T> result, Runnable then) {
        if (loopEnding) {
            attempt(call, result).run();
            return;
        }
        loop.hold();
        Runnable job = () -> {
            Runnable complete = attempt(call, result);
            loop.execute(() -> {
                complete.run();
                then.run();
                loop.release();
            });
        };
        try {
            threads.execute(job);
        } catch (OutOfMemoryError noThread) {
            // Slow is better than a queue pair that is never destroyed.
            job.run();
        }
    }

    private static <T> Runnable attempt(Callable<T> call, CompletableFuture<T> result) {
        try {
            T value = call.call();
            return () -> result.complete(value);
        } catch (Throwable e) {
            return () -> result.completeExceptionally(e);
        }
    }

    /** Returns the failure that a stage of a {@link CompletableFuture} may have wrapped. */
    public static Throwable causeOf(Throwable failure) {
        return failure instanceof CompletionException && failure.getCause() != null ? failure.getCause() : failure;
    }
}
