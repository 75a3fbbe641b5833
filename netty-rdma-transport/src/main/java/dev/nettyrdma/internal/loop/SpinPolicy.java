package dev.nettyrdma.internal.loop;

/**
 * Decides whether an idle loop spins before it sleeps. A spin finds nothing when traffic is sparse, or when the peer is
 * waiting for a core, perhaps this one. Either way the loop then tries ever more rarely, until a spin pays again.
 *
 * <p>It never yields instead: a yield to a thread that does not yield back costs a whole time slice.
 */
final class SpinPolicy {
    /** This many spins in a row may find nothing before the loop spins less: the peer may only have paused for GC. */
    private static final int FREE_MISSES = 2;
    /** So that at worst one wait in 128 spins in vain. */
    private static final int MAX_MISSES = FREE_MISSES + 7;

    /** About the CPU time that going to sleep and waking up take. */
    private static final long SLEEP_COST_NS = 15_000;

    private final long spinNs;
    private int misses;
    private int waitsToSkip;

    SpinPolicy(long spinNs) {
        this.spinNs = spinNs;
    }

    /** Returns how long the wait that starts now may spin. */
    long nextSpinNs() {
        if (waitsToSkip > 0) {
            waitsToSkip--;
            return 0;
        }
        return spinNs;
    }

    /** A spin that took longer than a sleep would have cost is not held against spinning, nor for it. */
    void onHit(long spunNs) {
        if (spunNs < SLEEP_COST_NS) {
            misses = Math.max(0, misses - 1);
        }
    }

    void onMiss() {
        misses = Math.min(misses + 1, MAX_MISSES);
        waitsToSkip = (1 << Math.max(0, misses - FREE_MISSES)) - 1;
    }
}
