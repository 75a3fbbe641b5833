package dev.nettyrdma.examples.echo;

import java.io.Serializable;
import org.HdrHistogram.Histogram;

/** The times of a run of round trips, and the lane that carried the last. */
public record RoundTrips(String lane, Histogram timesNs, long elapsedNs) implements Serializable {
    public double micros(double percentile) {
        return timesNs.getValueAtPercentile(percentile) / 1e3;
    }

    public long count() {
        return timesNs.getTotalCount();
    }

    public double perSecond() {
        return count() * 1e9 / elapsedNs;
    }
}
