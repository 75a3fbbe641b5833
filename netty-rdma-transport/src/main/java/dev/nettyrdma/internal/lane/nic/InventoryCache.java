package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.verbs.Devices;
import dev.nettyrdma.internal.verbs.Inventory;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the last scan of the machine's devices while any loop uses it. A scan opens every idle adapter, so all loops share one and repeat it rarely. Thread-safe.
 */
final class InventoryCache {

    /** A device that no loop has open sends no events, so only a new scan shows its changes. */
    static final long LIFE_NS = 30_000_000_000L;

    static final long SHORT_LIFE_NS = 1_000_000_000;

    private final Devices devices;
    private volatile @Nullable Inventory inventory;
    private volatile long scannedAtNs;

    // Not under the lock, so that a loop which expires the scan never waits for another loop's scan.
    private final AtomicLong lifeNs = new AtomicLong();

    InventoryCache(Devices devices) {
        this.devices = devices;
    }

    void clear() {
        inventory = null;
    }

    /** Returns the last good scan, however old. */
    @Nullable
    Inventory last() {
        return inventory;
    }

    /** Returns null if a scan is needed. */
    @Nullable
    Inventory peek(long nowNs) {
        long life = lifeNs.get();
        return life > 0 && nowNs - scannedAtNs < life ? inventory : null;
    }

    /** A slow call. */
    synchronized Inventory get(long nowNs) {
        Inventory known = peek(nowNs);
        if (known != null) {
            return known;
        }
        lifeNs.set(LIFE_NS);
        Inventory scanned = devices.scan();
        // A failed call may have been a passing shortage, such as of descriptors.
        boolean failed = scanned.mayPass() || (scanned.devices().isEmpty() && scanned.problem() == null);
        inventory = failed ? null : scanned;
        scannedAtNs = nowNs;
        return scanned;
    }

    /** Something may have changed. However often this is called, it costs one scan a second. */
    void expireSoon() {
        lifeNs.accumulateAndGet(SHORT_LIFE_NS, Math::min);
    }

    /** Something has changed. */
    void expire() {
        lifeNs.set(0);
    }
}
