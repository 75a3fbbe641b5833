package dev.nettyrdma.examples.bench;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.examples.echo.PingHandler;
import dev.nettyrdma.examples.echo.RoundTripTimer;
import dev.nettyrdma.examples.echo.RoundTrips;
import dev.nettyrdma.examples.net.Meters;
import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.net.Progress;
import dev.nettyrdma.examples.net.Transport;
import dev.nettyrdma.examples.worker.Side;
import dev.nettyrdma.examples.worker.Worker;
import java.io.IOException;
import java.io.Serializable;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;

/** Trials on the simulated NIC, where both ends share a process. What we take beyond C is our software's cost. */
final class SimulatedNic {
    private static final SocketAddress ANY_PORT = new InetSocketAddress("127.0.0.1", 0);
    private static final int POOL_FILLING_BYTES = 8 << 20;

    private SimulatedNic() {}

    /** The transport, with each end on an event loop of its own. */
    static final class Ours implements Contender {
        private final Lane lane;
        private final Worker worker;

        Ours(Lane lane, List<String> jvmFlags) throws IOException {
            this.lane = lane;
            worker = new Worker(jvmFlags, Map.of("LD_LIBRARY_PATH", directory().toString()));
        }

        Lane lane() {
            return lane;
        }

        @Override
        public Map<Metric, Double> roundTrips(Duration duration) throws IOException {
            Lane wanted = lane;
            RoundTrips trips = worker.callAndReset(side -> {
                SocketAddress echo = Load.listen(open(side, wanted), ANY_PORT, false);
                RoundTripTimer timer = RoundTripTimer.withLeadIn(duration);
                return PingHandler.run(open(side, wanted), echo, PING_BYTES, timer);
            });
            Contender.requireLane(lane, trips.lane());
            return Map.of(Metric.P50, trips.micros(50));
        }

        @Override
        public double garbagePerMessage(Load load, Duration window) throws IOException {
            Lane wanted = lane;
            double bytes = worker.callAndReset(side -> {
                Node server = open(side, wanted);
                Node client = open(side, wanted);
                Duration margin = window.dividedBy(4);
                SocketAddress address = Load.listen(server, ANY_PORT, load.stream());
                Progress<?> run =
                        load.start(client, address, window.plus(margin).multipliedBy(2));
                double total = 0;
                for (Node node : List.of(client, server)) {
                    LoopUsage usage = LoopUsage.measure(node, run::messages, margin.dividedBy(2), window);
                    total += usage.allocatedBytesPerSecond() / usage.messagesPerSecond();
                }
                Contender.requireLane(wanted, Load.awaitLane(run));
                return total;
            });
            return bytes;
        }

        /** Returns the memory that both ends have registered, and the queue pairs, at each number of busy connections. */
        Map<Metric, Double> registered(List<Integer> counts, Duration duration) throws IOException {
            Lane wanted = lane;
            List<Usage> usages = worker.callAndReset(side -> {
                Meters meters = side.own(new Meters());
                SocketAddress echo = Load.listen(open(side, wanted), ANY_PORT, false);
                Node client = open(side, wanted);
                // Traffic grows the pools to their bounds, whatever the number of connections.
                Load.pings(POOL_FILLING_BYTES, Duration.ZERO)
                        .start(client, echo, duration)
                        .await();
                BusyConnections busy = side.own(new BusyConnections(client, echo));
                List<Usage> readings = new ArrayList<>();
                for (int count : counts) {
                    busy.open(count);
                    busy.run(BusyConnections.SIZES.getLast(), Duration.ZERO, duration);
                    for (String taken : busy.lanes()) {
                        Contender.requireLane(wanted, taken);
                    }
                    long queuePairs = busy.channels().stream()
                            .map(channel ->
                                    ((RdmaSocketChannel) channel).laneDetails().get("queuePair"))
                            .distinct()
                            .count();
                    readings.add(new Usage(meters.read("pinned.used") / (1 << 20), queuePairs));
                }
                return readings;
            });
            Map<Metric, Double> values = new LinkedHashMap<>();
            for (int i = 0; i < counts.size(); i++) {
                values.put(Metric.registeredWith(counts.get(i)), usages.get(i).mebibytes());
                values.put(Metric.queuePairsWith(counts.get(i)), (double)
                        usages.get(i).queuePairs());
            }
            return values;
        }

        private record Usage(double mebibytes, long queuePairs) implements Serializable {}

        private static Node open(Side side, Lane lane) throws IOException {
            return side.open(Transport.RDMA, List.of(lane), 1);
        }

        @Override
        public List<Worker> workers() {
            return List.of(worker);
        }
    }

    /** The ping-pong in C that comes with the NIC. */
    static final class PingPong implements Contender {
        private static final Pattern MEDIAN_NS = Pattern.compile("(?m)^(\\d+)$");

        private final String mode;
        private final Tool tool;

        PingPong(Lane lane) throws IOException {
            mode = lane.name().toLowerCase(Locale.ROOT);
            tool = new Tool(directory().resolve("pingpong"), Map.of());
        }

        @Override
        public Map<Metric, Double> roundTrips(Duration duration) throws IOException, InterruptedException {
            return Map.of(Metric.P50, tool.run(mode + " " + Tool.countFor(duration, 5e5), duration, MEDIAN_NS) / 1e3);
        }
    }

    private static Path directory() throws IOException {
        Path directory = Path.of(System.getProperty("examples.simnic", "native/simnic/target"));
        if (!Files.isExecutable(directory.resolve("pingpong"))) {
            throw new IOException("the simulated NIC is not built (./run test sim builds it)");
        }
        return directory.toAbsolutePath();
    }
}
