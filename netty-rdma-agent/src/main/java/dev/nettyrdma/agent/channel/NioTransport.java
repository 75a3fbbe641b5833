package dev.nettyrdma.agent.channel;

import dev.nettyrdma.AgentAccess;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.internal.netty.NativeSocket;
import io.netty.channel.Channel;
import io.netty.channel.ChannelOption;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.nio.AbstractNioChannel;
import io.netty.channel.socket.ServerSocketChannel;
import io.netty.channel.socket.SocketProtocolFamily;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.channel.unix.Socket;
import java.io.IOException;
import java.net.SocketOption;
import java.net.StandardProtocolFamily;
import java.nio.channels.NetworkChannel;
import java.nio.channels.SocketChannel;
import java.util.Objects;

/** The JDK lends nobody its socket. So the delegate of an NIO channel gets a new one, with the same options. */
final class NioTransport implements Transport {
    @Override
    public void convert(Channel facade, NettyConverter converter) throws IOException, ReflectiveOperationException {
        Facade parts = new Facade(facade);
        NetworkChannel jdk =
                (NetworkChannel) ((AbstractNioChannel) facade).unsafe().ch();
        if (jdk.getClass().getModule() != Object.class.getModule() || jdk.getLocalAddress() != null) {
            throw new UnsupportedOperationException("its socket is bound already, or is not the JDK's own");
        }
        Object family = Facade.field(jdk.getClass(), "family").get(jdk);
        if (family == StandardProtocolFamily.UNIX) {
            throw new UnsupportedOperationException("it is a Unix socket");
        }
        boolean listener = facade instanceof ServerSocketChannel;
        NativeSocket socket = newSocket(family);
        try (NetworkChannel fresh = listener ? java.nio.channels.ServerSocketChannel.open() : SocketChannel.open()) {
            Channel delegate = listener ? AgentAccess.newListener(socket) : AgentAccess.newChannel(socket);
            NioOptions options = new NioOptions(delegate);
            for (SocketOption<?> option : jdk.supportedOptions()) {
                Object value = jdk.getOption(option);
                // Netty turns this one on, and so does the delegate.
                boolean changed =
                        option.name().equals("TCP_NODELAY") || !Objects.equals(value, fresh.getOption(option));
                if (changed && !options.set(option.name(), value)) {
                    throw new UnsupportedOperationException("it sets the option " + option.name());
                }
            }
            ChannelOption<?> nettys = listener ? ChannelOption.SO_BACKLOG : ChannelOption.ALLOW_HALF_CLOSURE;
            copy(nettys, facade, delegate);
            if (delegate instanceof RdmaSocketChannel connection) {
                AgentAccess.readAsNio(connection);
            }
            parts.attach(delegate, this, converter);
            parts.forwardOptions(options);
        } catch (IOException | ReflectiveOperationException | RuntimeException e) {
            socket.close();
            throw e;
        }
        jdk.close();
    }

    @Override
    public Channel newChild(Channel listener, RdmaSocketChannel delegate, NettyConverter converter)
            throws IOException, ReflectiveOperationException {
        try (SocketChannel unused = SocketChannel.open()) {
            Channel child = new NioSocketChannel(listener, unused);
            AgentAccess.readAsNio(delegate);
            Facade parts = new Facade(child);
            parts.attach(delegate, this, converter);
            parts.forwardOptions(new NioOptions(delegate));
            return child;
        }
    }

    /** A listener that was made for IPv4 must not come to serve IPv6 too. */
    private static NativeSocket newSocket(Object family) {
        return family == StandardProtocolFamily.INET
                ? new NativeSocket((Socket) new EpollSocketChannel(SocketProtocolFamily.INET).fd())
                : NativeSocket.tcp();
    }

    private static <T> void copy(ChannelOption<T> option, Channel from, Channel to) {
        to.config().setOption(option, from.config().getOption(option));
    }
}
