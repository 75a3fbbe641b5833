package dev.nettyrdma.internal.lane.rc;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNic.Count;
import dev.nettyrdma.testing.SimNicDevice;
import dev.nettyrdma.testing.SimNicDevice.GidType;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.SimNicExtension;
import io.netty.channel.ChannelOption;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Faults of a simulated mlx5 under real channels. No byte may be lost, and nothing may be left. */
@Tag("sim")
@ExtendWith(SimNicExtension.class)
class SimulatedRcFaultTest {
    private static final int MIB = 1 << 20;

    private final SimNicDevice first = SimNic.device("mlx5_0");
    private final SimNicDevice second = SimNic.device("mlx5_1");

    @AfterEach
    void theAdapterHoldsNothing() {
        assertThat(SimNic.liveObjects()).isEmpty();
    }

    @Test
    void aDyingDeviceGivesWayToTheOther() throws Exception {
        try (FaultRig rig = new FaultRig("auto", "auto", "lanes=rc")) {
            EchoStream stream = rig.stream(1);
            stream.awaitFlow(Lane.RC, MIB);
            assertThat(stream.client.laneDetails()).containsEntry("device", "mlx5_0");
            first.fail();
            stream.awaitSwitch(1);
            stream.awaitFlow(Lane.RC, MIB);
            assertThat(stream.client.laneDetails()).containsEntry("device", "mlx5_1");
            Await.until("the dead device is closed", () -> SimNic.count(Count.LIVE_CONTEXTS) == 1);
            stream.finish();
        }
    }

    @Test
    void theOnlyDeviceDiesAndComesBack() throws Exception {
        try (FaultRig rig = new FaultRig("mlx5_0", "mlx5_1")) {
            EchoStream stream = rig.stream(2);
            stream.awaitFlow(Lane.RC, MIB);
            first.fail();
            assertThat(stream.awaitSwitch(1).reason()).contains("mlx5_0");
            stream.awaitFlow(Lane.TCP, MIB);
            first.revive();
            stream.awaitFlow(Lane.RC, MIB);
            stream.finish();
            assertThat(stream.lanes()).containsExactly(Lane.TCP, Lane.RC);
        }
    }

    @Test
    void withNoLaneLeftTheErrorNamesDeviceStatusAndRemedy() throws Exception {
        try (FaultRig rig = new FaultRig("mlx5_0", "mlx5_1", "lanes=rc")) {
            SimNic.giveUpAfter(Duration.ofMillis(20));
            EchoStream stream = rig.stream(3);
            stream.awaitFlow(Lane.RC, MIB);
            first.blackHole(true);
            assertThat(Await.failure(stream.checker.ended))
                    .isInstanceOf(IOException.class)
                    .hasMessageContainingAll("mlx5_", "IBV_WC_RETRY_EXC_ERR", "UDP port 4791");
        }
    }

    /** With lost acknowledgements the peer has frames that the sender takes for lost, and sends again. */
    @ParameterizedTest
    @EnumSource(names = {"BLACK_HOLE", "LOSE_ACKS"})
    void aSilentFabricIsLeftAndRejoined(Property fault) throws Exception {
        try (FaultRig rig = new FaultRig("mlx5_0", "mlx5_1")) {
            SimNic.giveUpAfter(Duration.ofMillis(20));
            EchoStream stream = rig.stream(4);
            stream.awaitFlow(Lane.RC, MIB);
            first.set(fault, true);
            assertThat(stream.awaitSwitch(1).reason()).contains("RETRY_EXC_ERR");
            stream.checker.awaitBytes(stream.checker.bytes() + MIB);
            first.set(fault, false);
            Await.until("it works on RC again", () -> flowsOnRc(stream));
            stream.finish();
        }
    }

    @Test
    void aFailedCompletionQueueOrQueuePairIsReplaced() throws Exception {
        try (FaultRig rig = new FaultRig("mlx5_0", "mlx5_1", "lanes=rc")) {
            EchoStream stream = rig.stream(5);
            List<Runnable> faults =
                    List.of(first::failCqs, () -> second.qps().getLast().fail(), second::failCqs);
            for (int i = 0; i < faults.size(); i++) {
                stream.awaitFlow(Lane.RC, MIB);
                faults.get(i).run();
                stream.awaitSwitch(i + 1);
            }
            stream.awaitFlow(Lane.RC, MIB);
            stream.finish();
        }
    }

