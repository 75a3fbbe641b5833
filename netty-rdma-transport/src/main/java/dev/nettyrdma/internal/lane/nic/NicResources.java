package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.verbs.Devices;
import java.util.concurrent.atomic.AtomicLongArray;

/** What the adapter lanes of one process share. Thread-safe. */
public final class NicResources {
    final Devices devices;
    final InventoryCache inventory;
    /** The bytes that all pools together have grown by, for each {@link SlotPool.Need}. */
    final AtomicLongArray poolGrowth = new AtomicLongArray(SlotPool.Need.values().length);

    public NicResources(Devices devices) {
        this.devices = devices;
        inventory = new InventoryCache(devices);
    }
}
