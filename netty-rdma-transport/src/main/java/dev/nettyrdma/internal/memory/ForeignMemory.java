package dev.nettyrdma.internal.memory;

import io.netty.util.concurrent.BlockingOperationException;
import io.netty.util.concurrent.FastThreadLocalThread;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;

/** Implements RdmaArena.Handle: a segment that the application frees, once it has heard that nothing uses it. */
public final class ForeignMemory {
    private static final ThreadLocal<Boolean> RUNS_LOOP = ThreadLocal.withInitial(() -> false);

    private final CompletableFuture<Void> unused = new CompletableFuture<>();
    private final Region region;

    public ForeignMemory(KnownMemory known, MemorySegment segment, boolean remoteRead) {
        this(known.cache(), segment, remoteRead);
    }

    ForeignMemory(RegistrationCache cache, MemorySegment segment, boolean remoteRead) {
        region = Region.open(cache, Region.Kind.FOREIGN, segment, remoteRead, () -> unused.complete(null));
    }

    /** Says that this thread runs an event loop, which cannot be told from its class if a custom factory made it. */
    public static void neverBlockThisThread() {
        RUNS_LOOP.set(true);
    }

    public CompletableFuture<Void> closeAsync() {
        region.close();
        // A new future, so that one caller's cancel or timeout cannot tell another that the memory is free. Async,
        // because the last user lets go in the middle of a poll or a burst, where no callback may run.
        return unused.isDone() ? CompletableFuture.completedFuture(null) : unused.thenRunAsync(() -> {});
    }

    public void close() {
        region.close();
        if (!unused.isDone() && (Thread.currentThread() instanceof FastThreadLocalThread || RUNS_LOOP.get())) {
            throw new BlockingOperationException("the segment is still in use, and an event loop must not wait for"
                    + " it; free the segment when the future of closeAsync() completes");
        }
        unused.join();
    }
}
