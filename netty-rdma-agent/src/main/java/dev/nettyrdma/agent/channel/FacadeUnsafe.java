package dev.nettyrdma.agent.channel;

import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.internal.netty.ForwardingUnsafe;
import io.netty.channel.Channel;
import io.netty.channel.ChannelInboundHandler;
import io.netty.channel.ChannelPromise;
import io.netty.channel.EventLoop;
import io.netty.channel.nio.AbstractNioChannel.NioUnsafe;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.nio.channels.SelectableChannel;
import java.time.Duration;
import java.util.concurrent.RejectedExecutionException;
import org.jspecify.annotations.Nullable;

/** Takes a facade's operations to its delegate. It is NIO's kind of {@code Unsafe}, since NIO's channels cast theirs. */
final class FacadeUnsafe extends ForwardingUnsafe implements NioUnsafe {
    final ChannelInboundHandler head;

    final Channel delegate;

    private final Channel facade;
    private final Channel.Unsafe original;

    private final NettyConverter converter;

    FacadeUnsafe(Channel facade, Channel delegate, ChannelInboundHandler head, NettyConverter converter) {
        super(delegate.unsafe());
        this.facade = facade;
        this.delegate = delegate;
        this.head = head;
        this.converter = converter;
        original = facade.unsafe();
    }

    @Override
    public void register(EventLoop loop, ChannelPromise promise) {
        if (facade.parent() != null && !converter.allows(loop)) {
            stayPlain();
        }
        // Some frameworks pass a promise that takes no listener.
        unsafe.register(loop, promise);
        if (loop.inEventLoop()) {
            list();
        } else {
            try {
                loop.execute(this::list);
            } catch (RejectedExecutionException e) {
                // The registration has failed too.
            }
        }
    }

    private void list() {
        if (facade.isOpen() && converter.facades.add(facade)) {
            facade.closeFuture().addListener(_ -> converter.facades.remove(facade));
        }
    }

    @Override
    public void bind(SocketAddress local, ChannelPromise promise) {
        if (head instanceof ListenerHead) {
            filterPort(local);
        }
        unsafe.bind(local, promise);
    }

    @Override
    public void connect(SocketAddress remote, @Nullable SocketAddress local, ChannelPromise promise) {
        filterPort(remote);
        unsafe.connect(remote, local, promise);
    }

    private void filterPort(SocketAddress server) {
        if (server instanceof InetSocketAddress inet && !converter.filter.allowsPort(inet.getPort())) {
            stayPlain();
            converter.monitor.notice(
                    "port " + inet.getPort() + " stays on bare TCP, as includePorts or excludePorts asks");
        }
    }

    private void stayPlain() {
        delegate.config().setOption(RdmaChannelOption.PEERS, "none");
        delegate.config().setOption(RdmaChannelOption.PLAIN_GRACE, Duration.ZERO);
    }

    @Override
    public void write(Object message, ChannelPromise promise) {
        if (head instanceof ConnectionHead connection) {
            if (PipedBytes.isSplice(message)) {
                connection.piped().write(message, promise);
                return;
            }
            connection.onWrite(message);
        }
        unsafe.write(message, promise);
    }

    @Override
    public ChannelPromise voidPromise() {
        return original.voidPromise();
    }

    /** Returns the facade's own socket, which is closed. */
    @Override
    public SelectableChannel ch() {
        return ((NioUnsafe) original).ch();
    }

    /** Only NIO's handler calls this, and it never sees a facade. */
    @Override
    public void finishConnect() {}

    @Override
    public void read() {
        beginRead();
    }

    @Override
    public void forceFlush() {
        flush();
    }
}
