package dev.nettyrdma.examples.metrics;

import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;

/** The last few minutes of the meters that the live page draws, so that a page that has just opened is not empty. */
final class History {
    private static final int MAX_SAMPLES = 300;

    /** Each meter, and the tag by which its values are summed. */
    private static final Map<String, String> GROUPS = Map.ofEntries(
            Map.entry("connections", "lane"),
            Map.entry("payload", "lane"),
            Map.entry("messages", "lane"),
            Map.entry("loop.time", "state"),
            Map.entry("stalls", "cause"),
            Map.entry("lane.switches", "reason"),
            Map.entry("rail.traffic", "device"),
            Map.entry("rails", "state"),
            Map.entry("fallback.connections", ""),
            Map.entry("completion.errors", ""),
            Map.entry("pinned.used", ""),
            Map.entry("pinned.limit", ""));

    private final MeterRegistry registry;
    private final Deque<Map<String, Object>> samples = new ArrayDeque<>();

    History(MeterRegistry registry) {
        this.registry = registry;
    }

    synchronized void sample() {
        Map<String, Object> sample = new HashMap<>();
        sample.put("time", System.currentTimeMillis() / 1e3);
        GROUPS.forEach((name, tag) -> sample.put(name, sum(name, tag)));
        if (samples.size() == MAX_SAMPLES) {
            samples.removeFirst();
        }
        samples.add(sample);
    }

    synchronized List<Map<String, Object>> samples() {
        return List.copyOf(samples);
    }

    private Map<String, Double> sum(String name, String tag) {
        Map<String, Double> sums = new TreeMap<>();
        for (Meter meter : registry.find("netty.rdma." + name).meters()) {
            String group = Objects.requireNonNullElse(meter.getId().getTag(tag), "all");
            sums.merge(group, meter.measure().iterator().next().getValue(), Double::sum);
        }
        return sums;
    }
}
