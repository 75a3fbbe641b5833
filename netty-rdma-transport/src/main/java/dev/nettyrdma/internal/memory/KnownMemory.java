package dev.nettyrdma.internal.memory;

import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.settings.Syntax;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

/**
 * The memory whose lifetime the transport knows: allocator slabs, arenas, and segments with a handle. Look-ups go by
 * address, take no lock and make no garbage. A range leaves before it is unmapped, and takes its registrations along,
 * so a reused address never finds an old key.
 *
 * <p>Callers get one reference to a lease or pin, and release it from any thread. Neither stops the allocator from
 * reusing a released buffer's bytes: retain the buffer too.
 */
public final class KnownMemory {
    final PinnedBudget budget;
    private final Map<MemoryCounter, LongAdder> counters = new EnumMap<>(MemoryCounter.class);
    private final Set<String> logged = ConcurrentHashMap.newKeySet();
    private @Nullable RegistrationCache cache;

    /** Sorted by address, disjoint, and replaced on every change. */
    private volatile Region[] regions = {};

    public KnownMemory(PinnedBudget budget) {
        this.budget = budget;
        for (MemoryCounter counter : MemoryCounter.values()) {
            counters.put(counter, new LongAdder());
        }
    }

    public long counted(MemoryCounter counter) {
        return Objects.requireNonNull(counters.get(counter)).sum();
    }

    /** Logs that memory is not used directly: as a warning the first time for each {@code what}. */
    public void logFallback(String what, String detail) {
        System.getLogger(KnownMemory.class.getName())
                .log(logged.add(what) ? Level.WARNING : Level.DEBUG, what + detail);
    }

    /** Returns the budget of an allocator that was given none. */
    public long allocatorBytes(Settings settings) {
        return orShare(settings.get(MemorySettings.ALLOCATOR_BYTES));
    }

    public boolean isEmpty() {
        return regions.length == 0;
    }

    /** Whether the whole range lies in one open slab, arena mapping or handle. */
    public boolean contains(long address, long length) {
        return find(address, length) != null;
    }

    public boolean isRemotelyReadable(long address, long length) {
        Region region = find(address, length);
        return region != null && (region.access & Registrar.REMOTE_READ) != 0;
    }

    /** Returns what keeps the range mapped, or null if it is unknown or closed. */
    public @Nullable Lease lease(long address, long length) {
        Region region = find(address, length);
        return region != null && region.tryRetain(1) ? region : null;
    }

    /**
     * Returns a registration that covers {@code address} and, up to {@link Pin#end()}, at most 1 GiB after it. The
     * device may write it unless the memory is read-only, and peers may read it only if the application said so.
     *
     * @return null if the caller must copy instead
     */
    public @Nullable Pin pin(Registrar registrar, long address, long length) {
        Region region = length > 0 ? find(address, 1) : null;
        return region == null ? null : region.cache.pin(registrar, region, address);
    }

    /** Whether {@link #pin} would have to register more than an event loop should wait for. */
    public boolean isSlowToPin(Registrar registrar, long address) {
        Region region = find(address, 1);
        return region != null && region.cache.isSlowToPin(registrar, region, address);
    }

    /** Does what {@link #pin} would be slow to do, off the loop and ahead of the use. */
    public @Nullable Pin pinAhead(Registrar registrar, long address) {
        Pin pin = pin(registrar, address, 1);
        if (pin != null) {
            pin.unused = true;
        }
        return pin;
    }

    /** Returns another reference to {@code held}, or a pin of the same range for another device if that is quick. */
    @SuppressWarnings("ReferenceEquality")
    public @Nullable Pin pinAlso(Pin held, Registrar registrar, long address) {
        if (held.table.registrar == registrar) {
            held.retain();
            return held;
        }
        return isSlowToPin(registrar, address) ? null : pin(registrar, address, 1);
    }

    void count(MemoryCounter counter, long amount) {
        Objects.requireNonNull(counters.get(counter)).add(amount);
    }

    /** Made on first use, when the groups have set the budget. A bad setting is reported each time. */
    synchronized RegistrationCache cache() {
        if (cache == null) {
            Settings settings = new Settings();
            long maxBytes = orShare(settings.get(MemorySettings.CACHE_BYTES));
            int maxCount = settings.get(MemorySettings.CACHE_ENTRIES);
            cache = new RegistrationCache(
                    this, maxCount, maxBytes, RegistrationCache.chunkBytesFor(maxBytes), System::nanoTime);
        }
        return cache;
    }

    private long orShare(long bytes) {
        return bytes == Syntax.AUTO ? budget.limitBytes() / 4 : bytes;
    }

    private @Nullable Region find(long address, long length) {
        Region[] all = regions;
        int index = firstEndingAfter(all, address);
        if (index == all.length) {
            return null;
        }
        Region region = all[index];
        boolean covered = address >= region.start && length >= 0 && length <= region.end - address;
        return covered && region.isUsable() ? region : null;
    }

    private static int firstEndingAfter(Region[] all, long address) {
        int low = 0;
        int high = all.length;
        while (low < high) {
            int middle = (low + high) >>> 1;
            if (all[middle].end > address) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        return low;
    }

    void add(Region region) {
        List<Region> stale = new ArrayList<>();
        synchronized (this) {
            Region[] all = regions;
            int from = firstEndingAfter(all, region.start);
            int to = from;
            for (; to < all.length && all[to].start < region.end; to++) {
                // A fresh mapping over a known range proves that the range was freed before its handle was closed.
                if (region.isForeign() && all[to].isUsable()) {
                    throw new IllegalArgumentException("the segment overlaps memory that the transport already knows;"
                            + " use it as it is, or close its arena, allocator or handle first");
                }
                stale.add(all[to]);
            }
            Region[] next = new Region[all.length - (to - from) + 1];
            System.arraycopy(all, 0, next, 0, from);
            next[from] = region;
            System.arraycopy(all, to, next, from + 1, all.length - to);
            regions = next;
        }
        stale.forEach(Region::close);
    }

    void remove(Region region) {
        synchronized (this) {
            Region[] all = regions;
            int index = firstEndingAfter(all, region.start);
            if (index < all.length && all[index] == region) {
                Region[] next = new Region[all.length - 1];
                System.arraycopy(all, 0, next, 0, index);
                System.arraycopy(all, index + 1, next, index, next.length - index);
                regions = next;
            }
        }
    }
}
