package dev.nettyrdma.direct;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.SimNicExtension;
import dev.nettyrdma.testing.SimNicQp;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

/** With reordering and failing queue pairs. {@code -Dseeds=N} runs more seeds. */
@Tag("sim")
@ExtendWith(SimNicExtension.class)
@ParameterizedClass
@EnumSource(names = {"RC", "SRD"})
class AnyOrderTest extends AnyOrder {
    AnyOrderTest(Lane lane) {
        super(new Fabric(lane, true, true));
    }

    static IntStream seeds() {
        return IntStream.range(0, Integer.getInteger("seeds", 2));
    }

    @ParameterizedTest(name = "seed {0}")
    @MethodSource("seeds")
    void everythingArrivesAndIsFreedOnce(int seed) throws Exception {
        SimNic.device("efa_0").set(Property.RDMA_WRITE, true);
        SimNic.device("efa_1").remove();
        SimNic.reorder(seed, 16, 16);
        assertEverythingArrivesAndIsFreedOnce(seed);
    }

    @Override
    void breakTheLane(Random random) {
        SimNic.qps().stream().skip(random.nextInt(2)).findFirst().ifPresent(AnyOrderTest::failIfAlive);
    }

    private static void failIfAlive(SimNicQp qp) {
        try {
            qp.fail();
        } catch (IllegalArgumentException goneMeanwhile) {
            // A switch has destroyed it since the list was made.
        }
    }
}
