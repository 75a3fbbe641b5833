package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.verbs.Device;
import dev.nettyrdma.internal.verbs.Inventory;
import java.io.IOException;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The {@link Nic}s of one loop, and which devices have failed it lately. */
final class LoopNics implements AutoCloseable {
    private static final long FAILURE_MEMORY_NS = 30_000_000_000L;

    private record PeerPath(String device, InetAddress peer) {}

    private record EventWatch(Selector.Watch watch, Set<Nic<?>> users) {}

    final Loop loop;
    final NicResources resources;
    private final Map<Device, EventWatch> eventWatches = new HashMap<>();
    private final List<Nic<?>> nics = new ArrayList<>();
    private final Map<String, Long> failedAtNs = new HashMap<>();
    private final Map<PeerPath, Long> pathFailedAtNs = new HashMap<>();
    private boolean sawDevice;

    LoopNics(Loop loop, NicResources resources) {
        this.loop = loop;
        this.resources = resources;
        resources.inventory.retain();
    }

    /** Returns the paths for an owner's next link, the best first. Devices that lately failed, or lost its peer, come last. */
    List<Path> rank(PathChoice choice, LinkOwner owner) throws LaneException {
        choice.avoiding(device -> Math.min(
                sinceNs(failedAtNs.get(device)),
                sinceNs(pathFailedAtNs.get(new PeerPath(device, owner.remoteAddress())))));
        try {
            return choice.rank(inventory());
        } catch (LaneException e) {
            if (e.reason().retryable()) {
                resources.inventory.expireSoon();
            }
            throw e;
        }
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

    void notePathFailure(String device, LinkOwner owner) {
        long nowNs = loop.nanoTime();
        pathFailedAtNs.values().removeIf(atNs -> nowNs - atNs > FAILURE_MEMORY_NS);
        pathFailedAtNs.put(new PeerPath(device, owner.remoteAddress()), nowNs);
    }

    /** Returns the loop's working {@link Nic} for a device and lane, set up on first use. */
    Nic<?> get(String deviceName, NicLane lane) throws IOException {
        for (Nic<?> nic : nics) {
            if (nic.name().equals(deviceName) && nic.lane() == lane.lane && nic.takesNewLinks()) {
                return nic;
            }
        }
        Nic.Setup setup = new Nic.Setup(this, lane.lane, resources.devices.open(deviceName));
        try {
            Nic<?> nic = lane.newNic(setup);
            nic.start();
            nics.add(nic);
            // Whatever changed before now raised no event here.
            resources.inventory.expireSoon();
            return nic;
        } catch (Throwable e) {
            setup.undo();
            throw e;
        }
    }

    @Override
    public void close() {
        List.copyOf(nics).forEach(Nic::close);
        resources.inventory.release();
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

    private Inventory inventory() {
        Inventory scanned = resources.inventory.get(loop.nanoTime());
        if (scanned.problem() != null && sawDevice) {
            // A device leaves the list while it is reset, and a scan that finds none is cheap.
            resources.inventory.expire();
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
}
