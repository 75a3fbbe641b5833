package dev.nettyrdma.examples.bench;

import dev.nettyrdma.examples.worker.Worker;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.concurrent.TimeUnit;

/** Repeats a trial until the JIT has gone quiet. While it compiles it takes a core, and the two ends share the other. */
final class Warmup {
    static final int MAX_TRIALS = 40;

    /** Several, because a compilation is counted only when it ends. */
    private static final int QUIET_TRIALS = 3;

    private static final double QUIET_SHARE = 0.05;

    /** {@code E} is for trials that can be interrupted. */
    @FunctionalInterface
    interface Step<E extends Exception> {
        void run() throws IOException, E;
    }

    private Warmup() {}

    static <E extends Exception> void run(Contender contender, int maxTrials, Step<E> trial) throws IOException, E {
        for (int trials = 0, quiet = 0; trials < maxTrials && quiet < QUIET_TRIALS; trials++) {
            long compiledNs = compileNs(contender);
            long startNs = System.nanoTime();
            trial.run();
            long elapsedNs = System.nanoTime() - startNs;
            quiet = compileNs(contender) - compiledNs < QUIET_SHARE * elapsedNs ? quiet + 1 : 0;
        }
    }

    private static long compileNs(Contender contender) throws IOException {
        long millis = 0;
        for (Worker worker : contender.workers()) {
            millis += worker.call(_ -> ManagementFactory.getCompilationMXBean().getTotalCompilationTime());
        }
        return TimeUnit.MILLISECONDS.toNanos(millis);
    }
}
