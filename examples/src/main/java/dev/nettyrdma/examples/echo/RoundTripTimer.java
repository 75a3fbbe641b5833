package dev.nettyrdma.examples.echo;

import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.HdrHistogram.Histogram;

/** Times round trips, one after the other: first a warm-up that is not recorded, then the run itself. */
public final class RoundTripTimer {
    private static final long LONGEST_NS = TimeUnit.MINUTES.toNanos(1);

    private final Histogram timesNs = new Histogram(LONGEST_NS, 3);
    private final long warmupNs;
    private final long durationNs;
    private final long maxCount;
    private boolean started;
    private long recordFromNs;
    private long sentNs;
    private long receivedNs;

    /** The run ends after {@code duration} or {@code maxCount} round trips, but has at least one. */
    public RoundTripTimer(Duration warmup, Duration duration, long maxCount) {
        warmupNs = warmup.toNanos();
        durationNs = duration.toNanos();
        this.maxCount = maxCount;
    }

    public RoundTripTimer(Duration warmup, Duration duration) {
        this(warmup, duration, Long.MAX_VALUE);
    }

    /** Its warm-up covers what a new connection does only once, such as touching its pages. */
    public static RoundTripTimer withLeadIn(Duration duration) {
        return new RoundTripTimer(duration.dividedBy(10), duration);
    }

    public void sent() {
        sentNs = System.nanoTime();
        if (!started) {
            started = true;
            recordFromNs = sentNs + warmupNs;
        }
    }

    /** Returns whether another round trip is wanted. */
    public boolean received() {
        receivedNs = System.nanoTime();
        if (sentNs - recordFromNs < 0) {
            return true;
        }
        timesNs.recordValue(Math.min(receivedNs - sentNs, LONGEST_NS));
        return receivedNs - recordFromNs < durationNs && timesNs.getTotalCount() < maxCount;
    }

    public RoundTrips result(String lane) {
        return new RoundTrips(lane, timesNs, receivedNs - recordFromNs);
    }
}
