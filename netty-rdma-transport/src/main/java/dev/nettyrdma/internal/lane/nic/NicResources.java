package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.memory.KnownMemory;
import dev.nettyrdma.internal.memory.PinnedBudget;
import dev.nettyrdma.internal.settings.Warnings;
import dev.nettyrdma.internal.verbs.Devices;
import java.util.BitSet;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLongArray;

/** What the adapter lanes of one process share. Thread-safe. */
public final class NicResources {
    final Devices devices;
    final PinnedBudget budget;
    final KnownMemory knownMemory;
    final InventoryCache inventory;
    final PathMemory paths = new PathMemory();
    final Warnings warnings = Warnings.toLogger(NicLane.class.getName());
    /** For {@link SlowCalls}. */
    final Executor threads = new ThreadPoolExecutor(
            0,
            Integer.MAX_VALUE,
            1,
            TimeUnit.SECONDS,
            new SynchronousQueue<>(),
            Thread.ofPlatform()
                    .daemon()
                    .inheritInheritableThreadLocals(false)
                    .name("netty-rdma-verbs-", 0)
                    .factory());

    /** The bytes that all pools together have grown by, for each {@link SlotPool.Need}. */
    final AtomicLongArray poolGrowth = new AtomicLongArray(SlotPool.Need.values().length);

    private final BitSet loops = new BitSet();

    public NicResources(Devices devices, PinnedBudget budget, KnownMemory knownMemory) {
        this.devices = devices;
        this.budget = budget;
        this.knownMemory = knownMemory;
        inventory = new InventoryCache(devices);
    }

    /** Counts a loop as a user, and returns the lowest number that no other has. */
    synchronized int addLoop() {
        int number = loops.nextClearBit(0);
        loops.set(number);
        return number;
    }

    synchronized void removeLoop(int number) {
        loops.clear(number);
        if (loops.isEmpty()) {
            inventory.clear();
            paths.clear();
        }
    }
}
