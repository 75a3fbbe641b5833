package dev.nettyrdma;

import dev.nettyrdma.internal.loop.LoopDriver;
import dev.nettyrdma.internal.memory.MemorySettings;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.settings.Sources;
import io.netty.channel.ChannelOption;
import java.time.Duration;

/**
 * The settings of a group's event loops, and the defaults for its channels. What is not set here comes from system
 * properties and then the environment. A factory takes a copy, so later changes do not reach it.
 */
public final class RdmaIoHandlerConfig {
    private final Settings settings = new Settings();

    /** Creates a configuration with nothing set. */
    public RdmaIoHandlerConfig() {}

    /** Sets the longest time that an idle loop polls before it sleeps: zero to never spin, or the duration of {@link java.time.temporal.ChronoUnit#FOREVER} to never sleep while it has a link. */
    public RdmaIoHandlerConfig setSpin(Duration spin) {
        settings.set(LoopDriver.SPIN, spin);
        return this;
    }

    /**
     * Sets the default of a {@link RdmaChannelOption} for all channels of the group, which helps where a framework
     * makes the channels.
     *
     * @throws IllegalArgumentException for any other option, or a value out of range
     */
    public <T> RdmaIoHandlerConfig setOption(ChannelOption<T> option, T value) {
        Setting<T> setting = RdmaChannelOption.settingOf(option);
        if (setting == null) {
            throw new IllegalArgumentException(option + " is no RdmaChannelOption; set it on the bootstrap");
        }
        settings.set(setting, value);
        return this;
    }

    /**
     * Sets any setting as its system property would, such as {@code set("netty.rdma.window", "8MiB")}. The prefix may
     * be left out, and an empty value unsets it.
     *
     * @throws IllegalArgumentException for an unknown name, a bad value, or a {@code memory.*} setting, which no group reads
     */
    public RdmaIoHandlerConfig set(String name, String value) {
        Setting<?> setting = Sources.named(RdmaRuntime.SETTINGS, name);
        if (MemorySettings.ALL.contains(setting)) {
            throw new IllegalArgumentException(setting.property() + " holds for the whole process, not for one group;"
                    + " set it as a system property, or as " + setting.variable());
        }
        settings.parse(setting, value);
        return this;
    }

    Settings copySettings() {
        return new Settings().copyFrom(settings);
    }
}
