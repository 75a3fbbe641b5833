package dev.nettyrdma.testing;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.nettyrdma.internal.memory.PinnedBudget;

/** The transport sizes its pools by the memlock limit, also on the simulated NIC. */
public final class Memlock {
    private Memlock() {}

    /** Skips a test that needs pools of the default size. */
    public static void assumeAmple() {
        assumeTrue(
                PinnedBudget.limitBytes() >= 256 << 20,
                "needs a memlock limit of 256 MiB: raise 'ulimit -l', or run as root");
    }
}
