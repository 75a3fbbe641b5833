package dev.nettyrdma.internal.memory;

import dev.nettyrdma.internal.settings.Settings;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.Arrays;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReferenceFieldUpdater;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Registers regions piece by piece on first use, and keeps the registrations within a count and a number of bytes.
 * A hit takes no lock. Under the lock there is only relinking: no registering, deregistering or allocating.
 */
final class RegistrationCache {
    private static final System.Logger LOGGER = System.getLogger(RegistrationCache.class.getName());
    private static final AtomicReferenceFieldUpdater<Region, PieceTable[]> TABLES =
            AtomicReferenceFieldUpdater.newUpdater(Region.class, PieceTable[].class, "tables");
    private static final long SMALLEST_PIECE_BYTES = 256 << 10;

    /** Registering faults every page in, on an event loop, so a piece must not take long. */
    private static final long LARGEST_PIECE_BYTES = 16 << 20;

    private static @Nullable RegistrationCache shared;

    private final int maxCount;
    private final long maxBytes;
    private final long pieceBytes;
    private final LongSupplier nanoClock;
    private final Set<Registrar> watched = ConcurrentHashMap.newKeySet();
    private final Set<PieceTable> tables = ConcurrentHashMap.newKeySet();
    private final AtomicBoolean warned = new AtomicBoolean();

    final Object lock = new Object();
    private @Nullable Piece oldest;
    private @Nullable Piece newest;
    private int count;
    private long bytes;

    RegistrationCache(int maxCount, long maxBytes, long pieceBytes, LongSupplier nanoClock) {
        this.maxCount = maxCount;
        this.maxBytes = maxBytes;
        this.pieceBytes = pieceBytes;
        this.nanoClock = nanoClock;
    }

    /** Returns the process's cache. Not a holder class, so that a bad setting is reported plainly and every time. */
    static synchronized RegistrationCache shared() {
        if (shared == null) {
            Settings settings = new Settings();
            long maxBytes = MemorySettings.cacheBytes(settings);
            shared = new RegistrationCache(
                    settings.get(MemorySettings.CACHE_ENTRIES), maxBytes, pieceBytesFor(maxBytes), System::nanoTime);
        }
        return shared;
    }

    static long pieceBytesFor(long maxBytes) {
        return Math.clamp(Long.highestOneBit(maxBytes / 4), SMALLEST_PIECE_BYTES, LARGEST_PIECE_BYTES);
    }

