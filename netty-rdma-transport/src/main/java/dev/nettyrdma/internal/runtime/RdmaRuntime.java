package dev.nettyrdma.internal.runtime;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.NicLane;
import dev.nettyrdma.internal.lane.nic.NicResources;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.rc.RcLane;
import dev.nettyrdma.internal.lane.shm.ShmLane;
import dev.nettyrdma.internal.lane.srd.SrdLane;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.RailSettings;
import dev.nettyrdma.internal.loop.LoopDriver;
import dev.nettyrdma.internal.memory.BufferBudget;
import dev.nettyrdma.internal.memory.KnownMemory;
import dev.nettyrdma.internal.memory.MemorySettings;
import dev.nettyrdma.internal.memory.PinnedBudget;
import dev.nettyrdma.internal.netty.NettyInternals;
import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.settings.Sources;
import dev.nettyrdma.internal.settings.Warnings;
import dev.nettyrdma.internal.stats.StatsRegistry;
import dev.nettyrdma.internal.verbs.Devices;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Owns all that the process shares: lanes, devices, budgets, known memory, counters and identity. Lower layers are
 * handed the parts that they need. Creating it opens nothing and reads no setting, so it cannot fail for good.
 */
public final class RdmaRuntime {
    public static final List<Setting<?>> SETTINGS = Stream.<List<Setting<?>>>of(
                    ConnectionSettings.ALL,
                    SocketSettings.ALL,
                    List.of(LoopDriver.SPIN, ShmLane.RING_SIZE, ShmLane.DIRECTORY, PinnedBudget.PINNED_MEMORY),
                    NicSettings.ALL,
                    RailSettings.ALL,
                    MemorySettings.ALL)
            .flatMap(List::stream)
            .toList();

    private static final RdmaRuntime INSTANCE = new RdmaRuntime();

    private final PinnedBudget pinnedBudget = SharedState.get().pinnedBudget();
    private final KnownMemory knownMemory = new KnownMemory(pinnedBudget);
    private final Devices devices = new Devices(pinnedBudget);
    private final NicResources nics = new NicResources(devices, pinnedBudget, knownMemory);
    private final Map<Lane, LaneProvider> lanes =
            Map.of(Lane.SHM, new ShmLane(this::hostId), Lane.RC, new RcLane(nics), Lane.SRD, new SrdLane(nics));
    private final Warnings warnings = Warnings.toLogger("dev.nettyrdma.Rdma");

    private @Nullable UUID hostId;
    private UUID kernelId = new UUID(0, 0);

    private RdmaRuntime() {}

    public static RdmaRuntime get() {
        return INSTANCE;
    }

    /** Refuses bad values now, rather than at some later connect, and warns once of each unknown name. */
    public static void check(Settings settings) {
        for (String warning : Sources.scan(SETTINGS)) {
            INSTANCE.warnOnce("Ignoring " + warning);
        }
        SETTINGS.forEach(settings::get);
        // Read now, while descriptors are likely to be free.
        INSTANCE.hostId();
    }

    public void warnOnce(String warning) {
        warnings.warnOnce(warning);
    }

    /** Returns the lanes that have links. TCP and PLAIN need none. */
    public Map<Lane, LaneProvider> lanes() {
        return lanes;
    }

    /** Returns the lane {@link Lane#RC} or {@link Lane#SRD}. */
    public NicLane nicLane(Lane lane) {
        return (NicLane) Objects.requireNonNull(lanes.get(lane));
    }

    /** Returns an id that is equal in processes that can reach each other's abstract sockets, and so share memory. */
    public synchronized UUID hostId() {
        try {
            if (hostId == null) {
                String boot = Files.readString(Path.of("/proc/sys/kernel/random/boot_id"));
                Path namespace = Files.readSymbolicLink(Path.of("/proc/self/ns/net"));
                kernelId = UUID.nameUUIDFromBytes(boot.getBytes(StandardCharsets.UTF_8));
                hostId = UUID.nameUUIDFromBytes((boot + namespace).getBytes(StandardCharsets.UTF_8));
            }
            return hostId;
        } catch (IOException e) {
            // A false match only costs a failed attempt.
            return new UUID(0, 0);
        }
    }

    /** Returns an id that is equal in all processes on one host, whatever their namespaces. */
    public synchronized UUID kernelId() {
        hostId();
        return kernelId;
    }

    public BufferBudget bufferBudget() {
        return SharedState.get().bufferBudget(NettyInternals.maxDirectMemoryBytes());
    }

    public PinnedBudget pinnedBudget() {
        return pinnedBudget;
    }

    public KnownMemory knownMemory() {
        return knownMemory;
    }

    public Devices devices() {
        return devices;
    }

    public StatsRegistry stats() {
        return SharedState.get().stats();
    }
}
