package dev.nettyrdma;

import dev.nettyrdma.internal.connection.Endpoint;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.nic.pending.PendingSettings;
import dev.nettyrdma.internal.lane.rc.RcLane;
import dev.nettyrdma.internal.lane.shm.ShmLane;
import dev.nettyrdma.internal.lane.srd.SrdLane;
import dev.nettyrdma.internal.lane.srd.SrdSettings;
import dev.nettyrdma.internal.lane.tcp.FramedSocket;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.lane.tcp.TcpSocket;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.loop.LoopDriver;
import dev.nettyrdma.internal.memory.MemorySettings;
import dev.nettyrdma.internal.memory.PinnedBudget;
import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.settings.Sources;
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
                    ConnectionSettings.ALL,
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
        TcpSocket wire = new TcpSocket(socket, settings.get(SocketSettings.PEER_TIMEOUT));
        return new Endpoint(new FramedSocket(wire, accepting != null), settings, LANES, ShmLane.HOST, accepting);
    }
}
