package dev.nettyrdma.internal.lane.nic;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.testing.LinkRig;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNicExtension;
import dev.nettyrdma.testing.StreamOwner;
import dev.nettyrdma.testing.Vendor;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** No frame finds its receiver unready, on any vendor's simulated device. */
@Tag("sim")
@ExtendWith(SimNicExtension.class)
class FrameCreditTest {
    private static final int MIB = 1 << 20;

    @ParameterizedTest
    @EnumSource
    void eightLoopsFloodOneThatIsStoppedFromItsFirstFrameOn(Vendor vendor) throws Exception {
        assertThat(flood(vendor, true)).as("sends that found no receive").isZero();
    }

    @ParameterizedTest
    @EnumSource(names = {"MLX5", "EFA_NEW"})
    void peersOfTheFirstReleaseOverrunItAndLoseNothing(Vendor vendor) throws Exception {
        assertThat(flood(vendor, false)).as("sends that found no receive").isPositive();
    }

    /** Each new link shrinks the windows of those that are still being built. */
    @ParameterizedTest
    @EnumSource(names = {"MLX5", "EFA_NEW"})
    void noReportOvertakesTheBuildingOfItsLink(Vendor vendor) throws Exception {
        useOnly(vendor);
        try (LinkRig rig = new LinkRig(RdmaRuntime.get().nicLane(vendor.lane()))) {
            Loop client = rig.newLoop();
            StreamOwner server = rig.open(rig.newLoop(), LinkRig.SECOND, null);
            StreamOwner early = rig.open(client, LinkRig.FIRST, server.link.address());
            early.link.address();
            early.link.connect(server.link.address());
            rig.await(() -> early.connected);
            rig.idle();
            long posted = SimNic.count(SimNic.Count.SEND_WRS);
            rig.open(client, LinkRig.FIRST, server.link.address());
            rig.idle();
            assertThat(SimNic.count(SimNic.Count.SEND_WRS)).isEqualTo(posted);
        }
    }

    @Test
    void linksThatComeAndGoDoNotFloodAPausedPeerWithNewWindows() throws Exception {
        useOnly(Vendor.MLX5);
        try (LinkRig rig = new LinkRig(RdmaRuntime.get().nicLane(Lane.RC))) {
            LinkRig.Pair pair = rig.connect();
            rig.transfer(pair.server(), 1);
            rig.pause(pair.server().loop());
            for (int i = 0; i < 100; i++) {
                List<StreamOwner> others = List.of(
                        rig.open(pair.client().loop(), LinkRig.FIRST, null),
                        rig.open(pair.client().loop(), LinkRig.FIRST, null));
                others.forEach(StreamOwner::close);
                pair.client().send(1);
            }
            rig.idle();
            assertThat(SimNic.count(SimNic.Count.RNRS)).isZero();
            rig.resume(pair.server().loop());
            rig.awaitDelivery(pair.client());
        }
    }

    private static void useOnly(Vendor vendor) {
        SimNic.removeAllDevices();
        vendor.add("nic0");
    }

    private static long flood(Vendor vendor, boolean credit) throws Exception {
        useOnly(vendor);
        try (LinkRig rig = new LinkRig(RdmaRuntime.get().nicLane(vendor.lane()))) {
            rig.frameCredit = credit;
            Loop server = rig.newLoop();
            List<LinkRig.Pair> pairs = new ArrayList<>();
            for (int i = 0; i < 8; i++) {
                pairs.add(rig.connect(rig.newLoop(), server));
                // As the probe does.
                rig.transfer(pairs.getLast().client(), 1);
            }
            rig.idle();
            rig.pause(server);
            for (LinkRig.Pair pair : pairs) {
                pair.client().frameBytes = () -> 100;
                pair.client().send(50_000);
            }
            rig.idle();
            rig.resume(server);
            for (LinkRig.Pair pair : pairs) {
                rig.awaitDelivery(pair.client());
                pair.client().frameBytes = () -> MIB;
                pair.client().send(4 * MIB);
                pair.server().send(4 * MIB);
            }
            for (LinkRig.Pair pair : pairs) {
                rig.awaitDelivery(pair.client());
                rig.awaitDelivery(pair.server());
            }
            return SimNic.count(SimNic.Count.RNRS);
        }
    }
}
