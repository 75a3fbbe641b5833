package dev.nettyrdma.agent.channel;

import dev.nettyrdma.AgentAccess;
import dev.nettyrdma.Rdma;
import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.agent.core.AgentSettings;
import dev.nettyrdma.agent.core.Converter;
import dev.nettyrdma.agent.monitor.Monitor;
import dev.nettyrdma.agent.rewrite.NettyPackage;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.netty.ChannelHandle;
import dev.nettyrdma.internal.netty.NettyInternals;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.metrics.RdmaMetrics;
import io.micrometer.core.instrument.Metrics;
import io.netty.channel.Channel;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.ChannelPromise;
import io.netty.channel.EventLoop;
import io.netty.channel.IoHandler;
import io.netty.channel.nio.AbstractNioChannel;
import io.netty.util.concurrent.SingleThreadEventExecutor;
import io.netty.util.concurrent.ThreadAwareExecutor;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;

/**
 * Decides what to convert in one Netty. The application keeps the channel that it made, so casts and options work as
 * before. That channel becomes a facade, and a channel of the transport, its delegate, does the work.
 */
public final class NettyConverter implements Converter {
    private enum State {
        NEW,
        STARTING,
        AVAILABLE,
        UNAVAILABLE
    }

    final AgentSettings filter;
    final Monitor monitor;
    /** The facades that are registered and open. */
    final Set<Channel> facades = ConcurrentHashMap.newKeySet();

    private final Settings settings = new Settings();
    private volatile State state = State.NEW;
    private volatile boolean leavesNioAlone;

    public NettyConverter(AgentSettings filter, Monitor monitor) {
        this.filter = filter;
        this.monitor = monitor;
    }

    @Override
    public Object wrap(Object handler, Object loop) {
        try {
            return new ConvertibleIoHandler((IoHandler) handler, (ThreadAwareExecutor) loop, settings);
        } catch (RuntimeException | LinkageError e) {
            // A converted channel could not be given to this loop, and any of them may be.
            leavesNioAlone = true;
            monitor.notice("NIO channels are left alone from now on, since a group of "
                    + handler.getClass().getName() + " cannot be converted: " + e.getMessage());
            return handler;
        }
    }

    @Override
    public boolean register(Object channel, Object loop, Object promise) {
        Channel facade = (Channel) channel;
        EventLoop eventLoop = (EventLoop) loop;
        try {
            if (!isCandidate(facade, eventLoop) || !isTransportAvailable()) {
                return false;
            }
            (facade instanceof AbstractNioChannel ? new NioTransport() : new EpollTransport()).convert(facade, this);
        } catch (UnsupportedOperationException e) {
            monitor.notice(facade.getClass().getName() + " is left alone: " + e.getMessage());
            return false;
        } catch (Exception | LinkageError e) {
            monitor.notice(facade.getClass().getName() + " is left alone: " + e);
            return false;
        }
        facade.unsafe().register(eventLoop, (ChannelPromise) promise);
        return true;
    }

    private boolean isCandidate(Channel channel, EventLoop loop) {
        // A child's listener was left alone, and so was a channel that is moving between loops.
        if (channel.parent() != null || channel.isRegistered() || !channel.isOpen()) {
            return false;
        }
        if (leavesNioAlone && channel instanceof AbstractNioChannel) {
            return false;
        }
        if (!ChannelHandle.fits(loop) || NettyInternals.isDnsQuery(channel) || !allows(loop)) {
            return false;
        }
        ChannelOutboundBuffer writes = channel.unsafe().outboundBuffer();
        if (channel.isActive() || writes == null || writes.totalPendingWriteBytes() > 0) {
            throw new UnsupportedOperationException("it was in use before it was registered");
        }
        return true;
    }

    /** Whether the loop's group is one to convert. */
    boolean allows(EventLoop loop) {
        if (!filter.filtersGroups()) {
            return true;
        }
        // A loop that the application runs by hand has no thread of its own.
        String thread = loop instanceof SingleThreadEventExecutor executor
                ? executor.threadProperties().name()
                : Thread.currentThread().getName();
        if (filter.allowsThread(thread)) {
            return true;
        }
        monitor.notice("the group of the threads " + thread.replaceAll("\\d+", "N")
                + " is left alone, as includeGroups or excludeGroups asks");
        return false;
    }

    private boolean isTransportAvailable() {
        if (state == State.NEW || state == State.STARTING) {
            start();
        }
        return state == State.AVAILABLE;
    }

    /** The transport tries Netty out with a channel of its own, which comes back here and is left alone. */
    private synchronized void start() {
        if (state != State.NEW) {
            return;
        }
        state = State.STARTING;
        try {
            Rdma.ensureAvailability();
            if (!settings.isSet(SocketSettings.PEERS)) {
                settings.parse(SocketSettings.PEERS, "auto");
            }
            RdmaRuntime.check(settings);
            RdmaRuntime.get().pinnedBudget().adopt(settings);
            state = State.AVAILABLE;
        } catch (RuntimeException | LinkageError e) {
            state = State.UNAVAILABLE;
            boolean explained = e instanceof UnsatisfiedLinkError || e instanceof IllegalArgumentException;
            monitor.notice("the Netty in " + NettyPackage.of(Channel.class.getName()) + " is left alone: "
                    + (explained ? e.getMessage() : e));
            return;
        }
        monitor.publishSoon();
        try {
            monitor.bindMeters(
                    Class.forName(
                            "io.micrometer.core.instrument.Metrics",
                            false,
                            getClass().getClassLoader()),
                    GlobalMeters::bind);
        } catch (ClassNotFoundException | LinkageError absent) {
            // The application has no Micrometer.
        }
    }

    @Override
    public Iterator<?> channels(Iterator<?> others, Object loop) {
        List<Object> all = new ArrayList<>();
        others.forEachRemaining(all::add);
        facades.stream()
                .filter(facade -> facade.isRegistered() && facade.eventLoop() == loop)
                .forEach(all::add);
        return List.copyOf(all).iterator();
    }

    @Override
    public void splice(Object channel, Object target, int offset, int length, Object promise) {
        Channel facade = (Channel) channel;
        FacadeUnsafe unsafe = (FacadeUnsafe) facade.unsafe();
        ((ConnectionHead) unsafe.head).splices().add(target, offset, length, (ChannelPromise) promise);
    }

    @Override
    public void releaseUdpPort(int port) {
        for (Channel facade : facades) {
            if (facade.unsafe() instanceof FacadeUnsafe unsafe
                    && unsafe.delegate instanceof RdmaServerSocketChannel listener
                    && listener.localAddress() != null
                    && listener.localAddress().getPort() == port) {
                releaseUdpPort(listener);
            }
        }
    }

    private static void releaseUdpPort(RdmaServerSocketChannel listener) {
        EventLoop loop = listener.eventLoop();
        if (loop.inEventLoop()) {
            AgentAccess.releaseUdpPort(listener);
            return;
        }
        try {
            // With a limit, since that loop may be waiting for this thread.
            var _ = CompletableFuture.runAsync(() -> AgentAccess.releaseUdpPort(listener), loop)
                    .completeOnTimeout(null, 5, TimeUnit.SECONDS)
                    .join();
        } catch (RejectedExecutionException e) {
            // The loop has ended, and closed the port.
        }
    }

    /** A class of its own, so that the one around it loads without Micrometer. */
    private static final class GlobalMeters {
        static Object bind() {
            RdmaMetrics meters = new RdmaMetrics();
            meters.bindTo(Metrics.globalRegistry);
            return meters;
        }
    }
}
