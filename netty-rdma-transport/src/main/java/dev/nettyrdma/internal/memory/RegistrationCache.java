package dev.nettyrdma.internal.memory;

import java.io.IOException;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.SequencedSet;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReferenceFieldUpdater;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Registers regions chunk by chunk on first use, and keeps the registrations within a count and a number of bytes.
 * A hit takes no lock. Nothing is registered or deregistered under the lock.
 */
final class RegistrationCache {

    private static final AtomicReferenceFieldUpdater<Region, PinTable[]> TABLES =
            AtomicReferenceFieldUpdater.newUpdater(Region.class, PinTable[].class, "tables");
    private static final long SMALLEST_CHUNK_BYTES = 256 << 10;

    /** Registering faults every page in, and a write waits for that, so a chunk must not take long. */
    private static final long LARGEST_CHUNK_BYTES = 16 << 20;

    final KnownMemory known;

    private final int maxCount;
    private final long maxBytes;
    private final long chunkBytes;
    private final LongSupplier nanoClock;
    private final Set<Registrar> watched = ConcurrentHashMap.newKeySet();
    private final Set<PinTable> tables = ConcurrentHashMap.newKeySet();

    final Object lock = new Object();
    /** The cached pins that may be evicted, oldest first. */
    private final SequencedSet<Pin> evictable = new LinkedHashSet<>();

    private long bytes;

    RegistrationCache(KnownMemory known, int maxCount, long maxBytes, long chunkBytes, LongSupplier nanoClock) {
        this.known = known;
        this.maxCount = maxCount;
        this.maxBytes = maxBytes;
        this.chunkBytes = chunkBytes;
        this.nanoClock = nanoClock;
    }

    static long chunkBytesFor(long maxBytes) {
        return Math.clamp(Long.highestOneBit(maxBytes / 4), SMALLEST_CHUNK_BYTES, LARGEST_CHUNK_BYTES);
    }

    @Nullable
    Pin pin(Registrar registrar, Region region, long address) {
        PinTable table = tableOf(region.tables, registrar);
        if (table != null) {
            Pin pin = table.pins.get(table.indexOf(address));
            if (pin != null && pin.tryRetain(1)) {
                pin.recentlyUsed = true;
                known.count(MemoryCounter.CACHE_HITS, pin.unused ? 0 : 1);
                pin.unused = false;
                return pin;
            }
        }
        known.count(MemoryCounter.CACHE_MISSES, 1);
        if ((table != null && table.isPaused(nanoClock.getAsLong())) || !region.tryRetain(1)) {
            return null;
        }
        try {
            table = table != null ? table : addTable(registrar, region);
            return load(table, table.indexOf(address));
        } finally {
            region.release();
        }
    }

    boolean isSlowToPin(Registrar registrar, Region region, long address) {
        PinTable table = tableOf(region.tables, registrar);
        if (table == null) {
            return Math.min(region.end - region.start, region.kind == Region.Kind.KEPT ? Long.MAX_VALUE : chunkBytes)
                    > Registrar.QUICK_BYTES;
        }
        int index = table.indexOf(address);
        return table.pins.get(index) == null
                && table.length(index) > Registrar.QUICK_BYTES
                && !table.isPaused(nanoClock.getAsLong());
    }

    /** Drops the registrations of a region that has closed. Those in use go when they are released. */
    void forget(Region region) {
        for (PinTable table : region.tables) {
            drop(table);
        }
    }

    /** Deregisters idle chunks until {@code wantedBytes} are unpinned or none is left; returns the bytes unpinned. */
    private long evict(long wantedBytes) {
        long freedBytes = 0;
        while (freedBytes < wantedBytes) {
            Pin victim;
            synchronized (lock) {
                victim = claimIdle();
            }
            if (victim == null) {
                break;
            }
            freedBytes += victim.length;
            known.count(MemoryCounter.CACHE_EVICTIONS, 1);
            victim.deallocate();
        }
        return freedBytes;
    }

    private static @Nullable PinTable tableOf(PinTable[] tables, Registrar registrar) {
        for (PinTable table : tables) {
            if (table.registrar == registrar) {
                return table;
            }
        }
        return null;
    }

