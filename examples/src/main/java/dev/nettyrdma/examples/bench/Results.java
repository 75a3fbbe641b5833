package dev.nettyrdma.examples.bench;

import java.util.ArrayList;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** One scenario's measurements: for each metric and peer, a value per round. */
final class Results {
    private final Map<Metric, Map<Peer, List<Double>>> rounds = new LinkedHashMap<>();

    void add(Peer peer, Map<Metric, Double> values) {
        values.forEach((metric, value) -> rounds.computeIfAbsent(metric, _ -> new EnumMap<>(Peer.class))
                .computeIfAbsent(peer, _ -> new ArrayList<>())
                .add(value));
    }

    /** Forgets a peer, so that a few rounds of it are not taken for all. */
    void remove(Peer peer) {
        rounds.values().forEach(byPeer -> byPeer.remove(peer));
    }

    List<Metric> metrics() {
        return List.copyOf(rounds.keySet());
    }

    List<Peer> peers() {
        return rounds.values().stream()
                .flatMap(byPeer -> byPeer.keySet().stream())
                .distinct()
                .sorted()
                .toList();
    }

    List<Double> rounds(Metric metric, Peer peer) {
        return rounds.getOrDefault(metric, Map.of()).getOrDefault(peer, List.of());
    }

    /** NaN if it was not measured, and so is whatever is computed from it. */
    double median(Metric metric, Peer peer) {
        List<Double> sorted = rounds(metric, peer).stream().sorted().toList();
        int count = sorted.size();
        return count == 0 ? Double.NaN : (sorted.get((count - 1) / 2) + sorted.get(count / 2)) / 2;
    }

    double lowest(Metric metric, Peer peer) {
        return rounds(metric, peer).stream().mapToDouble(v -> v).min().orElse(Double.NaN);
    }

    /** Half the distance from the lowest round to the highest, as a fraction of the median. */
    double spread(Metric metric, Peer peer) {
        var range = rounds(metric, peer).stream().mapToDouble(v -> v).summaryStatistics();
        return (range.getMax() - range.getMin()) / 2 / Math.abs(median(metric, peer));
    }

    double ratio(Metric metric, Peer peer, Peer to) {
        return median(metric, peer) / median(metric, to);
    }
}
