package dev.nettyrdma.loop;

/**
 * Decides how long an idle loop spins before it sleeps. The budget grows when a sleep was so short that spinning would
 * have saved it, and shrinks when it was not, so sparse traffic costs no CPU.
 */
final class SpinPolicy {
    /** A peer on another core answers within this; past it, the peer may be waiting for this core. */
    private static final long YIELD_AFTER_NS = 3_000;
    /** A yield that takes longer ran another thread. */
    private static final long CONTENDED_YIELD_NS = 4_000;
    /** A yield that takes longer gave a whole time slice to a thread that never yields back. Sleeping is better. */
    private static final long LOST_SLICE_NS = 500_000;
    /** How long spinning stays off after that, as a multiple of the time lost. */
    private static final int PAUSE_FACTOR = 4;

    private static final long MAX_PAUSE_NS = 20_000_000;
    /** What waking up adds to the length of a sleep, on both ends of a round trip. */
    private static final long WAKE_UP_NS = 100_000;

    private final long maxNs;
    private long budgetNs;
    private boolean contended;
    private boolean paused;
    private long pausedUntilNs;

    SpinPolicy(long maxNs) {
        this.maxNs = maxNs;
        budgetNs = maxNs;
    }

    long budgetNs(long nowNs) {
        paused = paused && nowNs - pausedUntilNs < 0;
        return paused ? Math.min(budgetNs, YIELD_AFTER_NS) : budgetNs;
    }

    boolean shouldYield(long spunNs) {
        return !paused && (contended || spunNs >= YIELD_AFTER_NS);
    }

    void onYield(long tookNs, long nowNs) {
        contended = tookNs > CONTENDED_YIELD_NS;
        if (tookNs > LOST_SLICE_NS) {
            paused = true;
            pausedUntilNs = nowNs + Math.min(PAUSE_FACTOR * tookNs, MAX_PAUSE_NS);
        }
    }

    /** The loop gave up spinning, slept, and woke after being idle for {@code idleNs} in all. */
    void onWake(long idleNs) {
        budgetNs = idleNs <= maxNs + WAKE_UP_NS ? Math.min(maxNs, 2 * budgetNs + maxNs / 4) : budgetNs / 2;
    }
}
