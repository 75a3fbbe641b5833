package dev.nettyrdma.internal.connection;

import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import org.jspecify.annotations.Nullable;

/** Keeps one connection counted in the gauges of the loop and lane that it is on now, and in no others. */
final class LaneMeter {
    private @Nullable Counters counters;
    private boolean counting;
    private boolean fallenBack;
    private boolean wiredUp;
    private long startNs;

    void onConnected(long nowNs) {
        startNs = nowNs;
    }

    void onCommitted(boolean nowFallenBack, long nowNs) {
        if (counters != null && !wiredUp) {
            wiredUp = true;
            counters.increment(Counter.WIREUPS);
            counters.add(Counter.WIREUP_NS, nowNs - startNs);
        }
        update(counters, counting, nowFallenBack);
    }

    void start() {
        update(counters, true, fallenBack);
    }

    void stop() {
        update(counters, false, fallenBack);
    }

    void moveTo(Counters next) {
        update(next, counting, fallenBack);
    }

    private void update(@Nullable Counters next, boolean nowCounting, boolean nowFallenBack) {
        add(-1);
        counters = next;
        counting = nowCounting;
        fallenBack = nowFallenBack;
        add(1);
    }

    private void add(int amount) {
        if (counting && counters != null) {
            counters.add(Counter.CONNECTIONS, amount);
            counters.add(Counter.FALLEN_BACK_CONNECTIONS, fallenBack ? amount : 0);
        }
    }
}
