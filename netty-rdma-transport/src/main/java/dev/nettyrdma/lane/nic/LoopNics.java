package dev.nettyrdma.lane.nic;

import dev.nettyrdma.Lane;
import dev.nettyrdma.endpoint.spi.LaneException;
import dev.nettyrdma.endpoint.spi.LaneException.Reason;
import dev.nettyrdma.loop.Loop;
import dev.nettyrdma.loop.Selector;
import dev.nettyrdma.memory.PinnedBudget;
import dev.nettyrdma.verbs.Device;
import dev.nettyrdma.verbs.Inventory;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The devices that one loop uses, and what it remembers about them. */
public final class LoopNics implements AutoCloseable {
    private static final long INVENTORY_LIFE_NS = 1_000_000_000;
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
    private @Nullable Inventory inventory;
    private long scannedAtNs;
    private boolean sawDevice;

    private LoopNics(Loop loop) {
        this.loop = loop;
    }

    public static LoopNics of(Loop loop) {
        return loop.local(LoopNics.class, LoopNics::new);
    }

    /** Words a failure to set something up on a device. */
    public static LaneException setupFailure(String device, IOException cause) {
        if (cause instanceof LaneException worded) {
            return worded;
        }
        return cause instanceof PinnedBudget.ExceededException
                ? new LaneException(Reason.MEMLOCK, device + " " + cause.getMessage(), cause)
                : new LaneException(Reason.SETUP, device + ": " + cause.getMessage(), cause);
    }

    /** Returns a recent inventory: a scan opens every device, which is too slow to do for each connection. */
    public Inventory inventory() {
        if (inventory != null && loop.nanoTime() - scannedAtNs < INVENTORY_LIFE_NS) {
            return inventory;
        }
        Inventory scanned = Inventory.scan();
        scannedAtNs = loop.nanoTime();
        if (scanned.problem() != null && sawDevice) {
            // A device leaves the list while it is reset.
            scanned = new Inventory(true, scanned.problem(), true, List.of(), Map.of());
        }
        sawDevice |= scanned.problem() == null;
        // A failed call may have been a passing shortage, such as of descriptors.
        boolean failed = scanned.mayPass() || (scanned.devices().isEmpty() && scanned.problem() == null);
        inventory = failed ? null : scanned;
        return scanned;
    }

    /** Returns how long ago a device failed here, or {@link Long#MAX_VALUE} if it has not lately. */
    public long sinceFailureNs(String device) {
        Long atNs = failedAtNs.get(device);
        long sinceNs = atNs == null ? Long.MAX_VALUE : loop.nanoTime() - atNs;
        return sinceNs < FAILURE_MEMORY_NS ? sinceNs : Long.MAX_VALUE;
    }

    public void noteFailure(String device) {
        failedAtNs.put(device, loop.nanoTime());
        forgetInventory();
    }

    /** Returns the loop's working driver of a device, set up on first use. */
    public <D extends Nic.Driver> D driver(String deviceName, DriverFactory<D> factory) throws LaneException {
        for (Nic nic : nics) {
            if (nic.name().equals(deviceName) && factory.type().isInstance(nic.usableDriver())) {
                return factory.type().cast(nic.usableDriver());
            }
        }
        try {
            PinnedBudget.adopt(loop.settings());
            return start(open(deviceName, factory), factory);
        } catch (IOException e) {
            noteFailure(deviceName);
            throw setupFailure(deviceName, e);
        }
    }

    @Override
    public void close() {
        List.copyOf(nics).forEach(Nic::close);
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

    void forgetInventory() {
        inventory = null;
    }

    private Nic open(String deviceName, DriverFactory<?> factory) throws IOException {
        Device device = Device.open(deviceName);
        NicSizes sizes;
        try {
            sizes = factory.sizes(loop, device);
        } catch (IOException | RuntimeException e) {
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
        } catch (IOException | RuntimeException e) {
            nic.close();
            throw e;
        }
    }
}
