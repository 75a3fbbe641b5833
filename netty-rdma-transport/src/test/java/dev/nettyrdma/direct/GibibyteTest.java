package dev.nettyrdma.direct;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.Memlock;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNic.Count;
import dev.nettyrdma.testing.SimNicExtension;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("sim")
@ExtendWith(SimNicExtension.class)
@ParameterizedClass
@EnumSource(names = {"RC", "SRD"})
@Tag("full")
class GibibyteTest extends BulkFromTheAllocator {
    private static final long GIB = 1L << 30;

    GibibyteTest(Lane lane) {
        super(new Fabric(lane, true, true));
    }

    @ParameterizedTest(name = "rendezvous={0}")
    @ValueSource(booleans = {false, true})
    void fromTheAllocatorIsHardlyCopiedAndRegistersNothingAfterWarmUp(boolean pulled) throws Exception {
        if (fabric.lane() == Lane.SRD && !pulled) {
            // Its receive pool is then too small to lend every packet.
            Memlock.assumeAmple();
        }
        warmUp(pulled, 32L * MIB);
        long registrations = SimNic.count(Count.REGISTRATIONS);

        assertHardlyCopiedAndNothingRegistered(GIB);

        assertThat(SimNic.count(Count.REGISTRATIONS)).isEqualTo(registrations);
    }
}
