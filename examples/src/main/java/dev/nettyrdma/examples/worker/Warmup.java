package dev.nettyrdma.examples.worker;

import java.io.IOException;
import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Repeats a trial until the JIT has gone quiet. While it compiles it takes a core, and the two ends share the other. */
public final class Warmup {
    public static final int MAX_TRIALS = 40;

    /** Several, because a compilation is counted only when it ends. */
    private static final int QUIET_TRIALS = 3;

    private static final double QUIET_SHARE = 0.05;

    /** {@code E} is for trials that can be interrupted. */
    @FunctionalInterface
    public interface Step<E extends Exception> {
        void run() throws IOException, E;
    }

    private final List<Worker> workers;
    private final boolean thisProcess;

    private Warmup(List<Worker> workers, boolean thisProcess) {
        this.workers = workers;
        this.thisProcess = thisProcess;
    }

    public static Warmup of(List<Worker> workers) {
        return new Warmup(workers, false);
    }

    public static Warmup ofThisProcessAnd(Worker worker) {
        return new Warmup(List.of(worker), true);
    }

    public <E extends Exception> void run(int maxTrials, Step<E> trial) throws IOException, E {
        for (int trials = 0, quiet = 0; trials < maxTrials && quiet < QUIET_TRIALS; trials++) {
            long compiledNs = compileNs();
            long startNs = System.nanoTime();
            trial.run();
            long elapsedNs = System.nanoTime() - startNs;
            quiet = compileNs() - compiledNs < QUIET_SHARE * elapsedNs ? quiet + 1 : 0;
        }
    }

    private long compileNs() throws IOException {
        long millis = thisProcess ? ownCompileMillis() : 0;
        for (Worker worker : workers) {
            millis += worker.call(_ -> ownCompileMillis());
        }
        return TimeUnit.MILLISECONDS.toNanos(millis);
    }

    /** A JVM that only interprets has no bean. */
    private static long ownCompileMillis() {
        CompilationMXBean compiler = ManagementFactory.getCompilationMXBean();
        return compiler == null ? 0 : compiler.getTotalCompilationTime();
    }
}
