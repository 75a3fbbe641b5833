package dev.nettyrdma.examples.net;

import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.DoubleConsumer;

/** A measurement that one thread advances and finishes, while another watches it. */
public final class Progress<R> {
    private static final int STALL_SECONDS = 30 * Guest.SLOWNESS;

    private final CompletableFuture<R> result = new CompletableFuture<>();
    private final AtomicLong messages = new AtomicLong();

    /** Counts one message, without the cost of an atomic instruction. */
    public void advance() {
        messages.setOpaque(messages.getPlain() + 1);
    }

    public long messages() {
        return messages.getOpaque();
    }

    public void finish(R value) {
        result.complete(value);
    }

    /** Has no effect once the measurement is over. */
    public void fail(Throwable cause) {
        result.completeExceptionally(cause);
    }

    public boolean isDone() {
        return result.isDone();
    }

    public R await() throws IOException, InterruptedException {
        return await(_ -> {});
    }

    /** Waits for the result, reporting the messages per second once a second. Fails if they stop. */
    public R await(DoubleConsumer eachSecond) throws IOException, InterruptedException {
        long before = messages();
        long beforeNs = System.nanoTime();
        for (int stalledSeconds = 0; stalledSeconds < STALL_SECONDS; ) {
            try {
                return result.get(1, TimeUnit.SECONDS);
            } catch (ExecutionException e) {
                throw new IOException("the run failed", e.getCause());
            } catch (TimeoutException stillRunning) {
                long now = messages();
                long nowNs = System.nanoTime();
                eachSecond.accept((now - before) * 1e9 / (nowNs - beforeNs));
                stalledSeconds = now == before ? stalledSeconds + 1 : 0;
                before = now;
                beforeNs = nowNs;
            }
        }
        throw new IOException("no progress for " + STALL_SECONDS + " s; is the server running, and of the same kind?");
    }
}
