package dev.nettyrdma.examples.net;

import dev.nettyrdma.RdmaIoHandlerConfig;
import io.netty.channel.Channel;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.group.ChannelGroup;
import io.netty.channel.group.DefaultChannelGroup;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * A {@link Node}'s event loops. Those of io_uring are shared and never shut down, because with Netty 4.2.21 on Linux
 * 7.3 that corrupts the native heap; closing ends only their channels.
 */
final class Loops {
    private static final int SHUTDOWN_SECONDS = 5;
    private static final Map<Integer, EventLoopGroup> IO_URING_BY_SIZE = new ConcurrentHashMap<>();

    private final EventLoopGroup group;
    /** Null where shutting the group down closes them. */
    private final @Nullable ChannelGroup channels;

    Loops(Transport transport, int size, RdmaIoHandlerConfig config) {
        if (transport == Transport.IO_URING) {
            group = IO_URING_BY_SIZE.computeIfAbsent(
                    size,
                    _ -> new MultiThreadIoEventLoopGroup(
                            size,
                            new DefaultThreadFactory("io-uring", true, Thread.MAX_PRIORITY),
                            transport.newFactory(config)));
            channels = new DefaultChannelGroup(group.next(), true);
        } else {
            group = new MultiThreadIoEventLoopGroup(size, transport.newFactory(config));
            channels = null;
        }
    }

    EventLoopGroup group() {
        return group;
    }

    /** Has a registered channel end with these loops. */
    Channel adopt(Channel channel) {
        if (channels != null) {
            channels.add(channel);
        }
        return channel;
    }

    void close() {
        var closed =
                channels == null ? group.shutdownGracefully(0, SHUTDOWN_SECONDS, TimeUnit.SECONDS) : channels.close();
        closed.awaitUninterruptibly(2 * SHUTDOWN_SECONDS, TimeUnit.SECONDS);
    }
}
