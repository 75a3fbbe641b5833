package dev.nettyrdma.examples.bench;

import dev.nettyrdma.Lane;
import dev.nettyrdma.examples.echo.EchoHandler;
import dev.nettyrdma.examples.echo.PingHandler;
import dev.nettyrdma.examples.echo.RoundTripTimer;
import dev.nettyrdma.examples.echo.RoundTrips;
import dev.nettyrdma.examples.net.Transport;
import dev.nettyrdma.examples.worker.Worker;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;

/** Round trips on the simulated NIC, where both ends share a process. What we take beyond C is our software's cost. */
final class SimulatedNic {
    private SimulatedNic() {}

    /** The transport, with each end on an event loop of its own. */
    static final class Ours implements Contender {
        private final Lane lane;
        private final Worker worker;

        Ours(Lane lane, List<String> jvmFlags) throws IOException {
            this.lane = lane;
            worker = new Worker(jvmFlags, Map.of("LD_LIBRARY_PATH", directory().toString()));
        }

        @Override
        public Map<Metric, Double> roundTrips(Duration duration) throws IOException {
            List<Lane> lanes = List.of(lane);
            RoundTrips trips = worker.call(side -> {
                SocketAddress echo = side.open(Transport.RDMA, lanes, 1)
                        .listen(new InetSocketAddress("127.0.0.1", 0), pipeline -> pipeline.addLast(new EchoHandler()))
                        .localAddress();
                RoundTripTimer timer = new RoundTripTimer(Contender.leadIn(duration), duration);
                return PingHandler.run(side.open(Transport.RDMA, lanes, 1), echo, PING_BYTES, timer);
            });
            worker.reset();
            Contender.requireLane(lane, trips.lane());
            return Map.of(Metric.P50, trips.micros(50));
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
