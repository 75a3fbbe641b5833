package dev.nettyrdma.reactor;

import dev.nettyrdma.RdmaIoHandler;
import dev.nettyrdma.RdmaIoHandlerConfig;
import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.RdmaSocketChannel;
import io.netty.channel.Channel;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.IoHandlerFactory;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.socket.ServerSocketChannel;
import io.netty.channel.socket.SocketChannel;
import io.netty.util.concurrent.DefaultThreadFactory;
import io.netty.util.concurrent.FastThreadLocalThread;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.NonBlocking;
import reactor.netty.resources.LoopResources;

/**
 * Event loops for Reactor Netty's servers and clients, whose TCP channels are then {@link RdmaSocketChannel}s. UDP and
 * Unix sockets are epoll's, on the same loops. The loops are made on first use, and again on a use after disposal.
 *
 * {@snippet :
 * LoopResources loops = RdmaLoopResources.create("rdma");
 * HttpServer.create().runOn(loops);
 * HttpClient.create().runOn(loops);
 * }
 */
public final class RdmaLoopResources implements LoopResources {
    private final LoopThreads threads;
    private final int workerCount;
    private final IoHandlerFactory factory;
    private @Nullable Groups groups;
    private boolean disposed;

    /** Both are the same loops; a client that is started on one of them stays on it. */
    private record Groups(EventLoopGroup server, EventLoopGroup client) {}

    private RdmaLoopResources(LoopThreads threads, int workerCount, IoHandlerFactory factory) {
        this.threads = threads;
        this.workerCount = workerCount;
        this.factory = factory;
    }

    /** Returns Reactor Netty's default number of daemon loops, with settings from properties and the environment. */
    public static RdmaLoopResources create(String prefix) {
        return create(prefix, DEFAULT_IO_WORKER_COUNT, true, new RdmaIoHandlerConfig());
    }

    /**
     * Returns loops with the given settings.
     *
     * @param prefix starts the name of each thread
     * @throws IllegalArgumentException if the prefix is empty, the count is not positive, or a setting is bad
     * @throws UnsatisfiedLinkError if the transport is not available
     */
    public static RdmaLoopResources create(String prefix, int workerCount, boolean daemon, RdmaIoHandlerConfig config) {
        if (prefix.isEmpty()) {
            throw new IllegalArgumentException("the prefix of the threads' names is empty");
        }
        if (workerCount < 1) {
            throw new IllegalArgumentException("workerCount: " + workerCount + " (expected: > 0)");
        }
        return new RdmaLoopResources(new LoopThreads(prefix, daemon), workerCount, RdmaIoHandler.newFactory(config));
    }

    /** Returns the same loops whatever {@code useNative} says: there is no other kind here. */
    @Override
    public EventLoopGroup onServer(boolean useNative) {
        return groups().server;
    }

    @Override
    public EventLoopGroup onClient(boolean useNative) {
        return groups().client;
    }

    @Override
    public <C extends Channel> C onChannel(Class<C> channelType, EventLoopGroup group) {
        if (channelType.equals(SocketChannel.class)) {
            return channelType.cast(new RdmaSocketChannel());
        }
        if (channelType.equals(ServerSocketChannel.class)) {
            return channelType.cast(new RdmaServerSocketChannel());
        }
        return LoopResources.super.onChannel(channelType, group);
    }

    @Override
    public <C extends Channel> Class<? extends C> onChannelClass(Class<C> channelType, EventLoopGroup group) {
        if (channelType.equals(SocketChannel.class)) {
            return RdmaSocketChannel.class.asSubclass(channelType);
        }
        if (channelType.equals(ServerSocketChannel.class)) {
            return RdmaServerSocketChannel.class.asSubclass(channelType);
        }
        return LoopResources.super.onChannelClass(channelType, group);
    }

    @Override
    public boolean daemon() {
        return threads.daemon;
    }

    @Override
    public synchronized boolean isDisposed() {
        return disposed;
    }

    @Override
    public Mono<Void> disposeLater(Duration quietPeriod, Duration timeout) {
        return Mono.defer(() -> shutDown(quietPeriod, timeout));
    }

    private synchronized Mono<Void> shutDown(Duration quietPeriod, Duration timeout) {
        disposed = true;
        if (groups == null) {
            return Mono.empty();
        }
        CompletableFuture<Void> ended = new CompletableFuture<>();
        groups.server
                .shutdownGracefully(quietPeriod.toMillis(), timeout.toMillis(), TimeUnit.MILLISECONDS)
                .addListener(_ -> ended.complete(null));
        return Mono.fromFuture(ended);
    }

    /** Spring stops and starts a context's resources, so disposal is not final, as with Reactor Netty's own. */
    private synchronized Groups groups() {
        if (groups == null || disposed) {
            EventLoopGroup group = new MultiThreadIoEventLoopGroup(workerCount, threads, factory);
            groups = new Groups(group, LoopResources.colocate(group));
            disposed = false;
        }
        return groups;
    }

    private static final class LoopThreads extends DefaultThreadFactory {
        final boolean daemon;

        LoopThreads(String prefix, boolean daemon) {
            super(prefix, daemon);
            this.daemon = daemon;
        }

        @Override
        protected Thread newThread(Runnable task, String name) {
            return new LoopThread(task, name);
        }
    }

    /** The marker makes Reactor refuse {@code block()} on a loop, where it would hang. */
    private static final class LoopThread extends FastThreadLocalThread implements NonBlocking {
        LoopThread(Runnable task, String name) {
            super(task, name);
        }
    }
}
