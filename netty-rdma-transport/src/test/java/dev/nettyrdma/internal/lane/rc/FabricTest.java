package dev.nettyrdma.internal.lane.rc;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Rig.Pair;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNic.Count;
import dev.nettyrdma.testing.SimNicDevice.GidType;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.SimNicExtension;
import dev.nettyrdma.testing.SimNicQp;
import dev.nettyrdma.testing.Traffic;
import dev.nettyrdma.testing.Vendor;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Finding a path that works, on simulated fabrics that are not one flat network. */
@Tag("sim")
@ExtendWith(SimNicExtension.class)
class FabricTest {
    private static final int MIB = 1 << 20;

    private final Traffic traffic = new Traffic(16);

    @BeforeEach
    void removeTheUsualDevices() {
        SimNic.removeAllDevices();
        SimNic.giveUpAfter(Duration.ofMillis(20));
    }

    @ParameterizedTest
    @ValueSource(strings = {"server", "client"})
    void theEndsSettleOnThePairThatWorks(String limitedEnd) throws Exception {
        // The other end would rather use any of the first three, which are faster.
        for (int i = 0; i < 4; i++) {
            Vendor.MLX5.add("nic" + i).set(Property.FABRIC, i).set(Property.ACTIVE_SPEED, i < 3 ? 64 : 32);
        }
        List<String> any = List.of("lanes=rc,tcp");
        List<String> one = List.of("lanes=rc,tcp", "device=nic3");
        try (Rig rig = limitedEnd.equals("server") ? new Rig(one, any) : new Rig(any, one)) {
            Pair pair = echo(rig, Lane.RC);
            assertThat(List.of(pair.client(), pair.server()))
                    .allSatisfy(end -> assertThat(end.laneDetails()).containsEntry("device", "nic3"));
        }
    }

    @Test
    void aClientWhoseFirstPortHasNoRouteTriesItsOthers() throws Exception {
        Vendor.MLX5.add("nic0");
        Vendor.MLX5.add("nic1");
        // Each end first moves a queue pair to INIT. The client is the first to go on to RTR.
        SimNic.failCall("ibv_modify_qp", 3, SimNic.ETIMEDOUT);
        try (Rig rig = new Rig(List.of("lanes=rc", "device=nic0"), List.of("lanes=rc"))) {
            echo(rig, Lane.RC);
            assertThat(SimNic.count(Count.INJECTED_FAILURES)).isOne();
        }
    }

    @Test
    void loopsSpreadOverEqualCards() throws Exception {
        Vendor.MLX5.add("nic0");
        Vendor.MLX5.add("nic1");
        try (Rig rig = new Rig("lanes=rc")) {
            echo(rig, Lane.RC);
            assertThat(SimNic.qps()).extracting(SimNicQp::device).containsExactlyInAnyOrder("nic0", "nic1");
        }
    }

    @Test
    void aGidOfAnotherNamespaceIsSkipped() throws Exception {
        Vendor.MLX5
                .add("nic0")
                .gid(3, GidType.ROCE_V2, "127.0.0.1")
                .gid(5, GidType.ROCE_V2, "192.0.2.7")
                .set(Property.FOREIGN_GIDS, 1 << 3);
        try (Rig rig = new Rig("lanes=rc")) {
            assertThat(echo(rig, Lane.RC).client().laneDetails()).containsEntry("gidIndex", "5");
        }
    }

    @ParameterizedTest
    @CsvSource({"0x8012, RC", "18, RC", "auto, TCP", "0x13, TCP"})
    void bothEndsMustBeInOnePartition(String clientKey, Lane lane) throws Exception {
        SimNic.addDevice("ib0", SimNic.Kind.INFINIBAND).set(Property.SECOND_PKEY, 0x8012);
        try (Rig rig = new Rig(List.of("lanes=rc,tcp", "pkey=0x12"), List.of("lanes=rc,tcp", "pkey=" + clientKey))) {
            Pair pair = echo(rig, lane);
            if (clientKey.equals("0x13")) {
                assertThat(pair.client().laneRefusals().get(Lane.RC)).contains("netty.rdma.pkey", "0x8012");
            } else if (lane == Lane.TCP) {
                assertThat(pair.client().laneRefusals().get(Lane.RC)).contains("the same netty.rdma.pkey");
            }
        }
    }

    @Test
    void aPartitionKeyDoesNotConcernSrd() throws Exception {
        Vendor.EFA_NEW.add("nic0");
        try (Rig rig = new Rig("lanes=srd,tcp", "pkey=0x8001")) {
            echo(rig, Lane.SRD);
        }
    }

    @Test
    void aPathWithASmallMtuNeverGetsTheStreamAndIsRemembered() throws Exception {
        Vendor.MLX5.add("nic0").set(Property.WIRE_MTU, 1400);
        try (Rig rig = new Rig("lanes=rc,tcp", "retryBackoff=1h", "maxRetryBackoff=1h")) {
            assertThat(echo(rig, Lane.TCP).client().laneRefusals().get(Lane.RC)).contains("netty.rdma.mtu");

            long queuePairs = SimNic.calls("ibv_create_qp");
            assertThat(echo(rig, Lane.TCP).client().laneRefusals().get(Lane.RC)).contains("netty.rdma.mtu");
            assertThat(SimNic.calls("ibv_create_qp")).isEqualTo(queuePairs);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"1024", "1k", "1500"})
    void theMtuOfOneEndHoldsForBoth(String mtu) throws Exception {
        Vendor.MLX5.add("nic0").set(Property.WIRE_MTU, 1400);
        try (Rig rig = new Rig(List.of("lanes=rc"), List.of("lanes=rc", "mtu=" + mtu))) {
            assertThat(echo(rig, Lane.RC).server().laneDetails()).containsEntry("mtu", "1024");
        }
    }

    private Pair echo(Rig rig, Lane lane) throws Exception {
        Checker checker = new Checker(traffic);
        Pair pair = rig.pair(checker, new Echo());
        Await.result(traffic.write(pair.client(), MIB, MIB));
        checker.awaitBytes(MIB);
        assertThat(pair.client().lane()).as("%s", pair.client().laneRefusals()).isEqualTo(lane);
        assertThat(checker.switches).isEmpty();
        return pair;
    }
}
