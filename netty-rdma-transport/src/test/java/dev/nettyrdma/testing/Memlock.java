package dev.nettyrdma.testing;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.nettyrdma.internal.runtime.RdmaRuntime;

/** The transport sizes its pools by the memlock limit, also on the simulated NIC. */
public final class Memlock {
    private Memlock() {}

    /** Skips a test that needs pools of the default size. */
    public static void assumeAmple() {
        assumeTrue(
                RdmaRuntime.get().pinnedBudget().limitBytes() >= 256 << 20,
                "needs a memlock limit of 256 MiB: raise 'ulimit -l', or run as root");
    }
}
