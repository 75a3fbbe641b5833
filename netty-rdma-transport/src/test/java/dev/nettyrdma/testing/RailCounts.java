package dev.nettyrdma.testing;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import dev.nettyrdma.internal.stats.LoopStats;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Predicate;

/** What all loops have counted since this was made, by device. */
public final class RailCounts {
    private record Key(Lane lane, String device, Counter counter) {}

    private final Map<Key, Long> before = now();

    public long of(Lane lane, Counter counter) {
        return sum(key -> key.lane == lane && key.counter == counter);
    }

    public long of(Lane lane, String device, Counter counter) {
        return sum(new Key(lane, device, counter)::equals);
    }

    private long sum(Predicate<Key> wanted) {
        return now().entrySet().stream()
                .filter(count -> wanted.test(count.getKey()))
                .mapToLong(count -> count.getValue() - before.getOrDefault(count.getKey(), 0L))
                .sum();
    }

    private static Map<Key, Long> now() {
        Map<Key, Long> counts = new HashMap<>();
        for (LoopStats loop : RdmaRuntime.get().stats().all()) {
            for (Counters counters : loop.lanes()) {
                for (Counter counter : Counter.values()) {
                    counts.merge(
                            new Key(counters.lane(), counters.device(), counter), counters.get(counter), Long::sum);
                }
            }
        }
        return counts;
    }
}
