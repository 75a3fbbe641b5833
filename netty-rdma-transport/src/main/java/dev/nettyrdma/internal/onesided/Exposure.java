package dev.nettyrdma.internal.onesided;

import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.memory.Lease;
import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.memory.Registrar.Registration;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** One region that the application lets its peer use. It owns the lease, and a registration of exactly its range. */
public final class Exposure {
    public static final int READ = 1;
    public static final int WRITE = 2;

    final long id;
    final MemorySegment segment;
    final int access;
    private final Runnable onRevoked;

    @Nullable
    Registration registration;

    @Nullable
    Timer recallTimer;

    boolean revoked;

    private @Nullable Lease lease;
    private @Nullable DirectAccess registeredWith;
    /** Complete unless the peer may still reach the region, by a key that could not be withdrawn at once. */
    private CompletableFuture<Void> deregistered = CompletableFuture.completedFuture(null);

    /**
     * Describes a region.
     *
     * @param lease null if the memory's lifetime is unknown, so that only checked copies may touch it
     * @param onRevoked user code, run once when nothing touches the memory any more
     */
    public Exposure(long id, MemorySegment segment, int access, @Nullable Lease lease, Runnable onRevoked) {
        this.id = id;
        this.segment = segment;
        this.access = access;
        this.lease = lease;
        this.onRevoked = onRevoked;
    }

    /** Lets go of a region that no connection took. */
    public void discard() {
        release();
        reportRevoked();
    }

    /** Runs user code: now, or once the adapter has let go. */
    void reportRevoked() {
        deregistered.thenRun(onRevoked);
    }

    Status check(int wanted, long offset, long length) {
        if (revoked || !segment.scope().isAlive()) {
            return Status.NO_REGION;
        }
        return check(access, segment.byteSize(), wanted, offset, length);
    }

    static Status check(int access, long regionBytes, int wanted, long offset, long length) {
        if ((access & wanted) == 0) {
            return Status.DENIED;
        }
        return offset < 0 || length < 0 || offset > regionBytes - length ? Status.OUT_OF_RANGE : Status.OK;
    }

    /** Returns null if the region must be served by messages. */
    @Nullable
    Registration register(DirectAccess direct) {
        // A device refuses rights that it cannot serve.
        int flags = ((access & READ) != 0 && direct.canRead() ? Registrar.REMOTE_READ : 0)
                | ((access & WRITE) != 0 && direct.canWrite() ? Registrar.REMOTE_WRITE | Registrar.LOCAL_WRITE : 0);
        // If the segment's arena closed before the lease was taken, the lease may be on the address's next owner.
        boolean usable = lease != null && !revoked && segment.scope().isAlive();
        if (registration == null && usable && flags != 0 && segment.byteSize() > 0) {
            try {
                registration = direct.registrar().register(segment.address(), segment.byteSize(), flags);
                registeredWith = direct;
            } catch (IOException e) {
                direct.knownMemory().logFallback("An exposed region is served by messages", ": " + e.getMessage());
            }
        }
        return revoked ? null : registration;
    }

    void deregister() {
        Registration keys = registration;
        if (keys != null && registeredWith != null) {
            CompletableFuture<Void> gone = registeredWith.whenKeysUnused().thenCompose(_ -> withdraw(keys));
            deregistered = CompletableFuture.allOf(deregistered, gone);
            registration = null;
            registeredWith = null;
        }
    }

    /** A driver that refuses lets go later, on a thread that must not run user code. */
    private static CompletableFuture<Void> withdraw(Registration keys) {
        CompletableFuture<Void> gone = keys.deregister();
        return gone.isDone() ? gone : gone.thenRunAsync(() -> {});
    }

    void release() {
        revoked = true;
        if (recallTimer != null) {
            recallTimer.cancel();
        }
        deregister();
        if (lease != null) {
            deregistered = deregistered.thenRun(lease::release);
            lease = null;
        }
    }
}
