package dev.nettyrdma.internal.runtime;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.NicLane;
import dev.nettyrdma.internal.lane.nic.NicResources;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.nic.pending.PendingSettings;
import dev.nettyrdma.internal.lane.rc.RcLane;
import dev.nettyrdma.internal.lane.shm.ShmLane;
import dev.nettyrdma.internal.lane.srd.SrdLane;
import dev.nettyrdma.internal.lane.srd.SrdSettings;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.loop.LoopDriver;
import dev.nettyrdma.internal.memory.BufferBudget;
import dev.nettyrdma.internal.memory.MemorySettings;
import dev.nettyrdma.internal.memory.PinnedBudget;
import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.settings.Sources;
import dev.nettyrdma.internal.verbs.Devices;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/** The one place that knows every lane and every setting. */
public final class RdmaRuntime {
    public static final List<Setting<?>> SETTINGS = Stream.<List<Setting<?>>>of(
                    ConnectionSettings.ALL,
                    SocketSettings.ALL,
                    List.of(LoopDriver.SPIN, ShmLane.RING_SIZE, PinnedBudget.PINNED_MEMORY, BufferBudget.BUFFER_MEMORY),
                    NicSettings.ALL,
                    PendingSettings.ALL,
                    SrdSettings.ALL,
                    MemorySettings.ALL)
            .flatMap(List::stream)
            .toList();

    private static final RdmaRuntime INSTANCE = new RdmaRuntime();

    private final BufferBudget bufferBudget = BufferBudget.of(new Settings());
    private final Devices devices = new Devices();
    private final NicResources nicResources = new NicResources(devices);
    private final Map<Lane, LaneProvider> lanes =
            Map.of(Lane.SHM, new ShmLane(), Lane.RC, new RcLane(nicResources), Lane.SRD, new SrdLane(nicResources));
    private static final Set<String> WARNED = ConcurrentHashMap.newKeySet();

    private RdmaRuntime() {}

    public static RdmaRuntime get() {
        return INSTANCE;
    }

    /** Refuses bad values now, rather than at some later connect, and warns once of each unknown name. */
    public static void check(Settings settings) {
        for (String warning : Sources.scan(SETTINGS)) {
            if (WARNED.add(warning)) {
                System.getLogger("dev.nettyrdma.Rdma").log(Level.WARNING, "Ignoring " + warning);
            }
        }
        SETTINGS.forEach(settings::get);
    }

    /** Returns the lanes that have links. TCP and PLAIN need none. */
    public Map<Lane, LaneProvider> lanes() {
        return lanes;
    }

    /** Returns an id that is equal in processes that can share memory. */
    public UUID hostId() {
        return ShmLane.HOST;
    }

    /** Returns the lane {@link Lane#RC} or {@link Lane#SRD}. */
    public NicLane nicLane(Lane lane) {
        return (NicLane) Objects.requireNonNull(lanes.get(lane));
    }

    public Devices devices() {
        return devices;
    }

    public BufferBudget bufferBudget() {
        return bufferBudget;
    }
}
