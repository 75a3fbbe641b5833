package dev.nettyrdma.internal.lane.tcp;

import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.netty.NativeSocket.Option;
import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.settings.Syntax;
import java.io.IOException;
import java.time.Duration;
import java.util.List;

/** The settings of the wireup socket, all read from the channel. */
public final class SocketSettings {
    public static final Setting<String> PEERS = Setting.of("peers", Peers.SYNTAX, "all");
    public static final Setting<Boolean> ACCEPT_PLAIN = Setting.of("acceptPlain", Syntax.flag(), "true");
    public static final Setting<Duration> PLAIN_GRACE = Setting.of("plainGrace", Syntax.duration("0", "24h"), "500ms");
    public static final Setting<Integer> MAX_HANDSHAKES =
            Setting.of("maxHandshakes", Syntax.integer(1, 1 << 20), "1024");
    public static final Setting<Duration> PEER_TIMEOUT = Setting.of("peerTimeout", Syntax.duration("0", "24h"), "60s");
    public static final Setting<Duration> HEARTBEAT = Setting.of("heartbeat", Syntax.duration("0", "24h"), "500ms");
    public static final Setting<Boolean> BYPASS_PROXY = Setting.of("bypassProxy", Syntax.flag(), "false");
    public static final Setting<Boolean> AUTO_UDP = Setting.of("auto.udp", Syntax.flag(), "true");
    public static final Setting<Duration> AUTO_WAIT = Setting.of("auto.wait", Syntax.duration("1ms", "24h"), "20ms");

    public static final List<Setting<?>> ALL = List.of(
            PEERS,
            AUTO_UDP,
            AUTO_WAIT,
            ACCEPT_PLAIN,
            PLAIN_GRACE,
            MAX_HANDSHAKES,
            BYPASS_PROXY,
            PEER_TIMEOUT,
            HEARTBEAT);

    private static final int MAX_KEEPALIVE_SECONDS = 32767;

    private SocketSettings() {}

    /**
     * Has the kernel watch for a dead host. It does not mistake a process that is only paused for one, unless that
     * process's socket stays full for the whole timeout.
     */
    public static void applyPeerTimeout(NativeSocket socket, Settings settings) throws IOException {
        Duration timeout = settings.get(PEER_TIMEOUT);
        socket.set(Option.SO_KEEPALIVE, timeout.isPositive() ? 1 : 0);
        socket.set(
                Option.TCP_USER_TIMEOUT,
                timeout.isPositive() ? Math.clamp(timeout.toMillis(), 1, Integer.MAX_VALUE) : 0);
        if (timeout.isPositive()) {
            socket.set(Option.TCP_KEEPIDLE, Math.clamp(timeout.toSeconds() / 2, 1, MAX_KEEPALIVE_SECONDS));
            socket.set(Option.TCP_KEEPINTVL, Math.clamp(timeout.toSeconds() / 10, 1, MAX_KEEPALIVE_SECONDS));
        }
    }
}
