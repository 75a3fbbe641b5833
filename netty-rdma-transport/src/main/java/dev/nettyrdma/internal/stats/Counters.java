package dev.nettyrdma.internal.stats;

import dev.nettyrdma.Lane;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.Collections;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** One loop's counters for one lane and device. Only that loop writes them; any thread reads. */
public final class Counters {
    /** The device of lanes that use none. */
    public static final String NO_DEVICE = "none";

    private static final VarHandle SLOT = MethodHandles.arrayElementVarHandle(long[].class);

    /** A tagged counter and one of its labels. */
    public record Labelled(TaggedCounter counter, String label) {}

    private final long[] slots = new long[Counter.values().length];
    private final Map<Labelled, Long> tagged = new ConcurrentHashMap<>();
    private final @Nullable Lane lane;
    private final String device;
    private final Runnable onNewLabel;

    public Counters(@Nullable Lane lane, String device) {
        this(lane, device, () -> {});
    }

    Counters(@Nullable Lane lane, String device, Runnable onNewLabel) {
        this.onNewLabel = onNewLabel;
        this.lane = lane;
        this.device = device;
    }

    /** Returns null for the counters of the loop itself. */
    public @Nullable Lane lane() {
        return lane;
    }

    public String device() {
        return device;
    }

    public void increment(Counter counter) {
        add(counter, 1);
    }

    public void add(Counter counter, long amount) {
        SLOT.setOpaque(slots, counter.ordinal(), slots[counter.ordinal()] + amount);
    }

    public long get(Counter counter) {
        return (long) SLOT.getOpaque(slots, counter.ordinal());
    }

    public void increment(TaggedCounter counter, String label) {
        if (tagged.merge(new Labelled(counter, label), 1L, Long::sum) == 1) {
            onNewLabel.run();
        }
    }

    public Map<Labelled, Long> tagged() {
        return Collections.unmodifiableMap(tagged);
    }
}
