package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.memory.KnownMemory;
import dev.nettyrdma.internal.memory.PinnedBudget;
import dev.nettyrdma.internal.verbs.Devices;
import java.util.concurrent.atomic.AtomicLongArray;

/** What the adapter lanes of one process share. Thread-safe. */
public final class NicResources {
    final Devices devices;
    final PinnedBudget budget;
    final KnownMemory knownMemory;
    final InventoryCache inventory;
    /** The bytes that all pools together have grown by, for each {@link SlotPool.Need}. */
    final AtomicLongArray poolGrowth = new AtomicLongArray(SlotPool.Need.values().length);

    public NicResources(Devices devices, PinnedBudget budget, KnownMemory knownMemory) {
        this.devices = devices;
        this.budget = budget;
        this.knownMemory = knownMemory;
        inventory = new InventoryCache(devices);
    }
}
