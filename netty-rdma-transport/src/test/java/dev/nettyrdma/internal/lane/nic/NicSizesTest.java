package dev.nettyrdma.internal.lane.nic;

import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.nettyrdma.internal.settings.Settings;
import org.junit.jupiter.api.Test;

class NicSizesTest {
    private static final int MANY = 1 << 20;

    private final Settings settings = new Settings();

    @Test
    void shrinksWithTheBudgetAsDocumented() {
        assertEquals(new NicSizes(32 << 10, 16, 128, 512, 16383), fit(1L << 40));
        assertEquals(new NicSizes(32 << 10, 16, 128, 256, 4095), fit(64 << 20));
        assertEquals(new NicSizes(8 << 10, 8, 128, 128, 511), fit(8 << 20));
        assertEquals(new NicSizes(8 << 10, 8, 8, 8, 511), fit(0));
    }

    @Test
    void staysWithinTheDevice() {
        assertEquals(new NicSizes(8896, 4, 471, 4, 32), NicSizes.fit(settings, 1L << 40, 8928, 4, 32));
        assertEquals(16, NicSizes.fit(settings, 1L << 40, MANY, MANY, 32).sendCompletions());
    }

    private NicSizes fit(long budgetBytes) {
        return NicSizes.fit(settings, budgetBytes, MANY, MANY, MANY);
    }
}
