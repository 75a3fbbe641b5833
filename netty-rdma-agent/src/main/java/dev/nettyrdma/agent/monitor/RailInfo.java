package dev.nettyrdma.agent.monitor;

import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import dev.nettyrdma.internal.stats.StatsRegistry;
import java.util.List;
import java.util.TreeMap;
import java.util.stream.Collectors;

/**
 * The process's rails on one adapter. The names of its parts are those of the MXBean and of {@code top --json}.
 *
 * @param active the links that carry frames
 * @param late the links whose frames go another way for now
 * @param bytesSent the payload of their frames and transfers, since the process started
 */
public record RailInfo(String lane, String device, long active, long late, long bytesSent, long bytesReceived) {
    /** Returns one for each adapter that a loop has used. */
    static List<RailInfo> of(StatsRegistry stats) {
        return stats.all().stream()
                .flatMap(loop -> loop.lanes().stream())
                .filter(counters -> !counters.device().equals(Counters.NO_DEVICE))
                .collect(Collectors.groupingBy(Counters::device, TreeMap::new, Collectors.toList()))
                .values()
                .stream()
                .map(all -> new RailInfo(
                        String.valueOf(all.getFirst().lane()),
                        all.getFirst().device(),
                        sum(all, Counter.ACTIVE_RAILS),
                        sum(all, Counter.LATE_RAILS),
                        sum(all, Counter.RAIL_BYTES_SENT),
                        sum(all, Counter.RAIL_BYTES_RECEIVED)))
                .toList();
    }

    private static long sum(List<Counters> all, Counter counter) {
        return all.stream().mapToLong(counters -> counters.get(counter)).sum();
    }
}
