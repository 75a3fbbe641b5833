package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.control.Control.Refusal;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.stats.Counters;
import dev.nettyrdma.internal.stats.LoopStats;
import dev.nettyrdma.internal.stats.TaggedCounter;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.Collections;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Why one connection is not using each lane. Every cause is counted, but logged only once in a process. */
public final class Refusals {
    private static final Logger LOG = System.getLogger(Refusals.class.getName());
    private static final Set<String> LOGGED = ConcurrentHashMap.newKeySet();

    private final Map<Lane, Refusal> byLane = new EnumMap<>(Lane.class);
    /** The first failure of each lane since it last worked. It is usually the cause of the later ones. */
    private final Map<Lane, String> firstTexts = new EnumMap<>(Lane.class);

    private volatile Map<Lane, String> texts = Map.of();

    /** Thread-safe. */
    public Map<Lane, String> texts() {
        return texts;
    }

    void record(Refusal refusal, LoopStats stats) {
        Refusal before = byLane.put(refusal.lane(), refusal);
        firstTexts.putIfAbsent(refusal.lane(), refusal.text());
        publish();
        if (before != null && before.reason() == refusal.reason()) {
            return;
        }
        String lane = refusal.lane().label();
        stats.of(refusal.lane(), Counters.NO_DEVICE)
                .increment(TaggedCounter.FALLBACKS, refusal.reason().label());
        if (LOGGED.add(lane + ' ' + refusal.reason())) {
            LOG.log(
                    levelOf(refusal.reason()),
                    "Not using lane " + lane + ": " + refusal.text() + " (logged once for this cause)");
        }
    }

    void clear(Lane lane) {
        firstTexts.remove(lane);
        if (byLane.remove(lane) != null) {
            publish();
        }
    }

    @Nullable
    Refusal get(Lane lane) {
        return byLane.get(lane);
    }

    List<Refusal> all() {
        return List.copyOf(byLane.values());
    }

    String describe() {
        return byLane.values().stream()
                .map(refusal -> refusal.lane().label() + ": " + history(refusal))
                .collect(Collectors.joining("; "));
    }

    private String history(Refusal last) {
        String first = firstTexts.getOrDefault(last.lane(), last.text());
        return first.equals(last.text()) ? first : first + "; then " + last.text();
    }

    private void publish() {
        Map<Lane, String> copy = new EnumMap<>(Lane.class);
        byLane.forEach((lane, refusal) -> copy.put(lane, refusal.text()));
        texts = Collections.unmodifiableMap(copy);
    }

    private static Level levelOf(Reason reason) {
        return switch (reason) {
            case OTHER_HOST, NOT_ALLOWED -> Level.DEBUG;
            case NO_LIBRARY, NO_DEVICE -> Level.INFO;
            default -> Level.WARNING;
        };
    }
}
