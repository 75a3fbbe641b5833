package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.os.Numa;
import dev.nettyrdma.internal.stats.Counters;
import dev.nettyrdma.internal.verbs.Device;
import dev.nettyrdma.internal.verbs.Inventory;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/** The {@link Nic}s of one loop, and which devices have failed it lately. */
final class LoopNics implements AutoCloseable {
    private static final long FAILURE_MEMORY_NS = 30_000_000_000L;

    private record Key(String device, Lane lane) {}

    private record EventWatch(Selector.Watch watch, Set<Nic<?>> users) {}

    final Loop loop;
    final NicResources resources;
    final SlowCalls slow;
    /** Spreads the loops over the ports that are equally good. */
    final int number;

    private final CompletableFuture<Integer> numaNode;
    private final Map<Device, EventWatch> eventWatches = new HashMap<>();
    private final List<Nic<?>> nics = new ArrayList<>();
    private final Map<String, Long> failedAtNs = new HashMap<>();
    private final Map<Key, CompletableFuture<Nic<?>>> opening = new HashMap<>();
    private boolean sawDevice;

    LoopNics(Loop loop, NicResources resources) {
        this.loop = loop;
        this.resources = resources;
        slow = new SlowCalls(loop, resources.threads);
        number = resources.addLoop();
        int cpu = Numa.currentCpu();
        numaNode = slow.inOrder(() -> Numa.ofCpu(cpu));
    }

    /** Returns the node that the loop first ran on. It is known once an {@link #inventory} is. */
    int numaNode() {
        return numaNode.getNow(Numa.UNKNOWN);
    }

    /** Setting something up on a device failed, so every link of this loop tries it last. */
    void noteSetupFailure(String device, LaneException cause) {
        noteFailure(device);
        if (cause.reason() != Reason.MEMLOCK) {
            resources.inventory.expireSoon();
        }
    }

    void noteFailure(String device) {
        failedAtNs.put(device, loop.nanoTime());
    }

    /** Returns the loop's working {@link Nic} for a device and lane, set up on first use. */
    CompletableFuture<Nic<?>> get(String deviceName, NicLane lane) {
        for (Nic<?> nic : nics) {
            if (nic.name().equals(deviceName) && nic.lane() == lane.lane && nic.takesNewLinks()) {
                return CompletableFuture.completedFuture(nic);
            }
        }
        Key key = new Key(deviceName, lane.lane);
        CompletableFuture<Nic<?>> opened = opening.get(key);
        if (opened == null) {
            Counters counters = loop.stats().of(lane.lane, deviceName);
            opened = slow.<Nic<?>>inOrder(() -> open(deviceName, lane, counters))
                    .whenComplete((_, _) -> opening.remove(key))
                    .thenCompose(this::start);
            opening.put(key, opened);
        }
        return opened;
    }

    private Nic<?> open(String deviceName, NicLane lane, Counters counters) throws IOException {
        Nic.Setup setup = new Nic.Setup(this, lane.lane, resources.devices.open(deviceName), counters);
        try {
            return lane.newNic(setup);
        } catch (Throwable e) {
            setup.undoNow();
            throw e;
        }
    }

    private CompletableFuture<Nic<?>> start(Nic<?> nic) {
        nics.add(nic);
        try {
            nic.start();
            // Whatever changed before now raised no event here.
            resources.inventory.expireSoon();
            return CompletableFuture.completedFuture(nic);
        } catch (IOException | RuntimeException e) {
            nic.close();
            return CompletableFuture.failedFuture(e);
        }
    }

    @Override
    public void close() {
        slow.onLoopEnding();
        List.copyOf(nics).forEach(Nic::close);
        resources.removeLoop(number);
    }

    /** A retired {@link Nic} and its successor share one watch, because epoll takes a descriptor only once. */
    void watchEvents(Device device, Nic<?> user) throws IOException {
        EventWatch shared = eventWatches.get(device);
        if (shared == null) {
            Selector.Watch watch =
                    loop.watch(device.events().fd(), events -> device.events().drain());
            try {
                watch.interest(Selector.READ);
            } catch (IOException e) {
                watch.close();
                throw e;
            }
            shared = new EventWatch(watch, new HashSet<>());
            eventWatches.put(device, shared);
        }
        shared.users.add(user);
    }

    /** May be called again. */
    void unwatchEvents(Device device, Nic<?> user) {
        EventWatch shared = eventWatches.get(device);
        if (shared != null && shared.users.remove(user) && shared.users.isEmpty()) {
            eventWatches.remove(device);
            shared.watch.close();
        }
    }

    void remove(Nic<?> nic) {
        nics.remove(nic);
    }

    CompletableFuture<Inventory> inventory() {
        Inventory known = resources.inventory.peek(loop.nanoTime());
        return (known != null
                        ? CompletableFuture.completedFuture(known)
                        : slow.inOrder(() -> resources.inventory.get(loop.nanoTime())))
                .thenCombine(numaNode, (scanned, _) -> interpret(scanned));
    }

    private Inventory interpret(Inventory scanned) {
        if (scanned.problem() != null && sawDevice) {
            // A device leaves the list while it is reset, and a scan that finds none is cheap.
            resources.inventory.expire();
            return new Inventory(true, scanned.problem(), true, List.of(), Map.of());
        }
        sawDevice |= scanned.problem() == null;
        return scanned;
    }

    /** Returns {@link Long#MAX_VALUE} for a failure that never was, or is forgotten. */
    long sinceFailureNs(String device) {
        Long atNs = failedAtNs.get(device);
        long sinceNs = atNs == null ? Long.MAX_VALUE : loop.nanoTime() - atNs;
        return sinceNs < FAILURE_MEMORY_NS ? sinceNs : Long.MAX_VALUE;
    }
}
