package dev.nettyrdma.lane.srd;

import dev.nettyrdma.settings.Setting;
import dev.nettyrdma.settings.Syntax;
import java.time.Duration;
import java.util.List;

/** The settings of the SRD lane. */
public final class SrdSettings {
    /** Per channel: how long an endpoint waits for the peer's control response before the lane fails. */
    public static final Setting<Duration> CONTROL_TIMEOUT =
            Setting.of("srd.controlTimeout", Syntax.duration("1ms", "1h"), "5s");

    public static final List<Setting<?>> ALL = List.of(CONTROL_TIMEOUT);

    private SrdSettings() {}
}
