package dev.nettyrdma.examples.bench;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import dev.nettyrdma.examples.Outcome;
import java.nio.file.Path;
import java.time.Duration;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.xml.parsers.DocumentBuilderFactory;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Checks the harness and its arithmetic, never a speed. */
class BenchTest {
    private static final Rig.Plan PLAN =
            new Rig.Plan(EnumSet.allOf(Peer.class), 1, Duration.ZERO, List.of(64), List.of(5), List.of(3), List.of());

    @Test
    void aPlotHasALineForAnyPeer() {
        Plot plot = new Plot("title", "machine", List.of("p50"));
        PLAN.peers().forEach(peer -> plot.add(peer, List.of(1.0)));

        assertThat(plot.toSvg().lines().filter(line -> line.startsWith("<polyline")))
                .hasSameSizeAs(PLAN.peers());
    }

    @Test
    void medianAndSpread() {
        Results results = new Results();
        for (double value : List.of(12.0, 8.0, 10.0)) {
            results.add(Peer.RDMA, Map.of(Metric.P50, value));
        }
        assertThat(results.median(Metric.P50, Peer.RDMA)).isEqualTo(10);
        assertThat(results.spread(Metric.P50, Peer.RDMA)).isEqualTo(0.2);
        results.add(Peer.RDMA, Map.of(Metric.P50, 100.0));
        assertThat(results.median(Metric.P50, Peer.RDMA)).isEqualTo(11);
    }

    @Test
    void timesAreHeldAgainstTheFasterPeer() {
        Results results = new Results();
        results.add(Peer.RDMA, Map.of(Metric.P50, 1.0, Metric.P99, 2.0));
        results.add(Peer.EPOLL, Map.of(Metric.P50, 40.0, Metric.P99, 50.0));
        results.add(Peer.IO_URING, Map.of(Metric.P50, 24.0, Metric.P99, 60.0));
        results.add(Peer.RDMA_PLAIN, Map.of(Metric.P50, 40.0));
        assertThat(Target.of(Scenario.RTT, results, PLAN))
                .extracting(Target::value, Target::verdict)
                .containsExactly(tuple(24.0, "missed"), tuple(25.0, "met"), tuple(1.0, "met"));
    }

    @Test
    void ratesAreHeldAgainstTheFasterPeerAndAMissingPeerIsNoPass() {
        Metric stream = Metric.bandwidth(Scenario.STREAM_BYTES);
        Results results = new Results();
        results.add(Peer.RDMA, Map.of(stream, 9000.0));
        results.add(Peer.RDMA_TCP, Map.of(stream, 1000.0));
        results.add(Peer.EPOLL, Map.of(stream, 2000.0));
        results.add(Peer.IO_URING, Map.of(stream, 3000.0));
        assertThat(Target.of(Scenario.STREAM, results, PLAN))
                .extracting(Target::value, Target::verdict)
                .containsExactly(tuple(3.0, "met"), tuple(0.5, "missed"), tuple(Double.NaN, "not measured"));
    }

    @Test
    @Timeout(240)
    @Tag("full")
    void everyScenarioRunsAndIsReported(@TempDir Path out) throws Exception {
        Outcome outcome = Outcome.of(
                "bench",
                "--peers=rdma,rdma-auto,epoll",
                "--rounds=1",
                "--duration=50ms",
                "--sizes=64,1M",
                "--idle=5",
                "--connections=1,20",
                "--jvm-flag=-XX:TieredStopAtLevel=1",
                "--out=" + out);
        assertThat(outcome.exitCode()).as("%s", outcome).isZero();

        Set<String> measured = new HashSet<>();
        try (JsonParser json =
                new JsonFactory().createParser(out.resolve("results.json").toFile())) {
            for (String scenario = ""; json.nextValue() != null; ) {
                if ("scenario".equals(json.currentName())) {
                    scenario = json.getText();
                } else if ("peer".equals(json.currentName()) && json.getText().matches("rdma|rdma-auto")) {
                    measured.add(scenario);
                }
            }
        }
        Set<Scenario> onThisHost = EnumSet.complementOf(
                EnumSet.of(Scenario.SIM, Scenario.REGISTERED, Scenario.RAILS, Scenario.FAILOVER, Scenario.STOPPED));
        onThisHost.removeAll(BenchCommand.IN_GUEST);
        for (Scenario scenario : onThisHost) {
            assertThat(measured).contains(scenario.toString());
            assertThat(out.resolve("results.md")).content().contains("### " + scenario.title());
        }
        for (String plot : List.of("latency.svg", "bandwidth.svg")) {
            var svg = DocumentBuilderFactory.newInstance()
                    .newDocumentBuilder()
                    .parse(out.resolve(plot).toFile());
            assertThat(svg.getElementsByTagName("polyline").getLength()).isEqualTo(2);
        }
    }

    @Test
    @Timeout(240)
    @Tag("sim")
    @Tag("full")
    void theScenariosOfRailsRunAndAreReported(@TempDir Path out) {
        // The bench looks for the simulated NIC from the project's root.
        System.setProperty("examples.simnic", System.getenv("LD_LIBRARY_PATH"));
        try {
            Outcome outcome = Outcome.of(
                    "bench",
                    "--only=rails,failover,stopped",
                    "--peers=sim-rc",
                    "--rounds=1",
                    "--duration=200ms",
                    "--jvm-flag=-XX:TieredStopAtLevel=1",
                    "--out=" + out);
            assertThat(outcome.exitCode()).as("%s", outcome).isZero();
        } finally {
            System.clearProperty("examples.simnic");
        }
        assertThat(out.resolve("results.md"))
                .content()
                .contains(
                        RailTrials.WITH_RAILS.name(),
                        RailTrials.STREAM_WITH_RAILS.name(),
                        RailTrials.GAP_WITH_SOCKET.name(),
                        RailTrials.BESIDE_STOPPED.name());
    }
}
