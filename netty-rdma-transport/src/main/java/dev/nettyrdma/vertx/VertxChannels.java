package dev.nettyrdma.vertx;

import dev.nettyrdma.Rdma;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.RdmaSocketChannel;
import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFactory;
import io.netty.channel.IoHandlerFactory;
import io.netty.channel.ServerChannel;
import io.netty.channel.socket.DatagramChannel;
import io.vertx.core.datagram.DatagramSocketOptions;
import io.vertx.core.net.TcpConfig;
import io.vertx.core.net.TcpOption;
import io.vertx.core.spi.transport.Transport;
import java.net.SocketAddress;
import java.time.Duration;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Our channels for TCP, and those of Vert.x's epoll transport, on the same loops, for UDP and Unix sockets. That
 * transport also passes on the socket options, because our channels take epoll's.
 */
final class VertxChannels implements Transport {
    /** Null where the transport is not available. */
    private final @Nullable IoHandlerFactory factory;

    VertxChannels(@Nullable IoHandlerFactory factory) {
        this.factory = factory;
    }

    private static Transport epoll() {
        return io.vertx.core.transport.Transport.EPOLL.implementation();
    }

    @Override
    public boolean isAvailable() {
        return Rdma.isAvailable();
    }

    @Override
    public @Nullable Throwable unavailabilityCause() {
        return Rdma.unavailabilityCause();
    }

    @Override
    public IoHandlerFactory ioHandlerFactory() {
        Rdma.ensureAvailability();
        return Objects.requireNonNull(factory);
    }

    @Override
    public boolean supportsDomainSockets() {
        return true;
    }

    @Override
    public SocketAddress convert(io.vertx.core.net.SocketAddress address) {
        return epoll().convert(address);
    }

    @Override
    public io.vertx.core.net.SocketAddress convert(SocketAddress address) {
        return epoll().convert(address);
    }

    @Override
    public ChannelFactory<? extends Channel> channelFactory(boolean domainSocket) {
        return domainSocket ? epoll().channelFactory(true) : () -> copyingReceives(new RdmaSocketChannel());
    }

    @Override
    public ChannelFactory<? extends ServerChannel> serverChannelFactory(boolean domainSocket) {
        return domainSocket ? epoll().serverChannelFactory(true) : () -> copyingReceives(new RdmaServerSocketChannel());
    }

    /** Vert.x releases only the buffers of Netty's own allocators, so one in registered memory would be lost. */
    private static <C extends Channel> C copyingReceives(C channel) {
        channel.config().setOption(RdmaChannelOption.ZERO_COPY_RECEIVE, false);
        return channel;
    }

    @Override
    @SuppressWarnings("deprecation") // Vert.x's signature.
    public DatagramChannel datagramChannel(io.netty.channel.socket.InternetProtocolFamily family) {
        return epoll().datagramChannel(family);
    }

    @Override
    public ChannelFactory<? extends DatagramChannel> datagramChannelFactory() {
        return epoll().datagramChannelFactory();
    }

    @Override
    public void configure(DatagramChannel channel, DatagramSocketOptions options) {
        epoll().configure(channel, options);
    }

    @Override
    public void configure(TcpConfig config, boolean domainSocket, Bootstrap bootstrap) {
        TcpConfig effective = withoutZeroTimeout(config);
        epoll().configure(effective, domainSocket, bootstrap);
        if (!domainSocket) {
            bootstrap.option(RdmaChannelOption.PEER_TIMEOUT, peerTimeout(effective));
        }
    }

    @Override
    public void configure(TcpConfig config, boolean domainSocket, ServerBootstrap bootstrap) {
        TcpConfig effective = withoutZeroTimeout(config);
        epoll().configure(effective, domainSocket, bootstrap);
        if (!domainSocket) {
            bootstrap.option(RdmaChannelOption.PEER_TIMEOUT, peerTimeout(effective));
        }
    }

    /** A user timeout of zero asks for the default, so it must not switch the default peer timeout off. */
    private static TcpConfig withoutZeroTimeout(TcpConfig config) {
        return Objects.equals(config.getOption(TcpOption.USER_TIMEOUT), 0)
                ? new TcpConfig(config).setOption(TcpOption.USER_TIMEOUT, null)
                : config;
    }

    /** The peer timeout also times the probes that an idle connection needs. Null leaves the option alone. */
    private static @Nullable Duration peerTimeout(TcpConfig config) {
        Integer millis = config.getOption(TcpOption.USER_TIMEOUT);
        return millis == null ? null : Duration.ofMillis(millis);
    }
}
