package dev.nettyrdma;

import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.shm.ShmLane;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.link.RailSettings;
import dev.nettyrdma.internal.settings.Setting;
import io.netty.channel.ChannelOption;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The per-channel settings. Each overrides the {@link RdmaIoHandlerConfig}, which overrides the system property, which
 * overrides the environment. Set on a server channel, an option also holds for the connections that it accepts.
 * {@link ChannelOption#SO_RCVBUF} sets the window, and {@link ChannelOption#SO_SNDBUF} the send buffer.
 */
public final class RdmaChannelOption {
    /** The setting behind each option. */
    static final Map<ChannelOption<?>, Setting<?>> SETTINGS = new LinkedHashMap<>();

    /** The lanes allowed, best first. The client's order counts. Without TCP, payload never goes on the socket. */
    public static final ChannelOption<List<Lane>> LANES = of("LANES", ConnectionSettings.LANES);
    /**
     * {@code auto}, on a client and on its server channel: connections start as plain TCP and move to a better lane if
     * both ends find each other. Or, also beside {@code auto}, the addresses at which a client expects netty-rdma, such
     * as {@code 10.0.0.0/8:9000}; it speaks plain TCP to others.
     */
    public static final ChannelOption<String> PEERS = of("PEERS", SocketSettings.PEERS);
    /** With {@code auto}: whether ends on different hosts look for each other, over UDP on the listener's port. */
    public static final ChannelOption<Boolean> AUTO_UDP = of("AUTO_UDP", SocketSettings.AUTO_UDP);
    /** With {@code auto}: the longest that a write, or the end of the output, waits for an answer from the other end. */
    public static final ChannelOption<Duration> AUTO_WAIT = of("AUTO_WAIT", SocketSettings.AUTO_WAIT);
    /** Whether a connection that began with a hello may leave its socket although that goes through a proxy. */
    public static final ChannelOption<Boolean> BYPASS_PROXY = of("BYPASS_PROXY", SocketSettings.BYPASS_PROXY);
    /** How often the socket carries a few bytes while the stream flows on another lane; zero for never. */
    public static final ChannelOption<Duration> HEARTBEAT = of("HEARTBEAT", SocketSettings.HEARTBEAT);
    /** On a server channel: whether ordinary TCP clients are served too. */
    public static final ChannelOption<Boolean> ACCEPT_PLAIN = of("ACCEPT_PLAIN", SocketSettings.ACCEPT_PLAIN);
    /** On a server channel: how long a new client may be silent before it is taken for an ordinary one. */
    public static final ChannelOption<Duration> PLAIN_GRACE = of("PLAIN_GRACE", SocketSettings.PLAIN_GRACE);
    /** On a server channel: how many handshakes may be under way. Further clients wait in the kernel's backlog. */
    public static final ChannelOption<Integer> MAX_HANDSHAKES = of("MAX_HANDSHAKES", SocketSettings.MAX_HANDSHAKES);
    /** How long the hello, and each attempt to build a lane, may take. */
    public static final ChannelOption<Duration> HANDSHAKE_TIMEOUT =
            of("HANDSHAKE_TIMEOUT", ConnectionSettings.HANDSHAKE_TIMEOUT);
    /** How long a channel waits for its best lane before it becomes active anyway, to switch later. */
    public static final ChannelOption<Duration> ACTIVATION_TIMEOUT =
            of("ACTIVATION_TIMEOUT", ConnectionSettings.ACTIVATION_TIMEOUT);
    /** How long the close future waits for a peer that takes no bytes, unless {@code SO_LINGER} is set. */
    public static final ChannelOption<Duration> LINGER = of("LINGER", ConnectionSettings.LINGER);
    /** How long the peer's host may be silent before the connection fails; zero for ever. */
    public static final ChannelOption<Duration> PEER_TIMEOUT = of("PEER_TIMEOUT", SocketSettings.PEER_TIMEOUT);
    /** On a server's connections: the first wait before a better lane is tried again. It doubles each time. */
    public static final ChannelOption<Duration> RETRY_BACKOFF = of("RETRY_BACKOFF", ConnectionSettings.RETRY_BACKOFF);
    /** The longest such wait. */
    public static final ChannelOption<Duration> MAX_RETRY_BACKOFF =
            of("MAX_RETRY_BACKOFF", ConnectionSettings.MAX_RETRY_BACKOFF);

    /** On a server's connections: the bytes in each of SHM's two rings, rounded down to a power of two. */
    public static final ChannelOption<Integer> SHM_RING_SIZE = of("SHM_RING_SIZE", ShmLane.RING_SIZE);

    /** A directory that containers on one host share, through which they reach SHM; empty for none. */
    public static final ChannelOption<String> SHM_DIRECTORY = of("SHM_DIRECTORY", ShmLane.DIRECTORY);

    /** The RDMA device, such as {@code mlx5_0}; empty to have it chosen. */
    public static final ChannelOption<String> DEVICE = of("DEVICE", NicSettings.DEVICE);
    /** The adapter ports that a connection may spread over: {@code auto}, a count, or a list of devices. */
    public static final ChannelOption<String> RAILS = of("RAILS", NicSettings.RAILS);
    /** The queue pairs on each of those ports. The larger of the two ends' values holds. */
    public static final ChannelOption<Integer> QUEUE_PAIRS = of("QUEUE_PAIRS", RailSettings.QUEUE_PAIRS);
    /** The bytes of bulk traffic within a second that call for more ports and queue pairs; 0 for any traffic. */
    public static final ChannelOption<Integer> RAIL_THRESHOLD = of("RAIL_THRESHOLD", RailSettings.RAIL_THRESHOLD);
    /** The shortest silence of an adapter's path that may lead to its frames being sent another way. */
    public static final ChannelOption<Duration> LATE_AFTER = of("LATE_AFTER", RailSettings.LATE_AFTER);
    /** The device's port; -1 to have it chosen. */
    public static final ChannelOption<Integer> PORT = of("PORT", NicSettings.PORT);
    /** The index in the port's GID table; -1 to have it chosen. */
    public static final ChannelOption<Integer> GID_INDEX = of("GID_INDEX", NicSettings.GID_INDEX);
    /** The InfiniBand partition key; -1 for the first in the port's table. */
    public static final ChannelOption<Integer> PKEY = of("PKEY", NicSettings.PKEY);
    /** The most payload in one RC packet, for a path that carries less than its ports; -1 for the ports' own. */
    public static final ChannelOption<Integer> MTU = of("MTU", NicSettings.MTU);
    /** The traffic class of RDMA packets: DSCP in the upper six bits. */
    public static final ChannelOption<Integer> TRAFFIC_CLASS = of("TRAFFIC_CLASS", NicSettings.TRAFFIC_CLASS);
    /** The service level of RDMA packets. */
    public static final ChannelOption<Integer> SERVICE_LEVEL = of("SERVICE_LEVEL", NicSettings.SERVICE_LEVEL);
    /** RC's wait for an acknowledgement: 4.096 microseconds times two to this power. */
    public static final ChannelOption<Integer> RC_TIMEOUT = of("RC_TIMEOUT", NicSettings.RC_TIMEOUT);
    /** How often RC resends before the lane fails. */
    public static final ChannelOption<Integer> RC_RETRY_COUNT = of("RC_RETRY_COUNT", NicSettings.RC_RETRY_COUNT);
    /** How often RC resends to a receiver that is not ready; 7 is for ever. */
    public static final ChannelOption<Integer> RC_RNR_RETRY_COUNT =
            of("RC_RNR_RETRY_COUNT", NicSettings.RC_RNR_RETRY_COUNT);
    /** The first UDP source port for RoCEv2 connections, which count up from it; 0 leaves it to the driver. */
    public static final ChannelOption<Integer> UDP_SPORT_BASE = of("UDP_SPORT_BASE", NicSettings.UDP_SPORT_BASE);
    /** How long SRD waits for the answer to its control request. */
    public static final ChannelOption<Duration> SRD_CONTROL_TIMEOUT =
            of("SRD_CONTROL_TIMEOUT", NicSettings.SRD_CONTROL_TIMEOUT);

    /** The largest payload, in bytes, that is sent inline in its work request. */
    public static final ChannelOption<Integer> INLINE_THRESHOLD = of("INLINE_THRESHOLD", NicSettings.INLINE_THRESHOLD);
    /** The smallest payload, in bytes, that is sent from registered memory, or received, without a copy. */
    public static final ChannelOption<Integer> ZERO_COPY_THRESHOLD =
            of("ZERO_COPY_THRESHOLD", ConnectionSettings.ZERO_COPY_THRESHOLD);
    /** The smallest buffer, in bytes, that the receiver pulls with RDMA READ, if its memory allows that. */
    public static final ChannelOption<Integer> RENDEZVOUS_THRESHOLD =
            of("RENDEZVOUS_THRESHOLD", ConnectionSettings.RENDEZVOUS_THRESHOLD);
    /** Whether large payloads go up the pipeline in the registered memory that they arrived in. */
    public static final ChannelOption<Boolean> ZERO_COPY_RECEIVE =
            of("ZERO_COPY_RECEIVE", ConnectionSettings.ZERO_COPY_RECEIVE);
    /** Whether connections between the same two event loops share their rings or queue pair. */
    public static final ChannelOption<Boolean> SHARE_LINKS = of("SHARE_LINKS", ConnectionSettings.SHARE_LINKS);

    private RdmaChannelOption() {}

    /** Returns null for an option that is not one of these. */
    @SuppressWarnings("unchecked") // of() pairs only equal types.
    static <T> @Nullable Setting<T> settingOf(ChannelOption<T> option) {
        return (Setting<T>) SETTINGS.get(option);
    }

    private static <T> ChannelOption<T> of(String name, Setting<T> setting) {
        ChannelOption<T> option = ChannelOption.valueOf(RdmaChannelOption.class, name);
        SETTINGS.put(option, setting);
        return option;
    }
}
