package dev.nettyrdma;

import dev.nettyrdma.endpoint.Endpoint;
import dev.nettyrdma.endpoint.spi.EndpointSettings;
import dev.nettyrdma.endpoint.spi.LaneProvider;
import dev.nettyrdma.lane.nic.NicSettings;
import dev.nettyrdma.lane.nic.pending.PendingSettings;
import dev.nettyrdma.lane.rc.RcLane;
import dev.nettyrdma.lane.shm.ShmLane;
import dev.nettyrdma.lane.srd.SrdLane;
import dev.nettyrdma.lane.srd.SrdSettings;
import dev.nettyrdma.lane.tcp.FramedSocket;
import dev.nettyrdma.lane.tcp.SocketSettings;
import dev.nettyrdma.lane.tcp.SocketWire;
import dev.nettyrdma.loop.LoopDriver;
import dev.nettyrdma.memory.MemorySettings;
import dev.nettyrdma.memory.PinnedBudget;
import dev.nettyrdma.settings.Setting;
import dev.nettyrdma.settings.Settings;
import dev.nettyrdma.settings.Sources;
import io.netty.channel.unix.Socket;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The one place that knows every lane and every setting. */
final class Wiring {
    static final List<Setting<?>> SETTINGS = Stream.<List<Setting<?>>>of(
                    EndpointSettings.ALL,
                    SocketSettings.ALL,
                    List.of(LoopDriver.SPIN, ShmLane.RING_SIZE, PinnedBudget.PINNED_MEMORY),
                    NicSettings.ALL,
                    PendingSettings.ALL,
                    SrdSettings.ALL,
                    MemorySettings.ALL)
            .flatMap(List::stream)
            .toList();

    private static final Map<Lane, LaneProvider> LANES =
            Map.of(Lane.SHM, new ShmLane(), Lane.RC, new RcLane(), Lane.SRD, new SrdLane());
    private static final Set<String> WARNED = ConcurrentHashMap.newKeySet();

    private Wiring() {}

    /** Refuses bad values now, rather than at some later connect, and warns once of each unknown name. */
    static void check(Settings settings) {
        for (String warning : Sources.scan(SETTINGS)) {
            if (WARNED.add(warning)) {
                System.getLogger(Rdma.class.getName()).log(Level.WARNING, "Ignoring " + warning);
            }
        }
        SETTINGS.forEach(settings::get);
    }

    /** Hands a connected socket to a new endpoint. {@code accepting} is null on a client. */
    static Endpoint newEndpoint(Socket socket, Settings settings, @Nullable BooleanSupplier accepting)
            throws IOException {
        SocketWire wire = new SocketWire(socket, settings.get(SocketSettings.PEER_TIMEOUT));
        return new Endpoint(new FramedSocket(wire, accepting != null), settings, LANES, ShmLane.HOST, accepting);
    }
}
