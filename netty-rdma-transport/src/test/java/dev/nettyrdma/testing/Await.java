package dev.nettyrdma.testing;

import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** Waits that fail a test instead of hanging it. The limit is no measure of speed, so it is generous. */
public final class Await {
    public static final boolean IN_GUEST = System.getenv("RXE_GUEST") != null;
    public static final int LIMIT_SECONDS = Integer.getInteger("test.patience", IN_GUEST ? 240 : 60);

    private Await() {}

    public static void until(String what, Callable<Boolean> condition) throws Exception {
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(LIMIT_SECONDS);
        while (!condition.call()) {
            if (System.nanoTime() - deadline > 0) {
                throw new AssertionError("gave up waiting until " + what);
            }
            Thread.sleep(2);
        }
    }

    public static <T> T result(Future<T> future) throws InterruptedException {
        try {
            return future.get(LIMIT_SECONDS, TimeUnit.SECONDS);
        } catch (ExecutionException e) {
            throw new AssertionError("failed: " + e.getCause(), e.getCause());
        } catch (TimeoutException e) {
            throw new AssertionError("gave up waiting for " + future, e);
        }
    }

    public static Throwable failure(Future<?> future) throws InterruptedException, TimeoutException {
        try {
            future.get(LIMIT_SECONDS, TimeUnit.SECONDS);
        } catch (ExecutionException e) {
            return e.getCause();
        }
        throw new AssertionError("expected a failure, but it succeeded");
    }
}
