package dev.nettyrdma.examples.bench;

import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.regex.Pattern;

/** UCX's own benchmark, in C: tag matching over shared memory. */
final class UcxPerftest implements Contender {
    // The second and the last column of its CSV output.
    private static final Pattern MEDIAN_ONE_WAY_US = Pattern.compile("(?m)^ *\\d+,([\\d.]+),");
    private static final Pattern MESSAGES_PER_SECOND = Pattern.compile("(?m)^ *\\d+,.*,([\\d.]+)$");

    private final Tool tool;

    UcxPerftest() throws IOException {
        tool = Tool.onPath("ucx_perftest", "ucx-utils", Map.of("UCX_TLS", "sm,self"));
        tool.require(Tool.OWN_NETWORK);
    }

    @Override
    public Map<Metric, Double> roundTrips(Duration duration) throws IOException, InterruptedException {
        return Map.of(Metric.P50, 2 * run("tag_lat", PING_BYTES, 2e6, duration, MEDIAN_ONE_WAY_US));
    }

    @Override
    public double messagesPerSecond(int size, Duration duration) throws IOException, InterruptedException {
        return run("tag_bw", size, Math.min(5e6, 8e9 / size), duration, MESSAGES_PER_SECOND);
    }

    private double run(String test, int size, double typicalPerSecond, Duration duration, Pattern result)
            throws IOException, InterruptedException {
        long count = Tool.countFor(duration, typicalPerSecond);
        String client = "-t " + test + " -s " + size + " -n " + count + " -w " + count / 10 + " -fv 127.0.0.1";
        return tool.runPair(Tool.OWN_NETWORK, "", client, duration, result);
    }
}
