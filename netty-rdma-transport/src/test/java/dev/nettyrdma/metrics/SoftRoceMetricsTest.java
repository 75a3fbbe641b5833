package dev.nettyrdma.metrics;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.Rdma;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Guest;
import dev.nettyrdma.testing.LinkRig;
import dev.nettyrdma.testing.Pause;
import dev.nettyrdma.testing.Rig;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("guest")
@Tag("full")
class SoftRoceMetricsTest {
    @Test
    void thePortsCountRetransmissionsAndReceiverNotReadyOnlyWithoutFrameCredit() throws Exception {
        Guest.run("tc qdisc add dev veth0 root netem");
        try (Rig rig = new Rig(
                List.of("lanes=rc", "device=rxe1", "window=1MiB", "receivePoolSize=512k"),
                List.of("lanes=rc", "device=rxe0"))) {
            Checker checker = new Checker(Readings.TRAFFIC);
            Rig.Pair pair = rig.pair(new Echo(), checker);
            try (Readings readings = new Readings()) {
                try (Pause _ = new Pause(pair.server().eventLoop())) {
                    // More frames than the loop has posted receives for.
                    pair.client()
                            .writeAndFlush(Readings.TRAFFIC.buffer(pair.client().alloc(), 0, 1 << 20));
                    Await.until("the sender waits", () -> readings.of("stalls", "cause", "frame_credit") > 0);
                }
                checker.awaitBytes(1 << 20);
                assertThat(readings.of("port.events", "kind", "rnr")).isZero();

                try (LinkRig links = new LinkRig(RdmaRuntime.get().nicLane(Lane.RC))) {
                    links.frameCredit = false;
                    links.loopSettings.parse(NicSettings.RECEIVE_POOL_SIZE, "256k");
                    LinkRig.Pair overrun = links.connect();
                    links.pause(overrun.server().loop());
                    overrun.client().send(1 << 20);
                    links.await(() -> readings.of("port.events", "kind", "rnr") > 0);
                }

                double before = readings.of("port.events", "kind", "retransmit");
                Guest.run("tc qdisc change dev veth0 root netem loss 5%");
                Readings.send(pair.client(), checker, 1, 1 << 20);
                Await.until("losses are counted", () -> readings.of("port.events", "kind", "retransmit") > before);
                Guest.run("tc qdisc change dev veth0 root netem loss 0%");
            }
        } finally {
            Guest.run("tc qdisc del dev veth0 root");
        }
    }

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
            }
        }
        assertThat(Rdma.report().toString())
                .contains("rc     yes: rxe", "192.0.2.2")
                .doesNotContain("doorbell");
    }
}
