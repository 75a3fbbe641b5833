package dev.nettyrdma.direct;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.SimNicExtension;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.TestInfo;
import org.junit.jupiter.api.extension.ExtendWith;

@Tag("sim")
@ExtendWith(SimNicExtension.class)
abstract class SimulatedContracts extends Contracts {
    SimulatedContracts(Fabric fabric) {
        super(fabric);
    }

    @BeforeEach
    void setUpTheDevice(TestInfo test) {
        if (on.lane() == Lane.SRD) {
            SimNic.device("efa_0").set(Property.RDMA_READ, on.canRead()).set(Property.RDMA_WRITE, on.canWrite());
            SimNic.device("efa_1").remove();
            if (!test.getTags().contains(Ends.IN_ORDER)) {
                SimNic.reorder(1, 16, 16);
            }
        }
    }

    @AfterEach
    void theAdapterHoldsNothing() {
        assertThat(SimNic.liveObjects()).isEmpty();
    }

    @Nested
    class Adapter extends AdapterContract {
        Adapter() {
            super(on);
        }
    }
}
