package dev.nettyrdma.internal.connection.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Scale;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.LongFunction;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.stream.Collectors;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** {@code -Dsimulation.first=N -Dsimulation.seeds=M} picks other seeds, such as the one that a failure names. */
class SimulationTest {
    private static final long FIRST = Long.getLong("simulation.first", 0);
    private static final int SEEDS = Integer.getInteger("simulation.seeds", Scale.of(300, 3000));

    private final Logger log = Logger.getLogger("dev.nettyrdma");
    private final List<Throwable> logged = new ArrayList<>();
    /** The loop survives an exception in a task and logs it; here that is a failure. */
    private final Handler collector = new Handler() {
        @Override
        public void publish(LogRecord record) {
            if (record.getThrown() != null) {
                logged.add(record.getThrown());
            }
        }

        @Override
        public void flush() {}

        @Override
        public void close() {}
    };

    @BeforeEach
    void collectExceptions() {
        log.addHandler(collector);
    }

    @AfterEach
    void stopCollecting() {
        log.removeHandler(collector);
    }

    @Test
    void whatArrivesIsAPrefixOfWhatWasWrittenAndAllOfItAfterAnOrderlyClose() {
        long resent = RdmaRuntime.get().stats().total(Lane.RC, Counter.RESENT_BYTES);
        long pulls = RdmaRuntime.get().stats().total(Lane.RC, Counter.RENDEZVOUS_SENDS);
        int[] seen = new int[5];
        List<Counter> ofRails =
                List.of(Counter.RAILS_ADDED, Counter.RAILS_FOUND_LATE, Counter.RAILS_MOVED, Counter.RAILS_FAILED);
        Map<Counter, Long> before =
                ofRails.stream().collect(Collectors.toMap(counter -> counter, SimulationTest::total));

        run(SEEDS, Simulation::new, done -> {
            Simulation.Pair first = done.pairs.getFirst();
            seen[0] += first.client.sawEnd || first.server.sawEnd ? 1 : 0;
            seen[1] += first.client.switches.size();
            seen[2] += first.client.remote.transfers;
            seen[4] += done.fabric.lateWrites;
            seen[3] += done.fabric.sharedFrames > 0 ? 1 : 0;
        });

        // The seeds must reach what they are meant to test.

        for (Counter counter : ofRails) {
            assertThat(total(counter) - before.get(counter)).as("%s", counter).isGreaterThanOrEqualTo(SEEDS / 50);
        }
        assertThat(seen[4]).as("writes that arrived after they had failed").isGreaterThanOrEqualTo(SEEDS / 300);
        assertThat(seen[0]).as("orderly ends").isGreaterThanOrEqualTo(SEEDS / 2);
        assertThat(seen[1]).as("switches").isGreaterThanOrEqualTo(SEEDS / 2);
        assertThat(seen[3]).as("runs with shared trunks").isGreaterThanOrEqualTo(SEEDS / 2);
        assertThat(seen[2]).as("one-sided transfers").isGreaterThanOrEqualTo(SEEDS / 10);
        assertThat(RdmaRuntime.get().stats().total(Lane.RC, Counter.RESENT_BYTES) - resent)
                .isGreaterThanOrEqualTo(SEEDS / 2 * 100L);
        assertThat(RdmaRuntime.get().stats().total(Lane.RC, Counter.RENDEZVOUS_SENDS) - pulls)
                .isGreaterThanOrEqualTo(SEEDS / 10);
    }

    @Test
    void damagedFramesEndTheConnectionAndHarmNothingElse() {
        int[] refused = {0};

        run(SEEDS / 2, seed -> new Simulation(seed).corrupting(), done -> {
            String failures =
                    done.apps().stream().map(app -> app.failure).toList().toString();
            refused[0] += failures.contains("broke the netty-rdma protocol") ? 1 : 0;
        });

        assertThat(refused[0]).isGreaterThanOrEqualTo(SEEDS / 10);
    }

    @Test
    void aConnectionThatLiesOnItsSocketHarmsNoOther() {
        int[] refused = {0};
        run(SEEDS / 2, seed -> new Simulation(seed).corruptingOne(), done -> {
            refused[0] += done.pairs.size() > 1 && done.pairs.getFirst().client.failure != null ? 1 : 0;
        });
        assertThat(refused[0]).isGreaterThanOrEqualTo(SEEDS / 20);
    }

    @Test
    void aSeedAlwaysPlaysOutTheSameWay() {
        List<List<String>> runs = List.of(new ArrayList<>(), new ArrayList<>());
        for (List<String> outcomes : runs) {
            run(
                    50,
                    Simulation::new,
                    done -> done.apps()
                            .forEach(app -> outcomes.add(app.readBytes + " " + app.switches + done.fabric.faults)));
        }

        assertThat(runs.get(1)).isEqualTo(runs.get(0));
    }

    private static long total(Counter counter) {
        return RdmaRuntime.get().stats().total(Lane.RC, counter);
    }

    private void run(int seeds, LongFunction<Simulation> factory, Consumer<Simulation> observer) {
        for (long seed = FIRST; seed < FIRST + seeds; seed++) {
            try {
                Simulation simulation = factory.apply(seed);
                simulation.run();
                assertThat(logged).isEmpty();
                observer.accept(simulation);
            } catch (AssertionError | RuntimeException e) {
                logged.forEach(e::addSuppressed);
                throw new AssertionError("seed " + seed + ": " + e.getMessage(), e);
            }
        }
    }
}
