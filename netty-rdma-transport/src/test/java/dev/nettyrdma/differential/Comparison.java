package dev.nettyrdma.differential;

import dev.nettyrdma.Lane;
import dev.nettyrdma.differential.KnownDifferences.Compared;
import dev.nettyrdma.differential.ScriptRun.Result;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/** Runs a range of seeds on epoll and on some lanes, several seeds at once, and describes each difference. */
final class Comparison {
    private static final long FIRST = Long.getLong("differential.first", 1);
    private static final long SEEDS = Long.getLong("differential.seeds", Boolean.getBoolean("test.full") ? 400 : 100);
    private static final int WORKERS = Integer.getInteger("differential.workers", 4);
    private static final int MAX_DIFFERENCES = Integer.getInteger("differential.maxDifferences", 3);
    private static final int CONTEXT_LINES = 8;

    private final List<Lane> lanes;
    private final AtomicLong nextSeed = new AtomicLong(FIRST);
    private final AtomicInteger workers = new AtomicInteger();
    private final Queue<String> differences = new ConcurrentLinkedQueue<>();

    private Comparison(List<Lane> lanes) {
        this.lanes = lanes;
    }

    /** A null lane stands for a second run on epoll. */
    static List<String> differences(List<Lane> lanes) throws IOException, InterruptedException, ExecutionException {
        Comparison comparison = new Comparison(lanes);
        try (Messages messages = new Messages();
                ExecutorService threads = Executors.newFixedThreadPool(WORKERS)) {
            Callable<Void> worker = () -> comparison.work(messages);
            for (Future<Void> result : threads.invokeAll(Collections.nCopies(WORKERS, worker))) {
                result.get();
            }
        }
        return List.copyOf(comparison.differences);
    }

    private Void work(Messages messages) throws InterruptedException {
        // Spinning loops take other paths than sleeping ones, but many of them would starve a small machine.
        boolean spins = workers.getAndIncrement() == 0;
        List<Transport> transports = new ArrayList<>();
        try {
            transports.add(new Transport(null, spins));
            lanes.forEach(lane -> transports.add(new Transport(lane, spins)));
            List<Transport> others = transports.subList(1, transports.size());
            long seed;
            while (differences.size() < MAX_DIFFERENCES && (seed = nextSeed.getAndIncrement()) < FIRST + SEEDS) {
                compare(ScriptGenerator.generate(seed), transports.getFirst(), others, messages);
            }
        } finally {
            for (Transport transport : transports) {
                if (!transport.shutDown()) {
                    differences.add("a loop of " + transport + " did not end");
                }
            }
        }
        return null;
    }

    private void compare(Script script, Transport epoll, List<Transport> others, Messages messages) {
        Result expected = new ScriptRun(script, epoll, messages).run();
        if (expected.fault() != null) {
            report(script, epoll, expected.fault(), KnownDifferences.compared(expected, expected));
            return;
        }
        for (Transport other : others) {
            Result actual = new ScriptRun(script, other, messages).run();
            Compared both = KnownDifferences.compared(expected, actual);
            if (actual.fault() != null || !both.epoll().equals(both.lane())) {
                report(script, other, actual.fault(), both);
            }
        }
    }

    private void report(Script script, Transport transport, String fault, Compared both) {
        int same = 0;
        while (same < Math.min(both.epoll().size(), both.lane().size())
                && both.epoll().get(same).equals(both.lane().get(same))) {
            same++;
        }
        differences.add("seed " + script.seed() + " on " + transport
                + " (-Ddifferential.first=" + script.seed() + " -Ddifferential.seeds=1)\n" + script
                + (fault == null ? "" : "\n  fault: " + fault)
                + "\n  both saw:" + excerpt(both.epoll().subList(Math.max(0, same - CONTEXT_LINES), same), 0)
                + "\n  then epoll saw:" + excerpt(both.epoll(), same)
                + "\n  but " + transport + " saw:" + excerpt(both.lane(), same));
    }

    private static String excerpt(List<String> lines, int from) {
        List<String> shown = lines.subList(from, Math.min(lines.size(), from + CONTEXT_LINES));
        return "\n    " + (shown.isEmpty() ? "nothing" : String.join("\n    ", shown));
    }
}
