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

    /** Runs {@code action} when a connection has left PLAIN's socket, has closed, or is not expected to. */
    public static void whenSettled(RdmaSocketChannel channel, Runnable action) {
        channel.withConnection(_ -> action.run(), _ -> action.run());
    }

    public static NativeSocket socketOf(RdmaSocketChannel channel) {
        return channel.socket;
    }
}
