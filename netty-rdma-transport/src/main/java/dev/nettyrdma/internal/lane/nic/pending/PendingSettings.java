package dev.nettyrdma.internal.lane.nic.pending;

import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Syntax;
import java.util.List;

/** The settings of pending arbitration. */
public final class PendingSettings {
    /** Per loop: the work requests that one endpoint may post in its turn, while others wait. */
    public static final Setting<Integer> QUOTA = Setting.of("pendingQuota", Syntax.integer(1, 1024), "4");

    public static final List<Setting<?>> ALL = List.of(QUOTA);

    private PendingSettings() {}
}
