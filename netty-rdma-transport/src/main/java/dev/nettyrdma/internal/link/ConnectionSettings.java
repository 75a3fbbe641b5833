package dev.nettyrdma.internal.link;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.settings.Syntax;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;

/** The protocol's settings, all read from the channel. */
public final class ConnectionSettings {
    public static final int MIN_WINDOW_BYTES = 4096;
    public static final int MAX_WINDOW_BYTES = 1 << 30;
    /** An RC or SRD sender keeps bytes until they are acknowledged, so that happens at least once in this many. */
    public static final int ACK_EVERY_BYTES = 32 * 1024;

    public static final Setting<List<Lane>> LANES = Setting.of(
            "lanes",
            new Syntax<>(
                    "one or more of shm, rc, srd and tcp, best first, separated by commas",
                    ConnectionSettings::parseLanes,
                    ConnectionSettings::printLanes),
            "shm,rc,srd,tcp");
    public static final Setting<Integer> WINDOW =
            Setting.of("window", Syntax.size(MIN_WINDOW_BYTES, MAX_WINDOW_BYTES), "2MiB");
    /** The minimum is twice {@link #ACK_EVERY_BYTES}, so that a full buffer always leads to an acknowledgement. */
    public static final Setting<Integer> SEND_BUFFER =
            Setting.of("sendBuffer", Syntax.size(2 * ACK_EVERY_BYTES, MAX_WINDOW_BYTES), "4MiB");

    public static final Setting<Duration> HANDSHAKE_TIMEOUT = time("handshakeTimeout", "1ms", "10s");
    public static final Setting<Duration> ACTIVATION_TIMEOUT = time("activationTimeout", "0", "3s");
    public static final Setting<Duration> LINGER = time("linger", "0", "10s");
    public static final Setting<Duration> RETRY_BACKOFF = time("retryBackoff", "1ms", "250ms");
    public static final Setting<Duration> MAX_RETRY_BACKOFF = time("maxRetryBackoff", "1ms", "30s");
    public static final Setting<Integer> ZERO_COPY_THRESHOLD =
            Setting.of("zeroCopyThreshold", Syntax.size(1, Integer.MAX_VALUE), "4KiB");
    public static final Setting<Integer> RENDEZVOUS_THRESHOLD =
            Setting.of("rendezvousThreshold", Syntax.size(1, Integer.MAX_VALUE), "256KiB");
    public static final Setting<Boolean> ZERO_COPY_RECEIVE = Setting.of("zeroCopyReceive", Syntax.flag(), "false");

    public static final Setting<Boolean> SHARE_LINKS = Setting.of("shareLinks", Syntax.flag(), "true");

    public static final List<Setting<?>> ALL = List.of(
            LANES,
            WINDOW,
            SEND_BUFFER,
            HANDSHAKE_TIMEOUT,
            ACTIVATION_TIMEOUT,
            LINGER,
            RETRY_BACKOFF,
            MAX_RETRY_BACKOFF,
            ZERO_COPY_THRESHOLD,
            RENDEZVOUS_THRESHOLD,
            ZERO_COPY_RECEIVE,
            SHARE_LINKS);

    private ConnectionSettings() {}

    /** Returns the wait before the next try, given the last wait or 0. */
    public static long nextBackoffNs(Settings settings, long lastNs) {
        return Math.min(settings.nanos(MAX_RETRY_BACKOFF), Math.max(2 * lastNs, settings.nanos(RETRY_BACKOFF)));
    }

    private static String printLanes(List<Lane> lanes) {
        return lanes.stream().map(Lane::label).collect(Collectors.joining(","));
    }

    private static List<Lane> parseLanes(String text) {
        List<Lane> lanes = Syntax.items(text).stream()
                .map(item -> Lane.valueOf(item.toUpperCase(Locale.ROOT)))
                .distinct()
                .toList();
        Syntax.require(!lanes.isEmpty() && !lanes.contains(Lane.PLAIN));
        return lanes;
    }

    private static Setting<Duration> time(String name, String min, String defaultText) {
        return Setting.of(name, Syntax.duration(min, "24h"), defaultText);
    }
}
