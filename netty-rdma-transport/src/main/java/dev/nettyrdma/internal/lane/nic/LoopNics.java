package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.memory.PinnedBudget;
import dev.nettyrdma.internal.os.Shortage;
import dev.nettyrdma.internal.verbs.Device;
import dev.nettyrdma.internal.verbs.Inventory;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import org.jspecify.annotations.Nullable;

/** The devices that one loop uses, and what it remembers about them. */
public final class LoopNics implements AutoCloseable {
    private static final long FAILURE_MEMORY_NS = 30_000_000_000L;

    /** How a lane sets a device up. */
    public interface DriverFactory<D extends Nic.Driver> {
        Lane lane();

        Class<D> type();

        NicSizes sizes(Loop loop, Device device) throws IOException;

        /** On failure nothing is left allocated. */
        D create(Nic nic) throws IOException;
    }

    private record EventWatch(Selector.Watch watch, Set<Nic> users) {}

    private final Loop loop;
    private final Map<Device, EventWatch> eventWatches = new HashMap<>();
    private final List<Nic> nics = new ArrayList<>();
    private final Map<String, Long> failedAtNs = new HashMap<>();
    private final Map<LinkOwner, Map<String, Long>> pathFailedAtNs = new WeakHashMap<>();
    private boolean sawDevice;

    private LoopNics(Loop loop) {
        this.loop = loop;
        SharedInventory.PROCESS.retain();
    }

    public static LoopNics of(Loop loop) {
        return loop.local(LoopNics.class, LoopNics::new);
    }

    /** Words a failure to set something up on a device. */
    public static LaneException setupFailure(String device, Throwable cause) {
        if (cause instanceof LaneException worded) {
            return worded;
        }
        return cause instanceof PinnedBudget.ExceededException
                ? new LaneException(Reason.MEMLOCK, device + " " + cause.getMessage(), cause)
                : new LaneException(Reason.SETUP, device + ": " + Shortage.describe(cause), cause);
    }

    /** Returns the paths for a connection's next link, the best first. Devices that failed it lately come last. */
    public List<Path> rank(PathChoice choice, LinkOwner owner) throws LaneException {
        Map<String, Long> own = pathFailedAtNs.getOrDefault(owner, Map.of());
        choice.avoiding(device -> Math.min(sinceNs(failedAtNs.get(device)), sinceNs(own.get(device))));
        try {
            return choice.rank(inventory());
        } catch (LaneException e) {
            if (e.reason().retryable()) {
                SharedInventory.PROCESS.doubt();
            }
            throw e;
        }
    }

    /** Setting something up on a device failed, so it goes to the back for every connection of this loop. */
    public void noteSetupFailure(String device, LaneException cause) {
        noteFailure(device);
        if (cause.reason() != Reason.MEMLOCK) {
            SharedInventory.PROCESS.doubt();
        }
    }

    void noteFailure(String device) {
        failedAtNs.put(device, loop.nanoTime());
    }

    void notePathFailure(String device, LinkOwner owner) {
        pathFailedAtNs.computeIfAbsent(owner, _ -> new HashMap<>()).put(device, loop.nanoTime());
    }

    /** Returns the loop's working driver of a device, set up on first use. */
    public <D extends Nic.Driver> D driver(String deviceName, DriverFactory<D> factory) throws LaneException {
        for (Nic nic : nics) {
            if (nic.name().equals(deviceName) && factory.type().isInstance(nic.usableDriver())) {
                return factory.type().cast(nic.usableDriver());
            }
        }
        try {

            D driver = start(open(deviceName, factory), factory);
            // The device's events are heard only from now on.
            SharedInventory.PROCESS.doubt();
            return driver;
        } catch (IOException | OutOfMemoryError e) {
            LaneException failure = setupFailure(deviceName, e);
            noteSetupFailure(deviceName, failure);
            throw failure;
        }
    }

    @Override
    public void close() {
        List.copyOf(nics).forEach(Nic::close);
        SharedInventory.PROCESS.release();
    }

    /** A retired {@link Nic} and its successor share one watch, because epoll takes a descriptor only once. */
    void watchEvents(Device device, Nic user) throws IOException {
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
    void unwatchEvents(Device device, Nic user) {
        EventWatch shared = eventWatches.get(device);
        if (shared != null && shared.users.remove(user) && shared.users.isEmpty()) {
            eventWatches.remove(device);
            shared.watch.close();
        }
    }

    void remove(Nic nic) {
        nics.remove(nic);
    }

    private Inventory inventory() {
        Inventory scanned = SharedInventory.PROCESS.get(loop.nanoTime());
        if (scanned.problem() != null && sawDevice) {
            // A device leaves the list while it is reset, and a scan that finds none is cheap.
            SharedInventory.PROCESS.forget();
            return new Inventory(true, scanned.problem(), true, List.of(), Map.of());
        }
        sawDevice |= scanned.problem() == null;
        return scanned;
    }

    /** Returns {@link Long#MAX_VALUE} for a failure that never was, or is forgotten. */
    private long sinceNs(@Nullable Long atNs) {
        long sinceNs = atNs == null ? Long.MAX_VALUE : loop.nanoTime() - atNs;
        return sinceNs < FAILURE_MEMORY_NS ? sinceNs : Long.MAX_VALUE;
    }

    private Nic open(String deviceName, DriverFactory<?> factory) throws IOException {
        Device device = Device.open(deviceName);
        NicSizes sizes;
        try {
            sizes = factory.sizes(loop, device);
        } catch (Throwable e) {
            device.close();
            throw e;
        }
        return new Nic(this, loop, factory.lane(), device, sizes);
    }

    private <D extends Nic.Driver> D start(Nic nic, DriverFactory<D> factory) throws IOException {
        try {
            D driver = factory.create(nic);
            nic.start(driver);
            nics.add(nic);
            return driver;
        } catch (Throwable e) {
            nic.close();
            throw e;
        }
    }
}
