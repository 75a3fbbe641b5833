package dev.nettyrdma.direct;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaByteBufAllocator;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.SimNicExtension;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** The first EFA devices can only send. */
@Tag("sim")
@ExtendWith(SimNicExtension.class)
class SrdWithoutReadTest extends Ends {
    SrdWithoutReadTest() {
        super(new Fabric(Lane.SRD, false, false));
    }

    @Test
    void transfersGoByMessagesAndNothingIsPulled() throws Exception {
        SimNic.device("efa_0").set(Property.RDMA_READ, false).set(Property.RDMA_WRITE, false);
        SimNic.device("efa_1").remove();
        connect();

        new Transfers(this);
        send(next(own(new RdmaByteBufAllocator(2 * MIB)), MIB));
        send(next(own(RdmaByteBufAllocator.remotelyReadable(2 * MIB)), MIB));

        assertThat(count(Counter.EMULATED_BYTES)).isEqualTo(2 * Transfers.BYTES_EACH_WAY);
        assertThat(count(Counter.RDMA_BYTES)).isZero();
        assertThat(count(Counter.ZERO_COPY_BYTES_SENT)).isEqualTo(2 * MIB);
        assertStayedOnTheLane();
    }
}
