package dev.nettyrdma.examples.net;

import dev.nettyrdma.Rdma;
import dev.nettyrdma.RdmaIoHandler;
import dev.nettyrdma.RdmaIoHandlerConfig;
import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.RdmaSocketChannel;
import io.netty.channel.Channel;
import io.netty.channel.IoHandlerFactory;
import io.netty.channel.SelectStrategy;
import io.netty.channel.ServerChannel;
import io.netty.channel.epoll.Epoll;
import io.netty.channel.epoll.EpollDomainSocketChannel;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollServerDomainSocketChannel;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.channel.uring.IoUring;
import io.netty.channel.uring.IoUringIoHandler;
import io.netty.channel.uring.IoUringIoHandlerConfig;
import io.netty.channel.uring.IoUringServerSocketChannel;
import io.netty.channel.uring.IoUringSocketChannel;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** All that differs between transports: the IoHandler factory and two channel classes. */
public enum Transport {
    RDMA(RdmaServerSocketChannel.class, RdmaSocketChannel.class),
    EPOLL(EpollServerSocketChannel.class, EpollSocketChannel.class),
    IO_URING(IoUringServerSocketChannel.class, IoUringSocketChannel.class),
    NIO(NioServerSocketChannel.class, NioSocketChannel.class),
    /** Epoll that never sleeps; a benchmark peer. */
    EPOLL_BUSY(EpollServerSocketChannel.class, EpollSocketChannel.class),
    /** Epoll on Unix sockets; a benchmark peer. */
    UNIX(EpollServerDomainSocketChannel.class, EpollDomainSocketChannel.class);

    private final Class<? extends ServerChannel> serverChannel;
    private final Class<? extends Channel> channel;

    Transport(Class<? extends ServerChannel> serverChannel, Class<? extends Channel> channel) {
        this.serverChannel = serverChannel;
        this.channel = channel;
    }

    public Class<? extends ServerChannel> serverChannel() {
        return serverChannel;
    }

    public Class<? extends Channel> channel() {
        return channel;
    }

    IoHandlerFactory newFactory(RdmaIoHandlerConfig config) {
        return switch (this) {
            case RDMA -> RdmaIoHandler.newFactory(config);
            case EPOLL, UNIX -> EpollIoHandler.newFactory();
            // The default completion queue overflows with thousands of busy connections.
            case IO_URING ->
                IoUringIoHandler.newFactory(
                        new IoUringIoHandlerConfig().setRingSize(4096).setCqSize(32_768));
            case NIO -> NioIoHandler.newFactory();
            case EPOLL_BUSY -> EpollIoHandler.newFactory(0, () -> (_, _) -> SelectStrategy.BUSY_WAIT);
        };
    }

    public @Nullable Throwable unavailabilityCause() {
        return switch (this) {
            case RDMA -> Rdma.unavailabilityCause();
            case EPOLL, EPOLL_BUSY, UNIX -> Epoll.unavailabilityCause();
            case IO_URING -> IoUring.unavailabilityCause();
            case NIO -> null;
        };
    }

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
