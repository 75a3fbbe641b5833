package dev.nettyrdma.internal.stats;

import dev.nettyrdma.Lane;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * The counters of one loop, and the process's list of them. A loop that ends leaves its counters and its number to
 * the next loop that starts, so totals never fall and the list is bounded by the most loops alive at once.
 */
public final class LoopStats {
    private static final List<LoopStats> ALL = new ArrayList<>();
    private static final List<Runnable> OBSERVERS = new CopyOnWriteArrayList<>();

    private final int number;
    private final Counters own = new Counters(null, Counters.NO_DEVICE);
    private final List<Counters> lanes = new CopyOnWriteArrayList<>();
    private boolean inUse;

    private LoopStats(int number) {
        this.number = number;
    }

    public static LoopStats acquire() {
        LoopStats stats;
        synchronized (ALL) {
            stats = ALL.stream().filter(free -> !free.inUse).findFirst().orElseGet(() -> new LoopStats(ALL.size()));
            stats.inUse = true;
            if (stats.number == ALL.size()) {
                ALL.add(stats);
            }
        }
        changed();
        return stats;
    }

    public void release() {
        synchronized (ALL) {
            inUse = false;
        }
    }

    public static List<LoopStats> all() {
        synchronized (ALL) {
            return List.copyOf(ALL);
        }
    }

    /** Sums a counter over every loop and device of one lane. */
    public static long total(Lane lane, Counter counter) {
        return all().stream()
                .flatMap(stats -> stats.lanes.stream())
                .filter(counters -> counters.lane() == lane)
                .mapToLong(counters -> counters.get(counter))
                .sum();
    }

    /** Runs {@code observer}, on any thread, whenever a loop, a lane, a device or a label is first seen. */
    public static void observe(Runnable observer) {
        OBSERVERS.add(observer);
    }

    public static void stopObserving(Runnable observer) {
        OBSERVERS.remove(observer);
    }

    static void changed() {
        for (Runnable observer : OBSERVERS) {
            try {
                observer.run();
            } catch (RuntimeException e) {
                System.getLogger(LoopStats.class.getName()).log(Level.WARNING, "Could not register new meters", e);
            }
        }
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
        Counters counters = new Counters(lane, device);
        lanes.add(counters);
        changed();
        return counters;
    }
}
