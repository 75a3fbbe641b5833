package dev.nettyrdma.internal.lane.srd;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.Scale;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNic.Count;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.SimNicExtension;
import dev.nettyrdma.testing.StreamContract;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The stream contract on a simulated EFA that reorders deliveries and completions heavily. */
@Tag("sim")
@ExtendWith(SimNicExtension.class)
class SrdStreamTest extends StreamContract {
    @Override
    protected Lane lane() {
        return Lane.SRD;
    }

    boolean hasCompletionEvents() {
        return true;
    }

    @BeforeEach
    void reorder() {
        SimNic.device("efa_0").set(Property.CQ_EVENTS, hasCompletionEvents());
        SimNic.device("efa_1").remove();
        SimNic.reorder(1, 64, 64);
    }

    @AfterEach
    void wasReorderedAndLeftNothing() {
        assertThat(SimNic.count(Count.REORDERED_DELIVERIES)).isPositive();
        assertThat(SimNic.count(Count.REORDERED_COMPLETIONS)).isPositive();
        assertThat(SimNic.count(Count.CQ_EVENTS) > 0).isEqualTo(hasCompletionEvents());
        assertThat(SimNic.liveObjects()).isEmpty();
    }

    @ParameterizedTest(name = "seed {0}")
    @MethodSource("seeds")
    void arrivesIntactHoweverItIsReordered(int seed) throws Exception {
        Random random = new Random(seed);
        SimNic.reorder(seed, 8 + random.nextInt(250), 8 + random.nextInt(250));
        exchange(seed, 3L * MIB, MIB, seed % 4 == 0);
    }

    static IntStream seeds() {
        return IntStream.range(100, Scale.of(104, 140));
    }
}
