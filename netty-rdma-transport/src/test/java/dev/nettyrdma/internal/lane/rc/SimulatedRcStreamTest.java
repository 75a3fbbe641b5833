package dev.nettyrdma.internal.lane.rc;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNicExtension;
import dev.nettyrdma.testing.StreamContract;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;

@Tag("sim")
@ExtendWith(SimNicExtension.class)
class SimulatedRcStreamTest extends StreamContract {
    @Override
    protected Lane lane() {
        return Lane.RC;
    }

    @AfterEach
    void theAdapterCarriedItAndHoldsNothing() {
        assertThat(SimNic.count(SimNic.Count.BYTES_DELIVERED)).isGreaterThan(MIB);
        assertThat(SimNic.liveObjects()).isEmpty();
    }
}