    @Test
    @Tag("full")
    void everyVerbsCallOfTheSetUpMayFail() throws Exception {
        Set<String> failed = new HashSet<>();
        // Set-up ends with the posts of the probes, so go on until those have failed too.
        for (int nth = 1, postFailures = 0; postFailures < 3; nth++) {
            try (FaultRig rig = new FaultRig("mlx5_0", "mlx5_1")) {
                long before = SimNic.count(Count.INJECTED_FAILURES);
                SimNic.failAnyCall(nth, SimNic.EIO);
                EchoStream stream = rig.stream(nth);
                Await.until("the call has failed", () -> SimNic.count(Count.INJECTED_FAILURES) > before);
                Await.until("it works on RC", () -> flowsOnRc(stream));
                stream.finish();
            }
            assertThat(SimNic.liveObjects()).as(SimNic.lastFailedVerb()).isEmpty();
            failed.add(SimNic.lastFailedVerb());
            postFailures += SimNic.lastFailedVerb().equals("ibv_post_send") ? 1 : 0;
        }
        assertThat(failed)
                .contains("ibv_get_device_list", "ibv_open_device", "ibv_alloc_pd", "ibv_reg_mr", "ibv_create_cq")
                .contains("ibv_create_srq", "ibv_post_srq_recv", "ibv_create_qp", "ibv_modify_qp");
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2, 4})
    void aChainedPostFailsPartWay(int request) throws Exception {
        try (FaultRig rig = new FaultRig("mlx5_0", "mlx5_1")) {
            EchoStream stream = rig.stream(6);
            stream.awaitFlow(Lane.RC, MIB);
            SimNic.failChain("ibv_post_send", request, SimNic.ENOMEM);
            LaneSwitchEvent event = stream.awaitSwitch(1);
            assertThat(event.from()).isEqualTo(Lane.RC);
            assertThat(event.reason()).contains("ibv_post_send");
            stream.awaitFlow(Lane.RC, MIB);
            stream.finish();
        }
    }

    @Test
    void completionsAfterCloseHarmNoOtherConnection() throws Exception {
        SimNic.reuseQpns();
        try (FaultRig rig = new FaultRig("mlx5_0", "mlx5_1", "lanes=rc")) {
            EchoStream bystander = rig.stream(7);
            for (int i = 0; i < 5; i++) {
                EchoStream doomed = rig.stream(8 + i);
                doomed.awaitFlow(Lane.RC, MIB);
                SimNic.holdCompletions();
                doomed.client.config().setOption(ChannelOption.SO_LINGER, 0);
                Await.result(doomed.client.close());
                Await.result(doomed.server.closeFuture());
                SimNic.releaseCompletions();
                bystander.awaitFlow(Lane.RC, MIB);
            }
            Await.until("only the bystander's queue pairs are left", () -> SimNic.count(Count.LIVE_QPS) == 2);
            bystander.finish();
            assertThat(bystander.lanes()).isEmpty();
        }
    }

    @Test
    void aTinySendQueueUnderATwoWayFlood() throws Exception {
        first.set(Property.MAX_QP_WR, 4).set(Property.MAX_CQE, 16);
        second.set(Property.MAX_QP_WR, 4).set(Property.MAX_CQE, 16);
        try (FaultRig rig = new FaultRig("mlx5_0", "mlx5_1", "lanes=rc", "fragmentSize=4k", "sendPoolSize=32k")) {
            List<EchoStream> streams = new ArrayList<>();
            for (int i = 0; i < 8; i++) {
                streams.add(rig.stream(20 + i));
            }
            for (EchoStream stream : streams) {
                stream.awaitFlow(Lane.RC, MIB);
            }
            for (EchoStream stream : streams) {
                stream.finish();
                assertThat(stream.lanes()).isEmpty();
            }
            assertThat(SimNic.count(Count.QUEUE_FULL)).isZero();
        }
    }

    @Test
    void aGidTableWithHolesAndMixedTypes() throws Exception {
        first.removeGid(0).removeGid(2).removeGid(3).gid(6, GidType.ROCE_V1, "127.0.0.1");
        first.gid(9, GidType.ROCE_V2, "2001:db8::1").gid(13, GidType.ROCE_V2, "127.0.0.1");
        try (FaultRig rig = new FaultRig("auto", "auto", "lanes=rc")) {
            EchoStream stream = rig.stream(30);
            stream.awaitFlow(Lane.RC, MIB);
            assertThat(first.qps()).hasSize(2).allMatch(qp -> qp.sgidIndex() == 13);
            stream.finish();
        }
    }

    @Test
    void aDeviceThatCannotBeOpenedBesideOneThatCan() throws Exception {
        first.set(Property.OPEN_ERRNO, SimNic.EACCES);
        try (FaultRig rig = new FaultRig("auto", "auto", "lanes=rc")) {
            EchoStream stream = rig.stream(31);
            stream.awaitFlow(Lane.RC, MIB);
            assertThat(second.qps()).hasSize(2);
            stream.finish();
        }
    }

    /** Whether a stretch of the stream came back with no switch in between, on RC. */
    private static boolean flowsOnRc(EchoStream stream) throws Exception {
        int switches = stream.checker.switches.size();
        stream.checker.awaitBytes(stream.checker.bytes() + MIB / 2);
        return stream.client.lane() == Lane.RC && stream.checker.switches.size() == switches;
    }
}
