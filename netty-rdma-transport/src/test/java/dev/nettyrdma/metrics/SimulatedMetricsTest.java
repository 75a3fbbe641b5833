package dev.nettyrdma.metrics;

import static dev.nettyrdma.metrics.Readings.TRAFFIC;
import static dev.nettyrdma.metrics.Readings.send;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.RdmaArena;
import dev.nettyrdma.RdmaByteBufAllocator;
import dev.nettyrdma.RegionAccess;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNicExtension;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("sim")
@ExtendWith(SimNicExtension.class)
class SimulatedMetricsTest {
    @AutoClose
    final Readings readings = new Readings();

    private final Checker checker = new Checker(TRAFFIC);

    @ParameterizedTest
    @CsvSource({"rc, mlx5_0", "srd, efa_0"})
    void countsKnownTraffic(String lane, String device) throws Exception {
        try (Rig rig = new Rig("lanes=" + lane, "device=" + device)) {
            send(rig.pair(new Echo(), checker).client(), checker, 100, 10_000);
            readings.await(2, "connections", "lane", lane, "device", device);
            readings.await(2, "wireup", "lane", lane);
            readings.await(100, "messages", "lane", lane, "direction", "sent");
            readings.await(1e6, "copied", "device", device, "direction", "sent");
            readings.await(1e6, "payload", "device", device, "direction", "received");
            assertThat(readings.of("pinned.used")).isPositive();
        }
        assertThat(readings.of("polls", "device", device)).isBetween(1.0, readings.of("completions", "device", device));
        assertThat(readings.of("completion.errors")).isZero();
        assertThat(readings.of("pinned.used")).isZero();
    }

    @ParameterizedTest
    @ValueSource(strings = {"rc", "srd"})
    void aFullSendQueueStallsAndWaits(String lane) throws Exception {
        try (Rig rig = new Rig("lanes=" + lane, "sendQueueDepth=4", "srd.sendQueueDepth=8")) {
            Rig.Pair pair = rig.pair(new Echo(), checker);
            SimNic.holdSends();
            pair.client().writeAndFlush(TRAFFIC.buffer(pair.client().alloc(), 0, 1 << 20));
            readings.await(1, "pending.depth", "lane", lane);
            assertThat(readings.of("stalls", "lane", lane, "cause", "send_slots"))
                    .isPositive();
            SimNic.releaseSends();
            checker.awaitBytes(1 << 20);
        }
        assertThat(readings.of("pending.depth")).isZero();
        assertThat(readings.of("pending.wait", "lane", lane)).isPositive();
        assertThat(readings.totalNanos("pending.wait", "lane", lane)).isPositive();
    }

    @Test
    void anEmptyPoolStalls() throws Exception {
        try (Rig rig = new Rig("lanes=rc", "sendPoolSize=32k")) {
            send(rig.pair(new Echo(), checker).client(), checker, 1, 1 << 20);
            assertThat(readings.of("stalls", "lane", "rc", "cause", "buffers")).isPositive();
        }
    }

    @Test
    void countsZeroCopyAndTheRegistrationCache() throws Exception {
        // Each fragment looks in the cache, and these writes are one fragment even under a small memlock limit.
        try (Rig rig = new Rig("lanes=rc", "zeroCopyThreshold=4k");
                RdmaByteBufAllocator allocator = new RdmaByteBufAllocator()) {
            Rig.Pair pair = rig.pair(new Echo(), checker);
            for (int i = 0; i < 10; i++) {
                Await.result(pair.client().writeAndFlush(TRAFFIC.buffer(allocator, i * 4096L, 4096)));
            }
            readings.await(40960, "zero.copy", "lane", "rc", "direction", "sent");
            assertThat(readings.of("copied", "direction", "sent")).isZero();
            assertThat(readings.of("registration.cache.gets", "result", "miss")).isEqualTo(1);
            assertThat(readings.of("registration.cache.gets", "result", "hit")).isEqualTo(9);
            assertThat(readings.of("registrations", "outcome", "registered")).isEqualTo(1);
            assertThat(readings.of("allocator.slabs")).isPositive();
        }
    }

    @Test
    void countsRemoteReadsOnce() throws Exception {
        try (Rig rig = new Rig("lanes=rc");
                RdmaArena arena = new RdmaArena()) {
            Rig.Pair pair = rig.pair(new Echo(), new Echo());
            var region = pair.server().expose(arena.allocate(65536), RegionAccess.READ_WRITE);
            Await.result(pair.client().readRemote(region.token(), 0, arena.allocate(65536)));
            readings.await(65536, "one.sided", "lane", "rc", "path", "adapter");
            assertThat(readings.of("one.sided", "path", "emulated")).isZero();
            Await.result(region.revoke());
        }
    }

    @Test
    void countsSourcePortsAndInlineSends() throws Exception {
        try (Rig rig = new Rig("lanes=rc", "udpSportBase=0xC000")) {
            Rig.Pair pair = rig.pair(new Echo(), checker);
            readings.await(2, "udp.source.ports", "outcome", "assigned");
            for (int i = 0; i < 20; i++) {
                send(pair.client(), checker, 1, 64);
            }
            assertThat(readings.of("inline.sends")).isGreaterThanOrEqualTo(20);
        }
        // Below RoCEv2's range there is no flow label to fall back on.
        SimNic.failEveryCall("mlx5dv_modify_qp_udp_sport", SimNic.EOPNOTSUPP);
        try (Rig rig = new Rig("lanes=rc", "udpSportBase=1000")) {
            rig.pair(new Echo(), new Echo());
            readings.await(2, "udp.source.ports", "outcome", "failed");
        }
    }

    @Test
    void countsControlExchangesAndReordering() throws Exception {
        try (Rig rig = new Rig("lanes=srd")) {
            Rig.Pair pair = rig.pair(new Echo(), checker);
            readings.await(2, "control.exchange");
            assertThat(readings.totalNanos("control.exchange")).isPositive();
            SimNic.reorder(1, 16, 0);
            send(pair.client(), checker, 4, 1 << 20);
            assertThat(readings.of("reordered.packets")).isPositive();
        }
    }

    @Test
    void aDeadPathShowsAsAnErrorAFallbackAndAResend() throws Exception {
        List<String> settings = List.of("lanes=rc,tcp", "device=mlx5_0", "handshakeTimeout=2s");
        try (Rig rig = new Rig(settings, settings)) {
            Rig.Pair pair = rig.pair(new Echo(), checker);
            SimNic.giveUpAfter(Duration.ofMillis(5));
            SimNic.device("mlx5_0").blackHole(true);
            send(pair.client(), checker, 1, 1000);
            readings.await(2, "fallback.connections");
            readings.await(2, "fallbacks", "lane", "rc", "reason", "completion");
            readings.await(1000, "resent");
            assertThat(readings.of("completion.errors", "device", "mlx5_0", "status", "retry_exc_err"))
                    .isPositive();
            assertThat(readings.of("payload", "direction", "sent")).isEqualTo(1000);
        }
    }
}