    private PinTable addTable(Registrar registrar, Region region) {
        PinTable table = new PinTable(region, registrar, chunkBytes);
        while (true) {
            PinTable[] seen = region.tables;
            PinTable existing = tableOf(seen, registrar);
            if (existing != null) {
                return existing;
            }
            PinTable[] next = Arrays.copyOf(seen, seen.length + 1);
            next[seen.length] = table;
            if (TABLES.compareAndSet(region, seen, next)) {
                break;
            }
        }
        // Added before the two checks, so a close or an unused device either sees the table or is seen here.
        tables.add(table);
        if (watched.add(registrar)) {
            registrar.whenUnused(() -> forget(registrar));
        }
        if (region.isClosed()) {
            drop(table);
        }
        return table;
    }

    private void forget(Registrar registrar) {
        watched.remove(registrar);
        for (PinTable table : tables) {
            if (table.registrar == registrar) {
                drop(table);
            }
        }
    }

    private void drop(PinTable table) {
        synchronized (lock) {
            table.dropped = true;
        }
        TABLES.updateAndGet(
                table.region, all -> Arrays.stream(all).filter(t -> t != table).toArray(PinTable[]::new));
        for (int i = 0; i < table.pins.length(); i++) {
            Pin pin = table.pins.get(i);
            if (pin == null) {
                continue;
            }
            synchronized (lock) {
                if (!pin.cached) {
                    continue;
                }
                uncache(pin);
            }
            pin.release();
        }
        tables.remove(table);
    }

    private @Nullable Pin load(PinTable table, int index) {
        long length = table.length(index);
        // Room is made first, so that the bounds hold for what is pinned and not only for what is cached.
        boolean evicting = table.region.kind != Region.Kind.KEPT && length <= maxBytes;
        while (evicting && !hasRoom(length)) {
            evicting = evict(1) > 0;
        }
        Registrar.Registration registration = register(table, index);
        if (registration == null) {
            return null;
        }
        Pin pin = new Pin(table, index, registration);
        Pin existing;
        synchronized (lock) {
            existing = table.pins.get(index);
            if (existing == null || !existing.tryRetain(1)) {
                existing = null;
                // Findable even if uncached, or every fragment in flight would pin the same pages again.
                table.pins.set(index, pin);
                if (!table.dropped && (!pin.isEvictable() || hasRoom(length))) {
                    cache(pin);
                }
            }
        }
        if (existing == null) {
            return pin;
        }
        pin.release();
        return existing;
    }

    /** Tries as things are, then after evicting as much as is needed and, at a limit, after evicting all. */
    private Registrar.@Nullable Registration register(PinTable table, int index) {
        long length = table.length(index);
        for (int attempt = 1; ; attempt++) {
            try {
                Registrar.Registration registration =
                        table.registrar.register(table.start(index), length, table.region.access);
                known.count(MemoryCounter.REGISTRATIONS, 1);
                table.accepted();
                return registration;
            } catch (IOException e) {
                int attempts = e instanceof PinnedBudget.ExceededException ? 3 : 2;
                if (attempt >= attempts || evict(attempt == 1 ? length : Long.MAX_VALUE) == 0) {
                    table.refused(nanoClock.getAsLong());
                    known.count(MemoryCounter.REGISTRATIONS_REFUSED, 1);
                    known.logFallback(
                            "Copying instead of registering memory",
                            " with " + table.registrar.device() + ": " + e.getMessage());
                    return null;
                }
            }
        }
    }

    private boolean hasRoom(long length) {
        synchronized (lock) {
            return evictable.size() < maxCount && length <= maxBytes - bytes;
        }
    }

    /** Second-chance order, which comes close to least-recently-used without making hits take the lock. */
    private @Nullable Pin claimIdle() {
        int count = evictable.size();
        for (int step = 0; step < 2 * count; step++) {
            Pin pin = evictable.getFirst();
            if ((!pin.recentlyUsed || step >= count) && pin.tryClaimLast()) {
                uncache(pin);
                return pin;
            }
            pin.recentlyUsed = false;
            evictable.addLast(pin);
        }
        return null;
    }

    private void cache(Pin pin) {
        pin.retain();
        pin.cached = true;
        if (pin.isEvictable()) {
            evictable.add(pin);
            bytes += pin.length;
        }
    }

    private void uncache(Pin pin) {
        pin.cached = false;
        if (pin.isEvictable()) {
            evictable.remove(pin);
            bytes -= pin.length;
        }
    }
}
