package dev.nettyrdma.agent.rewrite;

import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What turns one of Netty's classes into a facade. The class gets a field for a delegate, and while that is set, some
 * of its methods call the delegate instead of running. Each class of a hierarchy has its own field, so one that could
 * not be changed harms no other.
 *
 * @param delegateType the interface that declares the methods
 * @param options the channel option for each setter that the interface lacks, or whose earlier use must be known
 */
public record Forwarding(String delegateType, List<String> methods, Map<String, String> options) {
    public static final String FIELD = "nettyRdma$delegate";

    private static final Forwarding STATE = of("channel.Channel", "isOpen isActive");
    private static final Forwarding DUPLEX = of(
            "channel.socket.DuplexChannel",
            "isActive isInputShutdown isOutputShutdown isShutdown shutdownInput shutdownOutput shutdown");
    private static final Forwarding NIO_OPTIONS = of("channel.ChannelConfig", "getOptions getOption setOption");

    /** An epoll channel shares its socket with its delegate, so the options that only the kernel reads are not here. */
    private static final Map<String, Forwarding> BY_CLASS = Map.ofEntries(
            Map.entry(
                    "channel.AbstractChannel",
                    of("channel.Channel", "eventLoop isRegistered localAddress remoteAddress")),
            Map.entry(
                    "channel.DefaultChannelPipeline$HeadContext",
                    of(
                            "channel.ChannelInboundHandler",
                            "channelActive channelRead userEventTriggered exceptionCaught")),
            Map.entry(
                    "channel.DefaultChannelConfig",
                    properties(
                            "channel.ChannelConfig",
                            "ConnectTimeoutMillis MaxMessagesPerRead WriteSpinCount Allocator RecvByteBufAllocator"
                                    + " AutoRead AutoClose WriteBufferHighWaterMark WriteBufferLowWaterMark"
                                    + " WriteBufferWaterMark MessageSizeEstimator")),
            Map.entry("channel.epoll.AbstractEpollChannel", STATE),
            Map.entry("channel.epoll.AbstractEpollStreamChannel", DUPLEX),
            Map.entry(
                    "channel.epoll.EpollSocketChannelConfig",
                    properties("channel.socket.SocketChannelConfig", "TcpNoDelay KeepAlive SoLinger AllowHalfClosure")
                            .with(Map.of(
                                    "setSendBufferSize",
                                    "SO_SNDBUF",
                                    "setReceiveBufferSize",
                                    "SO_RCVBUF",
                                    "setTrafficClass",
                                    "IP_TOS",
                                    "setTcpUserTimeout",
                                    "TCP_USER_TIMEOUT",
                                    "setTcpKeepIdle",
                                    "TCP_KEEPIDLE",
                                    "setTcpKeepIntvl",
                                    "TCP_KEEPINTVL",
                                    "setTcpKeepCnt",
                                    "TCP_KEEPCNT"))),
            Map.entry(
                    "channel.epoll.EpollServerChannelConfig",
                    properties("channel.socket.ServerSocketChannelConfig", "Backlog")
                            .with(Map.of("setReceiveBufferSize", "SO_RCVBUF"))),
            Map.entry("channel.nio.AbstractNioChannel", STATE),
            Map.entry("channel.socket.nio.NioSocketChannel", DUPLEX),
            Map.entry("channel.socket.nio.NioServerSocketChannel", STATE),
            Map.entry("channel.socket.nio.NioSocketChannel$NioSocketChannelConfig", NIO_OPTIONS),
            Map.entry("channel.socket.nio.NioServerSocketChannel$NioServerSocketChannelConfig", NIO_OPTIONS),
            Map.entry(
                    "channel.socket.DefaultSocketChannelConfig",
                    properties(
                            "channel.socket.SocketChannelConfig",
                            "TcpNoDelay KeepAlive SoLinger AllowHalfClosure SendBufferSize ReceiveBufferSize"
                                    + " TrafficClass ReuseAddress PerformancePreferences")),
            Map.entry(
                    "channel.socket.DefaultServerSocketChannelConfig",
                    properties(
                            "channel.socket.ServerSocketChannelConfig",
                            "Backlog ReceiveBufferSize ReuseAddress PerformancePreferences")));

    /** Returns null for a class that forwards nothing. */
    public static @Nullable Forwarding of(String className) {
        return BY_CLASS.get(NettyPackage.nameWithin(className));
    }

    private static Forwarding of(String delegateType, String methods) {
        return new Forwarding(delegateType, List.of(methods.split(" ")), Map.of());
    }

    private static Forwarding properties(String delegateType, String names) {
        return new Forwarding(
                delegateType,
                Stream.of(names.split(" "))
                        .flatMap(name -> Stream.of("get" + name, "is" + name, "set" + name))
                        .toList(),
                Map.of());
    }

    private Forwarding with(Map<String, String> setters) {
        return new Forwarding(delegateType, methods, setters);
    }

    /** Names the field that keeps what an option was set to before there was a delegate. */
    public static String fieldFor(String option) {
        return "nettyRdma$" + option;
    }
}
