package dev.nettyrdma.agent.channel;

import dev.nettyrdma.AgentAccess;
import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.agent.rewrite.Forwarding;
import dev.nettyrdma.internal.netty.NativeSocket;
import io.netty.channel.Channel;
import io.netty.channel.ChannelConfig;
import io.netty.channel.ChannelOption;
import io.netty.channel.epoll.EpollChannelOption;
import io.netty.channel.epoll.EpollServerChannelConfig;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.epoll.EpollSocketChannelConfig;
import io.netty.channel.epoll.LinuxSocket;
import io.netty.channel.unix.Socket;
import java.lang.reflect.Constructor;
import java.net.InetSocketAddress;
import java.util.Objects;

/** An epoll channel shares its socket with its delegate, so {@code tcpInfo()} and all of epoll's options keep working. */
final class EpollTransport implements Transport {
    @Override
    public void convert(Channel facade, NettyConverter converter) throws ReflectiveOperationException {
        Facade parts = new Facade(facade);
        if (facade instanceof EpollServerSocketChannel listener) {

            // Before a child needs them, when it would be too late to leave the listener alone.
            ChildConstructors.check();
            boolean reuseAddress = listener.config().isReuseAddress();
            RdmaServerSocketChannel delegate = AgentAccess.newListener(new NativeSocket((Socket) listener.fd()));
            delegate.config()
                    .setReuseAddress(reuseAddress)
                    .setBacklog(listener.config().getBacklog());
            if (listener.config().getTcpFastopen() > 0) {
                delegate.config()
                        .setOption(ChannelOption.TCP_FASTOPEN, listener.config().getTcpFastopen());
            }
            copyOptions(listener.config(), EpollServerChannelConfig.class, delegate);
            parts.attach(delegate, this, converter);
        } else {
            EpollSocketChannel client = (EpollSocketChannel) facade;
            EpollSocketChannelConfig config = client.config();

            RdmaSocketChannel delegate = AgentAccess.newChannel(new NativeSocket((Socket) client.fd()));
            delegate.config()
                    .setTcpNoDelay(config.isTcpNoDelay())
                    .setSoLinger(config.getSoLinger())
                    .setAllowHalfClosure(config.isAllowHalfClosure());
            delegate.config().setOption(ChannelOption.TCP_FASTOPEN_CONNECT, config.isTcpFastOpenConnect());
            if (config.isKeepAlive()) {
                delegate.config().setKeepAlive(true);
            }
            copyOptions(config, EpollSocketChannelConfig.class, delegate);
            // The delegate lingers by itself. On the socket, the option would block the loop.
            config.setSoLinger(-1);
            parts.attach(delegate, this, converter);
        }
    }

    /** Gives the delegate those of {@link Forwarding#options} that the application has set so far. */
    private static void copyOptions(ChannelConfig config, Class<?> type, Channel delegate)
            throws ReflectiveOperationException {
        for (String name :
                Objects.requireNonNull(Forwarding.of(type.getName())).options().values()) {
            if (Facade.field(type, Forwarding.fieldFor(name)).get(config) instanceof Integer value) {
                @SuppressWarnings("unchecked") // Their setters take an int.
                var option = (ChannelOption<Integer>)
                        EpollChannelOption.class.getField(name).get(null);
                delegate.config().setOption(option, value);
            }
        }
    }

    @Override
    public Channel newChild(Channel listener, RdmaSocketChannel delegate, NettyConverter converter)
            throws ReflectiveOperationException {
        NativeSocket accepted = AgentAccess.socketOf(delegate);
        // A connection can end in the backlog and still have bytes to read. Its descriptor may be another's by now.
        NativeSocket socket = accepted.isOpen() ? accepted : NativeSocket.tcp();
        LinuxSocket shared = ChildConstructors.SOCKET.newInstance(socket.fd());
        Channel child = ChildConstructors.CHANNEL.newInstance(listener, shared, delegate.remoteAddress());
        socket.shareWith(shared);
        new Facade(child).attach(delegate, this, converter);
        if (socket != accepted) {
            child.closeFuture().addListener(_ -> socket.close());
        }
        return child;
    }

    private static final class ChildConstructors {
        static final Constructor<LinuxSocket> SOCKET = find(LinuxSocket.class, int.class);
        static final Constructor<EpollSocketChannel> CHANNEL =
                find(EpollSocketChannel.class, Channel.class, LinuxSocket.class, InetSocketAddress.class);

        /** Loading the class is the check. */
        static void check() {}

        private static <T> Constructor<T> find(Class<T> type, Class<?>... parameters) {
            try {
                Constructor<T> constructor = type.getDeclaredConstructor(parameters);
                constructor.setAccessible(true);
                return constructor;
            } catch (NoSuchMethodException e) {
                throw new LinkageError("this Netty lacks " + e.getMessage(), e);
            }
        }
    }
}
