package dev.nettyrdma.internal.link;

import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Syntax;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.List;

/** How a trunk on adapters adds links and gives up on them. All are read from the channel that builds the trunk. */
public final class RailSettings {
    public static final int MAX_QUEUE_PAIRS = 16;
    public static final Duration NEVER = ChronoUnit.FOREVER.getDuration();

    /** The links on each port. */
    public static final Setting<Integer> QUEUE_PAIRS =
            Setting.of("queuePairs", Syntax.integer(1, MAX_QUEUE_PAIRS), "1");
    /** The bytes within one second that call for more links. */
    public static final Setting<Integer> RAIL_THRESHOLD =
            Setting.of("railThreshold", Syntax.size(0, Integer.MAX_VALUE), "2MiB");
    /** The shortest silence that casts doubt on a link. */
    public static final Setting<Duration> LATE_AFTER = Setting.of(
            "lateAfter", Syntax.duration("100us", "1h").or("off", NEVER).or("never", NEVER), "5ms");

    public static final List<Setting<?>> ALL = List.of(QUEUE_PAIRS, RAIL_THRESHOLD, LATE_AFTER);

    private RailSettings() {}
}
