package dev.nettyrdma.direct;

import static org.junit.jupiter.api.Assumptions.assumeFalse;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.verbs.Device;
import dev.nettyrdma.internal.verbs.EfaLimits;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Hardware;
import dev.nettyrdma.testing.Rig;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.TestInfo;

/** Two loops on this machine's own adapter. */
@Tag("hardware")
class HardwareDirectTest extends Contracts {
    private static Fabric found;

    HardwareDirectTest() {
        super(found);
    }

    @BeforeAll
    static void findTheAdapter() throws Exception {
        found = Hardware.lane() == Lane.RC ? new Fabric(Lane.RC, true, true) : efa();
    }

    @BeforeEach
    void skipWhatNeedsOrder(TestInfo test) {
        assumeFalse(on.lane() == Lane.SRD && test.getTags().contains(Ends.IN_ORDER), "an EFA may reorder packets");
    }

    /** Generations of EFA differ, so this asks the device that a connection takes. */
    private static Fabric efa() throws Exception {
        try (Rig rig = new Rig("lanes=srd");
                Device device = RdmaRuntime.get()
                        .devices()
                        .open(rig.pair(new Echo(), new Echo())
                                .client()
                                .laneDetails()
                                .get("device"))) {
            EfaLimits limits = EfaLimits.of(device);
            return new Fabric(Lane.SRD, limits.canRead(), limits.canWrite());
        }
    }
}
