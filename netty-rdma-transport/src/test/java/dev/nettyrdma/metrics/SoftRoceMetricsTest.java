package dev.nettyrdma.metrics;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Rdma;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Rig;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("guest")
class SoftRoceMetricsTest {
    @Test
    void thePortsCountThePacketsOfKnownTraffic() throws Exception {
        assertThat(Await.IN_GUEST).as("runs only in the Soft-RoCE guest").isTrue();
        int bytes = 1 << 20;
        try (Rig rig = new Rig("lanes=rc")) {
            Checker checker = new Checker(Readings.TRAFFIC);
            Rig.Pair pair = rig.pair(new Echo(), checker);
            try (Readings readings = new Readings()) {
                Readings.send(pair.client(), checker, 1, bytes);
                readings.await(bytes, "payload", "device", "rxe1", "direction", "received");
                // No packet carries more than 4096 bytes. The kernel refreshes its copy every 10 ms.
                Await.until(
                        "both ports have counted",
                        () -> readings.of("port.packets", "device", "rxe0", "port", "1", "direction", "sent")
                                        >= bytes / 4096.0
                                && readings.of("port.packets", "device", "rxe1", "direction", "received")
                                        >= bytes / 4096.0);
                assertThat(readings.of("port.events", "kind", "error")).isZero();
                assertThat(readings.of("port.events", "kind", "retransmit")).isNotNegative();
                assertThat(readings.of("port.events", "kind", "rnr")).isNotNegative();
            }
        }
        assertThat(Rdma.report().toString())
                .contains("rc     yes: rxe", "192.0.2.2")
                .doesNotContain("doorbell");
    }
}