    @Nullable
    Pin pin(Registrar registrar, Region region, long address) {
        PieceTable table = tableOf(region.tables, registrar);
        if (table != null) {
            Piece piece = table.pieces.get(table.indexOf(address));
            if (piece != null && piece.tryRetain(1)) {
                piece.recentlyUsed = true;
                MemoryCounter.CACHE_HITS.add(1);
                return piece;
            }
        }
        MemoryCounter.CACHE_MISSES.add(1);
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

    /** Drops the registrations of a region that has closed. Those in use go when they are released. */
    void forget(Region region) {
        for (PieceTable table : region.tables) {
            drop(table);
        }
    }

    /** Deregisters idle pieces until {@code wantedBytes} are unpinned or none is left; returns the bytes unpinned. */
    private long evict(long wantedBytes) {
        long freedBytes = 0;
        while (freedBytes < wantedBytes) {
            Piece victim;
            synchronized (lock) {
                victim = claimIdle();
            }
            if (victim == null) {
                break;
            }
            freedBytes += victim.length;
            MemoryCounter.CACHE_EVICTIONS.add(1);
            victim.deallocate();
        }
        return freedBytes;
    }

    private static @Nullable PieceTable tableOf(PieceTable[] tables, Registrar registrar) {
        for (PieceTable table : tables) {
            if (table.registrar == registrar) {
                return table;
            }
        }
        return null;
    }

    private PieceTable addTable(Registrar registrar, Region region) {
        PieceTable table = new PieceTable(region, registrar, pieceBytes);
        while (true) {
            PieceTable[] seen = region.tables;
            PieceTable rival = tableOf(seen, registrar);
            if (rival != null) {
                return rival;
            }
            PieceTable[] next = Arrays.copyOf(seen, seen.length + 1);
            next[seen.length] = table;
            if (TABLES.compareAndSet(region, seen, next)) {
                break;
            }
        }
        // Listed before the two checks, so a close or an unused device either sees the table or is seen here.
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
        for (PieceTable table : tables) {
            if (table.registrar == registrar) {
                drop(table);
            }
        }
    }

    private void drop(PieceTable table) {
        synchronized (lock) {
            table.dropped = true;
        }
        TABLES.updateAndGet(
                table.region, all -> Arrays.stream(all).filter(t -> t != table).toArray(PieceTable[]::new));
        for (int i = 0; i < table.pieces.length(); i++) {
            Piece piece = table.pieces.get(i);
            if (piece == null) {
                continue;
            }
            synchronized (lock) {
                if (!piece.cached) {
                    continue;
                }
                unlist(piece);
            }
            piece.release();
        }
        tables.remove(table);
    }

    private @Nullable Piece load(PieceTable table, int index) {
        long length = table.length(index);
        // Room is made first, so that the bounds hold for what is pinned and not only for what is listed.
        boolean evicting = table.region.kind != Region.Kind.KEPT && length <= maxBytes;
        while (evicting && !hasRoom(length)) {
            evicting = evict(1) > 0;
        }
        Registrar.Registration registration = register(table, index);
        if (registration == null) {
            return null;
        }
        Piece piece = new Piece(table, index, registration);
        Piece rival;
        synchronized (lock) {
            rival = table.pieces.get(index);
            if (rival == null || !rival.tryRetain(1)) {
                rival = null;
                // Findable even if uncached, or every fragment in flight would pin the same pages again.
                table.pieces.set(index, piece);
                if (!table.dropped && (!piece.isEvictable() || hasRoom(length))) {
                    list(piece);
                }
            }
        }
        if (rival == null) {
            return piece;
        }
        piece.release();
        return rival;
    }

    /** Tries as things are, then after evicting as much as is needed and, at a limit, after evicting all. */
    private Registrar.@Nullable Registration register(PieceTable table, int index) {
        long length = table.length(index);
        for (int attempt = 1; ; attempt++) {
            try {
                Registrar.Registration registration =
                        table.registrar.register(table.start(index), length, table.region.access);
                MemoryCounter.REGISTRATIONS.add(1);
                table.accepted();
                return registration;
            } catch (IOException e) {
                int attempts = e instanceof PinnedBudget.ExceededException ? 3 : 2;
                if (attempt >= attempts || evict(attempt == 1 ? length : Long.MAX_VALUE) == 0) {
                    table.refused(nanoClock.getAsLong());
                    MemoryCounter.REGISTRATIONS_REFUSED.add(1);
                    LOGGER.log(
                            warned.getAndSet(true) ? Level.DEBUG : Level.WARNING,
                            "Copying instead of registering memory with {0}: {1}",
                            table.registrar.device(),
                            e.getMessage());
                    return null;
                }
            }
        }
    }

    private boolean hasRoom(long length) {
        synchronized (lock) {
            return count < maxCount && length <= maxBytes - bytes;
        }
    }

    /** Second-chance order, which comes close to least-recently-used without making hits take the lock. */
    private @Nullable Piece claimIdle() {
        for (int step = 0; step < 2 * count && oldest != null; step++) {
            Piece piece = oldest;
            if ((!piece.recentlyUsed || step >= count) && piece.tryClaimLast()) {
                unlist(piece);
                return piece;
            }
            piece.recentlyUsed = false;
            unlink(piece);
            link(piece);
        }
        return null;
    }

    private void list(Piece piece) {
        piece.retain();
        piece.cached = true;
        if (piece.isEvictable()) {
            link(piece);
            count++;
            bytes += piece.length;
        }
    }

    private void unlist(Piece piece) {
        piece.cached = false;
        if (piece.isEvictable()) {
            unlink(piece);
            count--;
            bytes -= piece.length;
        }
    }

    private void link(Piece piece) {
        piece.older = newest;
        if (newest == null) {
            oldest = piece;
        } else {
            newest.newer = piece;
        }
        newest = piece;
    }

    private void unlink(Piece piece) {
        if (piece.older == null) {
            oldest = piece.newer;
        } else {
            piece.older.newer = piece.newer;
        }
        if (piece.newer == null) {
            newest = piece.older;
        } else {
            piece.newer.older = piece.older;
        }
        piece.older = null;
        piece.newer = null;
    }
}
