package dev.nettyrdma.direct;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Memlock;
import dev.nettyrdma.testing.RailCounts;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNic.Count;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.SimNicExtension;
import java.util.List;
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
        warmUp(pulled, 32L * MIB, 1);
        long registrations = SimNic.count(Count.REGISTRATIONS);

        assertHardlyCopiedAndNothingRegistered(GIB);

        assertThat(SimNic.count(Count.REGISTRATIONS)).isEqualTo(registrations);
    }

    /** Each adapter's pools grow with its share of the load, so no warm-up ends their growth. */
    @ParameterizedTest(name = "rendezvous={0}")
    @ValueSource(booleans = {false, true})
    void onTwoRailsItIsHardlyCopiedEither(boolean pulled) throws Exception {
        Memlock.assumeAmple();
        List<String> devices = fabric.lane() == Lane.RC ? List.of("mlx5_0", "mlx5_1") : List.of("efa_0", "efa_1");
        // An adapter that keeps up with the sender leaves the other almost nothing to carry.
        devices.forEach(device -> SimNic.device(device).set(Property.LINE_RATE, 200));
        warmUp(pulled, 32L * MIB, 2);
        RailCounts counts = new RailCounts();

        assertHardlyCopied(GIB);

        for (String device : devices) {
            assertThat(counts.of(fabric.lane(), device, Counter.RAIL_BYTES_RECEIVED))
                    .as(device)
                    .isGreaterThan(GIB / 20);
        }
    }
}
