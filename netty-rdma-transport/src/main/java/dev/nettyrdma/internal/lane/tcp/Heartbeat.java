package dev.nettyrdma.internal.lane.tcp;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;

/**
 * Times the beats that keep a socket from looking idle while its stream flows on a link. A beat follows all traffic, at
 * once or when the interval is over. So an idle connection sends none.
 */
final class Heartbeat {
    /** Each beat is a system call at both ends, so a loop sends at most 2,000 a second. */
    private static final long MIN_GAP_NS = 500_000;

    /** Counts a loop's beats that are due. */
    private static final class Due implements AutoCloseable {
        int count;

        @Override
        public void close() {}
    }

    private final Loop loop;
    private final long intervalNs;
    private final Runnable send;
    private final Due due;
    private final Timer timer = new Timer(this::beat);
    private long lastNs;

    /** An interval of 0 means no beats. */
    Heartbeat(Loop loop, long intervalNs, Runnable send) {
        this.loop = loop;
        this.intervalNs = intervalNs;
        this.send = send;
        due = loop.local(Due.class, _ -> new Due());
        lastNs = loop.nanoTime();
    }

    void onTraffic() {
        if (!timer.isScheduled() && intervalNs > 0) {
            loop.schedule(timer, Math.max(due.count++ * MIN_GAP_NS, lastNs + intervalNs - loop.nanoTime()));
        }
    }

    private void beat() {
        due.count--;
        lastNs = loop.nanoTime();
        send.run();
    }

    void cancel() {
        if (timer.isScheduled()) {
            due.count--;
            timer.cancel();
        }
    }
}
