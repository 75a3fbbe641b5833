package dev.nettyrdma.examples.bench;

import dev.nettyrdma.examples.cli.Errors;
import dev.nettyrdma.examples.worker.Warmup;
import java.io.IOException;
import java.io.PrintWriter;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Owns the peers' processes, and gives them turns so that a change in the machine's load hits all alike. */
final class Rig implements AutoCloseable {
    private final Plan plan;
    private final PrintWriter log;
    private final Set<Peer> peers;
    private final Map<Peer, Contender> running = new EnumMap<>(Peer.class);
    private final List<String> notes = new ArrayList<>();
    private boolean failed;

    /** The command line's choices. */
    record Plan(
            Set<Peer> peers,
            int rounds,
            Duration trial,
            List<Integer> sizes,
            List<Integer> idleCounts,
            List<Integer> busyCounts,
            List<String> jvmFlags) {}

    @FunctionalInterface
    interface Trial<C> {
        Map<Metric, Double> run(C contender, Duration duration) throws IOException, InterruptedException;
    }

    Rig(Plan plan, PrintWriter log) {
        this.plan = plan;
        this.log = log;
        peers = EnumSet.copyOf(plan.peers());
    }

    Plan plan() {
        return plan;
    }

    /** Peers that could not run, and trials that failed. */
    List<String> notes() {
        return notes;
    }

    boolean failed() {
        return failed;
    }

    /** Round 0 is the warm-up. It is made of whole trials, so that the JIT has seen connecting and closing too. */
    void interleave(Results results, List<Peer> wanted, int maxWarmups, Trial<Contender> trial)
            throws InterruptedException {
        List<Peer> order = new ArrayList<>(wanted);
        order.retainAll(peers);
        for (int round = 0; round <= plan.rounds(); round++) {
            for (Peer peer : List.copyOf(order)) {
                try {
                    Contender contender = contender(peer);
                    if (round == 0) {
                        Warmup.of(contender.workers()).run(maxWarmups, () -> trial.run(contender, plan.trial()));
                    } else {
                        results.add(peer, trial.run(contender, plan.trial()));
                    }
                } catch (IOException e) {
                    order.remove(peer);
                    results.remove(peer);
                    drop(peer, e);
                }
            }
            Collections.rotate(order, 1);
        }
    }

    void interleaveNetty(Results results, List<Peer> wanted, int maxWarmups, Trial<NettyPair> trial)
            throws InterruptedException {
        interleave(results, wanted, maxWarmups, (pair, duration) -> trial.run((NettyPair) pair, duration));
    }

    /** Ends a contender's processes; its next trial gets new ones. */
    void retire(Contender contender) {
        running.values().remove(contender);
        contender.close();
    }

    private Contender contender(Peer peer) throws IOException {
        Contender contender = running.get(peer);
        if (contender == null) {
            contender = peer.start(plan.jvmFlags());
            running.put(peer, contender);
        }
        return contender;
    }

    private void drop(Peer peer, IOException cause) throws InterruptedException {
        if (Errors.jvmIsExiting()) {
            throw new InterruptedException();
        }
        Contender contender = running.get(peer);
        if (contender == null) {
            peers.remove(peer);
        } else {
            failed = true;
            retire(contender);
        }
        notes.add(peer + (contender == null ? " did not run: " : " failed: ") + Errors.describe(cause));
        log.println(notes.getLast());
    }

    /** Ends all processes; later trials get new ones. */
    void retireAll() {
        List.copyOf(running.values()).forEach(this::retire);
    }

    @Override
    public void close() {
        retireAll();
    }
}
