package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Syntax;
import java.time.Duration;
import java.util.List;

/** The settings of the SRD lane. */
public final class SrdSettings {
    /** Per channel: how long an endpoint waits for the peer's control response before the lane fails. */
    public static final Setting<Duration> CONTROL_TIMEOUT =
            Setting.of("srd.controlTimeout", Syntax.duration("1ms", "1h"), "5s");

    /** Per loop: the work requests that all its endpoints together may have outstanding, as the device allows. */
    public static final Setting<Integer> SEND_QUEUE_DEPTH =
            Setting.of("srd.sendQueueDepth", Syntax.integer(4, 4096), "512");

    public static final List<Setting<?>> ALL = List.of(CONTROL_TIMEOUT, SEND_QUEUE_DEPTH);

    private SrdSettings() {}
}
