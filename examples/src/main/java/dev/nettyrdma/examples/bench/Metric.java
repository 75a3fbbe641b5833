package dev.nettyrdma.examples.bench;

import dev.nettyrdma.examples.cli.Units;
import dev.nettyrdma.examples.echo.RoundTrips;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** One row of a scenario's table. */
record Metric(String name, String unit) {
    static final List<String> PERCENTILES = List.of("50", "90", "99", "99.9");
    static final Metric P50 = percentile("50");
    static final Metric P99 = percentile("99");
    static final Metric WRITES = new Metric("64 B writeAndFlush", "M/s");
    static final Metric PROMISED_WRITES = new Metric("with a promise each", "M/s");
    static final Metric ROUND_TRIP_RATE = new Metric("64 B round trips", "k/s");
    static final Metric PACED_CPU = new Metric("100 round trips a second", "% of a core");
    static final Metric IDLE_CPU = new Metric("one idle connection", "% of a core");
    static final Metric CONNECT_ALONE = new Metric("p50, alone", "us");
    static final Metric CONNECT_AFTER_CLOSE = new Metric("p50, right after a close", "us");
    static final Metric ROUND_TRIP_GARBAGE = new Metric("64 B round trip", "B/message");

    static Metric percentile(String percentile) {
        return new Metric("p" + percentile, "us");
    }

    static Metric bandwidth(int size) {
        return new Metric(Units.formatSize(size) + " writes", "MB/s");
    }

    static Metric streamGarbage(int size) {
        return new Metric(Units.formatSize(size) + " stream", "B/message");
    }

    static Metric roundTripBeside(int idleConnections) {
        return new Metric("p50 beside " + idleConnections, "us");
    }

    static Metric residentAmong(int idleConnections) {
        return new Metric("resident, each of " + idleConnections, "KiB");
    }

    static Metric registeredWith(int connections) {
        return new Metric(connections + " connections", "MiB");
    }

    static Metric queuePairsWith(int connections) {
        return new Metric(connections + " connections, in the client", "queue pairs");
    }

    static Metric busy(int connections, int size) {
        return new Metric(connections + " x " + Units.formatSize(size), "k round trips/s");
    }

    static Metric sharedWith(int connections) {
        return new Metric("shared memory of " + connections, "MiB");
    }

    static Metric opening(int connections) {
        return new Metric("opening " + connections, "ms");
    }

    static Metric paced(int perSecond, String percentile) {
        return new Metric(perSecond + " a second, p" + percentile, "us");
    }

    static Metric pacedCpu(int perSecond) {
        return new Metric(perSecond + " a second, both loops", "% of a core");
    }

    static Metric calls(int size) {
        return new Metric(Units.formatSize(size), "k calls/s");
    }

    static Map<Metric, Double> percentiles(RoundTrips trips) {
        Map<Metric, Double> values = new LinkedHashMap<>();
        PERCENTILES.forEach(p -> values.put(percentile(p), trips.micros(Double.parseDouble(p))));
        return values;
    }

    @Override
    public String toString() {
        return name + " (" + unit + ")";
    }
}
