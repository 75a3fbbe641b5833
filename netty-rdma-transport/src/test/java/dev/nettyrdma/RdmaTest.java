package dev.nettyrdma;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.metrics.RdmaMetrics;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Peer;
import dev.nettyrdma.testing.Rig;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.util.List;
import java.util.Map;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(120)
class RdmaTest {
    @Test
    void lanesWithoutAnAdapterWorkHere() {
        assertThat(List.of(Lane.SHM, Lane.TCP, Lane.PLAIN)).allMatch(Rdma::isAvailable);
        assertThat(Rdma.doorbellType("no_such_device")).isEqualTo(Rdma.DoorbellType.UNKNOWN);
    }

    @Test
    void theReportGivesReasonsAndSources() {
        RdmaReport report =
                Rdma.report(new RdmaIoHandlerConfig().set("lanes", "rc,tcp").set("device", "no_such_device"));
        assertThat(report.toString())
                .startsWith("At best, a connection uses tcp within this host, and tcp to another host.")
                .contains("shm    would work, but netty.rdma.lanes leaves it out")
                .containsPattern("rc +no: \\S")
                .containsPattern("lanes +rc,tcp +code")
                .containsPattern("window +2MiB +default")
                .doesNotContain("null");
        assertThat((List<?>) report.asMap().get("settings")).hasSameSizeAs(RdmaRuntime.SETTINGS);
        assertThatThrownBy(() -> ((Map<?, ?>) report.asMap().get("memory")).clear())
                .isInstanceOf(UnsupportedOperationException.class);
    }

    @Test
    void aBadSettingIsReportedNotThrown() {
        System.setProperty("netty.rdma.pinnedMemory", "lots\n");
        try {
            assertThat(Rdma.unavailabilityCause(Lane.SHM)).hasMessageContaining("netty.rdma.pinnedMemory: bad value");
            assertThat(Rdma.report().asMap()).containsEntry("available", false);
            assertThat(Rdma.report().toString())
                    .startsWith("The transport will not start: netty.rdma.pinnedMemory")
                    .containsPattern("pinnedMemory +\\(refused\\) +system property");
        } finally {
            System.clearProperty("netty.rdma.pinnedMemory");
        }
    }

    @Test
    void nothingThrowsWhereTheTransportCannotWork() throws Exception {
        assertThat(run(Elsewhere.class).lines())
                .contains(
                        "false UNKNOWN 0",
                        "The transport cannot work here: netty-rdma needs Linux on x86-64 or arm64, not Linux on s390x");
    }

    @Test
    void aFallbackIsLoggedOncePerCause() throws Exception {
        List<String> logged = run(FallingBack.class)
                .lines()
                .filter(line -> line.startsWith("Not using"))
                .toList();
        assertThat(logged)
                .satisfiesExactly(
                        line -> assertThat(line)
                                .startsWith("Not using lane rc: on the server, ")
                                .doesNotContain("lanes is"),
                        line -> assertThat(line).startsWith("Not using lane srd: on the server, "),
                        line -> assertThat(line)
                                .startsWith("Not using lane rc: on the server, netty.rdma.lanes is tcp"));
    }

    private static String run(Class<?> main) throws Exception {
        ProcessBuilder builder = Peer.java(main, List.of()).redirectErrorStream(true);
        builder.command().add(1, "-Djava.util.logging.SimpleFormatter.format=%5$s%n");
        Process process = builder.start();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        assertThat(process.waitFor()).as(output).isZero();
        return output;
    }

    static final class Elsewhere {
        private Elsewhere() {}

        public static void main(String[] args) {
            System.setProperty("os.arch", "s390x");
            SimpleMeterRegistry registry = new SimpleMeterRegistry();
            new RdmaMetrics().bindTo(registry);
            System.out.println(Rdma.isAvailable(Lane.TCP) + " " + Rdma.doorbellType("mlx5_0") + " "
                    + registry.getMeters().size());
            System.out.println(Rdma.report(new RdmaIoHandlerConfig()));
        }
    }

    /** A process of its own, because a process logs each cause once, and other tests fall back too. */
    static final class FallingBack {
        private static final Logger OURS = Logger.getLogger("dev.nettyrdma");

        private FallingBack() {}

        public static void main(String[] args) throws Exception {
            OURS.setLevel(Level.ALL);
            Logger.getLogger("").getHandlers()[0].setLevel(Level.ALL);
            connect(new Rig("lanes=rc,srd,tcp", "device=no_such_device"));
            connect(new Rig(List.of("lanes=tcp"), List.of("lanes=rc,tcp")));
        }

        private static void connect(Rig rig) throws Exception {
            try (rig) {
                for (int i = 0; i < 5; i++) {
                    RdmaSocketChannel client = rig.pair(new Echo(), new Echo()).client();
                    assertThat(client.lane()).isEqualTo(Lane.TCP);
                    assertThat(client.laneRefusals()).containsKey(Lane.RC);
                }
            }
        }
    }
}
