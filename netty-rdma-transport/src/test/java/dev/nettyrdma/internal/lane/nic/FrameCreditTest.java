package dev.nettyrdma.internal.lane.nic;

import java.util.ArrayList;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.api.extension.ExtendWith;
import dev.nettyrdma.testing.LinkRig;
import java.util.List;
import dev.nettyrdma.internal.loop.Loop;
import org.junit.jupiter.params.ParameterizedTest;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNicExtension;
import org.junit.jupiter.api.Tag;
import dev.nettyrdma.testing.Vendor;
import static org.assertj.core.api.Assertions.assertThat;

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

    private static long flood(Vendor vendor, boolean credit) throws Exception {
        SimNic.removeAllDevices();
        vendor.add("nic0");
        try (LinkRig rig = new LinkRig(RdmaRuntime.get().nicLane(vendor.lane()))) {
            rig.frameCredit = credit;
            Loop server = rig.newLoop();
            List<LinkRig.Pair> pairs = new ArrayList<>();
            for (int i = 0; i < 8; i++) {
                pairs.add(rig.connect(rig.newLoop(), server));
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
