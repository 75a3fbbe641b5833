package dev.nettyrdma.internal.lane.tcp;

import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Syntax;
import java.time.Duration;
import java.util.List;

/** The settings of the wireup socket, all read from the channel. */
public final class SocketSettings {
    public static final Setting<String> PEERS = Setting.of("peers", Peers.SYNTAX, "all");
    public static final Setting<Boolean> ACCEPT_PLAIN = Setting.of("acceptPlain", Syntax.flag(), "true");
    public static final Setting<Duration> PLAIN_GRACE =
            Setting.of("plainGrace", Syntax.duration("1ms", "24h"), "500ms");
    public static final Setting<Integer> MAX_HANDSHAKES =
            Setting.of("maxHandshakes", Syntax.integer(1, 1 << 20), "1024");
    public static final Setting<Duration> PEER_TIMEOUT = Setting.of("peerTimeout", Syntax.duration("0", "24h"), "60s");

    public static final List<Setting<?>> ALL = List.of(PEERS, ACCEPT_PLAIN, PLAIN_GRACE, MAX_HANDSHAKES, PEER_TIMEOUT);

    private SocketSettings() {}
}
