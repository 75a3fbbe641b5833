package dev.nettyrdma.internal.stats;

import dev.nettyrdma.Lane;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** The counters of one loop. */
public final class LoopStats {
    volatile boolean inUse;

    private final int number;
    private final Runnable onChange;
    private final Counters own = new Counters(null, Counters.NO_DEVICE);
    private final List<Counters> lanes = new CopyOnWriteArrayList<>();

    LoopStats(int number, Runnable onChange) {
        this.number = number;
        this.onChange = onChange;
    }

    /** Leaves the counters to the next loop that starts. */
    public void release() {
        inUse = false;
    }

    public int number() {
        return number;
    }

    /** Returns the counters that belong to no lane. */
    public Counters own() {
        return own;
    }

    public List<Counters> lanes() {
        return List.copyOf(lanes);
    }

    public Counters of(Lane lane, String device) {
        for (Counters counters : lanes) {
            if (counters.lane() == lane && counters.device().equals(device)) {
                return counters;
            }
        }
        Counters counters = new Counters(lane, device, onChange);
        lanes.add(counters);
        onChange.run();
        return counters;
    }
}
