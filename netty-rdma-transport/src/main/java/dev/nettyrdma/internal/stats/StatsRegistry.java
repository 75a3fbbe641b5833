package dev.nettyrdma.internal.stats;

import dev.nettyrdma.Lane;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * The counters of all loops. A loop that ends leaves its counters and its number to the next loop that starts, so
 * totals never fall, and the list is bounded by the most loops alive at once. Thread-safe.
 */
public final class StatsRegistry {
    private final List<LoopStats> loops = new CopyOnWriteArrayList<>();
    private final List<Runnable> observers = new CopyOnWriteArrayList<>();

    /** Returns the counters for a new loop, which releases them when it ends. */
    public LoopStats acquire() {
        LoopStats stats;
        synchronized (this) {
            stats = loops.stream().filter(free -> !free.inUse).findFirst().orElse(null);
            if (stats == null) {
                stats = new LoopStats(loops.size(), this::changed);
                loops.add(stats);
            }
            stats.inUse = true;
        }
        changed();
        return stats;
    }

    public List<LoopStats> all() {
        return List.copyOf(loops);
    }

    /** Sums a counter over every loop and device of one lane. */
    public long total(Lane lane, Counter counter) {
        return loops.stream()
                .flatMap(stats -> stats.lanes().stream())
                .filter(counters -> counters.lane() == lane)
                .mapToLong(counters -> counters.get(counter))
                .sum();
    }

    /** Runs {@code observer}, on any thread, whenever a loop, a lane, a device or a label is first seen. */
    public void observe(Runnable observer) {
        observers.add(observer);
    }

    public void stopObserving(Runnable observer) {
        observers.remove(observer);
    }

    private void changed() {
        for (Runnable observer : observers) {
            try {
                observer.run();
            } catch (RuntimeException e) {
                System.getLogger(StatsRegistry.class.getName()).log(Level.WARNING, "Could not register new meters", e);
            }
        }
    }
}
