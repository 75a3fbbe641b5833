package dev.nettyrdma;

import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.settings.Settings;
import io.netty.channel.IoHandler;
import java.util.concurrent.Executor;

/** What the agent needs of the transport beyond its API. No application can see this class. */
public final class AgentAccess {
    private AgentAccess() {}

    public static IoHandler newHandler(Executor loop, IoHandler epoll, Settings settings) {
        return new RdmaIoHandler(loop, epoll, settings);
    }

    public static RdmaSocketChannel newChannel(NativeSocket unconnected) {
        return new RdmaSocketChannel(unconnected);
    }

    public static RdmaServerSocketChannel newListener(NativeSocket unbound) {
        return new RdmaServerSocketChannel(unbound);
    }

    /** Runs {@code action} if a connection closes on PLAIN, or once it is not expected to leave that lane. */
    public static void ifStaysPlain(RdmaSocketChannel channel, Runnable action) {
        channel.withConnection(_ -> {}, _ -> action.run());
    }

    /** Makes a channel that is not registered yet stay paused when its peer closes, as NIO's do. */
    public static void readAsNio(RdmaSocketChannel channel) {
        channel.readLoop.drainsOnHangUp(false);
    }

    /** Call it on the listener's loop. */
    public static void releaseUdpPort(RdmaServerSocketChannel listener) {
        listener.acceptor.releaseUdpPort();
    }

    public static NativeSocket socketOf(RdmaSocketChannel channel) {
        return channel.socket;
    }
}
