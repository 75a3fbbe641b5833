package dev.nettyrdma.examples.bench;

import dev.nettyrdma.Lane;
import dev.nettyrdma.examples.net.Cables;
import dev.nettyrdma.examples.net.Guest;
import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.worker.Side;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.SymbolLookup;
import java.lang.foreign.ValueLayout;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Two paths between a client and a server in one process, each of which can be cut. */
enum Fabric {
    SIMULATED_RC(Lane.RC, List.of("mlx5_0", "mlx5_1")),
    SIMULATED_SRD(Lane.SRD, List.of("efa_0", "efa_1")),
    SOFT_ROCE(Lane.RC, Cables.CLIENT_DEVICES);

    /** The simulated EFA gives up after 50 ms, which would hide a slow failover. */
    private static final long GIVE_UP_MICROS = 4_000_000;

    final Lane lane;

    @SuppressWarnings("ImmutableEnumChecker") // List.of made it.
    final List<String> devices;

    Fabric(Lane lane, List<String> devices) {
        this.lane = lane;
        this.devices = devices;
    }

    static Fabric of(Contender contender) {
        return contender instanceof SimulatedNic.Ours simulated
                ? simulated.lane() == Lane.RC ? SIMULATED_RC : SIMULATED_SRD
                : SOFT_ROCE;
    }

    /** Opens the server's end on the first {@code rails} paths, and starts a sink or else an echo service there. */
    SocketAddress listen(Side side, List<Lane> lanes, int rails, boolean sink)
            throws IOException, InterruptedException {
        if (this == SOFT_ROCE) {
            Cables.add();
        } else {
            simulate(null, "retry_timeout_us", GIVE_UP_MICROS);
            simulate(devices.getLast(), "cq_events", 1);
            // Both ends start on the faster device, so that each path has one device to itself.
            simulate(devices.getFirst(), "active_speed", 64);
            simulate(devices.getLast(), "active_speed", 32);
        }
        Node server =
                side.own(Node.onRails(lanes, (this == SOFT_ROCE ? Cables.SERVER_DEVICES : devices).subList(0, rails)));
        return Load.listen(
                server, new InetSocketAddress(this == SOFT_ROCE ? Guest.SERVER_ADDRESS : "127.0.0.1", 0), sink);
    }

    Node client(Side side, List<Lane> lanes, int rails) throws IOException {
        return side.own(Node.onRails(lanes, devices.subList(0, rails)));
    }

    /** Makes the first path, which a connection starts on, drop every packet; or carry them again. */
    void cut(boolean cut) throws IOException, InterruptedException {
        if (this != SOFT_ROCE) {
            simulate(devices.getFirst(), "black_hole", cut ? 1 : 0);
        } else if (cut) {
            Cables.cut(0);
        } else {
            Cables.mend(0);
        }
    }

    /** Sets a property of a device, or without one of the whole fabric. */
    private static void simulate(@Nullable String device, String name, long value) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            SymbolLookup nic = SymbolLookup.libraryLookup("libibverbs.so.1", arena);
            List<Object> arguments = new ArrayList<>();
            Stream.of(device, name).filter(Objects::nonNull).forEach(text -> arguments.add(arena.allocateFrom(text)));
            FunctionDescriptor signature = FunctionDescriptor.of(
                            ValueLayout.JAVA_INT,
                            Collections.nCopies(arguments.size(), ValueLayout.ADDRESS)
                                    .toArray(MemoryLayout[]::new))
                    .appendArgumentLayouts(ValueLayout.JAVA_LONG);
            arguments.add(value);
            Object error = Linker.nativeLinker()
                    .downcallHandle(nic.findOrThrow(device == null ? "simnic_set" : "simnic_set_property"), signature)
                    .invokeWithArguments(arguments);
            if (!error.equals(0)) {
                throw new IllegalArgumentException(name + " was refused with " + error);
            }
        } catch (Throwable e) {
            throw new IOException("cannot control the simulated NIC", e);
        }
    }
}
