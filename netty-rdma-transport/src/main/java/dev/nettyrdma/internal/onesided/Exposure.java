package dev.nettyrdma.internal.onesided;

import dev.nettyrdma.internal.link.StreamAccess;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.memory.KnownMemory;
import dev.nettyrdma.internal.memory.Lease;
import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.memory.Registrar.Registration;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** One region that the application lets its peer use. It owns the lease, and a registration of exactly its range for each device. */
public final class Exposure {
    public static final int READ = 1;
    public static final int WRITE = 2;

    final long id;
    final MemorySegment segment;
    final int access;
    private final Runnable onRevoked;

    @Nullable
    Timer recallTimer;

    boolean revoked;

    private @Nullable Lease lease;
    /** A null result means that the device refused. */
    private final Map<Registrar, CompletableFuture<@Nullable Registration>> registrations = new HashMap<>(0);

    private @Nullable StreamAccess registeredWith;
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

    /** Whether the peer may have a key. */
    boolean isRegistered() {
        return registrations.values().stream().anyMatch(each -> each.getNow(null) != null);
    }

    /** Whether all keys that were withdrawn are dead. */
    boolean isDeregistered() {
        return deregistered.isDone();
    }

    /** Returns the keys by rail, or null while they are being made. With none, the region is served by messages. */
    @Nullable
    Map<Integer, Integer> register(StreamAccess direct) {
        // A device refuses rights that it cannot serve.
        int flags = ((access & READ) != 0 && direct.canRead() ? Registrar.REMOTE_READ : 0)
                | ((access & WRITE) != 0 && direct.canWrite() ? Registrar.REMOTE_WRITE | Registrar.LOCAL_WRITE : 0);
        // If the segment's arena closed before the lease was taken, the lease may be on the address's next owner.
        if (lease == null || revoked || !segment.scope().isAlive() || flags == 0 || segment.byteSize() == 0) {
            return Map.of();
        }
        registeredWith = direct;
        KnownMemory known = direct.knownMemory();
        Map<Integer, Integer> keys = new HashMap<>();
        boolean ready = true;
        for (Map.Entry<Integer, Registrar> rail : direct.registrars().entrySet()) {
            CompletableFuture<@Nullable Registration> made = registrations.computeIfAbsent(
                    rail.getValue(),
                    device -> this.<@Nullable Registration>run(direct, () -> tryRegister(device, flags, known)));
            Registration registration = made.getNow(null);
            ready &= made.isDone();
            if (registration != null) {
                keys.put(rail.getKey(), registration.remoteKey());
            }
        }
        if (!ready) {
            return null;
        }
        // The next query tries again.
        registrations.values().removeIf(each -> each.isDone() && each.getNow(null) == null);
        return keys;
    }

    private @Nullable Registration tryRegister(Registrar device, int flags, KnownMemory known) {
        try {
            return device.register(segment.address(), segment.byteSize(), flags);
        } catch (IOException | RuntimeException e) {
            known.logFallback("An exposed region is served by messages", ": " + e.getMessage());
            return null;
        }
    }

    private <T extends @Nullable Object> CompletableFuture<T> run(StreamAccess direct, Supplier<T> call) {
        return segment.byteSize() > Registrar.QUICK_BYTES
                ? direct.runSlowly(call::get)
                : CompletableFuture.completedFuture(call.get());
    }

    void deregister() {
        deregisterBut(List.of());
    }

    /** Withdraws the keys of all devices but {@code kept}. */
    void deregisterBut(Collection<Registrar> kept) {
        StreamAccess direct = registeredWith;
        for (Registrar device : List.copyOf(registrations.keySet())) {
            if (direct != null && !kept.contains(device)) {
                CompletableFuture<Void> gone = Objects.requireNonNull(registrations.remove(device))
                        .thenCompose(keys -> keys == null
                                ? CompletableFuture.completedFuture(null)
                                : direct.whenKeysUnused()
                                        .thenCompose(_ -> run(direct, () -> withdraw(keys)))
                                        .thenCompose(done -> done));
                deregistered = CompletableFuture.allOf(deregistered, gone);
            }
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
