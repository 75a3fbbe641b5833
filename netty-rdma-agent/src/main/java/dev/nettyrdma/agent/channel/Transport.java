package dev.nettyrdma.agent.channel;

import dev.nettyrdma.RdmaSocketChannel;
import io.netty.channel.Channel;
import java.io.IOException;

/** What differs between making facades of epoll's channels and of NIO's. */
sealed interface Transport permits EpollTransport, NioTransport {
    /**
     * Gives a new client or listener a delegate. If it throws, the channel is as it was.
     *
     * @throws UnsupportedOperationException with the reason, if the channel is set up in a way that no delegate can serve
     */
    void convert(Channel facade, NettyConverter converter) throws IOException, ReflectiveOperationException;

    /** Returns a facade for a connection that the delegate of {@code listener} has accepted. */
    Channel newChild(Channel listener, RdmaSocketChannel delegate, NettyConverter converter)
            throws IOException, ReflectiveOperationException;
}
