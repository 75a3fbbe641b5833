package dev.nettyrdma.testing;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;

/** Keeps an event loop in user code, as a long collection would, until it is closed. */
public final class Pause implements AutoCloseable {
    private final CompletableFuture<Void> resumed =
            new CompletableFuture<Void>().orTimeout(Await.LIMIT_SECONDS, TimeUnit.SECONDS);

    public Pause(Executor loop) throws InterruptedException {
        CompletableFuture<Void> paused = new CompletableFuture<>();
        loop.execute(() -> {
            paused.complete(null);
            resumed.join();
        });
        Await.result(paused);
    }

    @Override
    public void close() {
        resumed.complete(null);
    }
}
