package dev.nettyrdma;

import dev.nettyrdma.internal.connection.ConnectionSet;
import dev.nettyrdma.internal.connection.ExitHook;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.LoopDriver;
import dev.nettyrdma.internal.memory.ForeignMemory;
import dev.nettyrdma.internal.netty.ChannelHandle;
import dev.nettyrdma.internal.netty.EpollSelector;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.trunk.Trunks;
import io.netty.channel.IoHandle;
import io.netty.channel.IoHandler;
import io.netty.channel.IoHandlerContext;
import io.netty.channel.IoHandlerFactory;
import io.netty.channel.IoOps;
import io.netty.channel.IoRegistration;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.util.concurrent.EventExecutor;
import io.netty.util.concurrent.ThreadAwareExecutor;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * The event loop half of the transport. It polls completion queues and shared-memory rings while there is traffic, and
 * sleeps in epoll when there is none. Netty's epoll channels can share its loop.
 *
 * {@snippet :
 * var group = new MultiThreadIoEventLoopGroup(RdmaIoHandler.newFactory());
 * new ServerBootstrap().group(group).channel(RdmaServerSocketChannel.class);
 * new Bootstrap().group(group).channel(RdmaSocketChannel.class);
 * }
 */
public final class RdmaIoHandler implements IoHandler {
    private static final int CLEANUP_CHECK_MILLIS = 20;

    private final IoHandler epoll;
    private final Loop loop;
    private final LoopDriver driver;
    private final Set<Registration> registrations = ConcurrentHashMap.newKeySet();
    private final Executor executor;
    private final ConnectionSet connections;
    private final Trunks trunks;
    private @Nullable ExitHook exitHook;
    private boolean finishQueued;

    RdmaIoHandler(Executor executor, IoHandler epoll, Settings settings) {
        this.executor = executor;
        this.epoll = epoll;
        loop = new Loop(
                new EpollSelector(epoll),
                System::nanoTime,
                settings,
                RdmaRuntime.get().stats().acquire());
        driver = new LoopDriver(loop);
        trunks = Trunks.of(loop);
        connections = ConnectionSet.of(loop);
    }

    /** Returns a factory whose settings come from system properties and the environment. */
    public static IoHandlerFactory newFactory() {
        Rdma.ensureAvailability();
        return newFactory(new RdmaIoHandlerConfig());
    }

    /**
     * Returns a factory with the given settings.
     *
     * @throws IllegalArgumentException if a system property or environment variable of ours has a bad value
     */
    public static IoHandlerFactory newFactory(RdmaIoHandlerConfig config) {
        Rdma.ensureAvailability();
        Settings settings = config.copySettings();
        RdmaRuntime.check(settings);
        RdmaRuntime.get().pinnedBudget().adopt(settings);
        IoHandlerFactory epoll = EpollIoHandler.newFactory();
        return new IoHandlerFactory() {
            @Override
            public IoHandler newHandler(ThreadAwareExecutor executor) {
                return new RdmaIoHandler(executor, epoll.newHandler(executor), settings);
            }

            @Override
            public boolean isChangingThreadSupported() {
                return true;
            }
        };
    }

    @Override
    public void initialize() {
        ForeignMemory.neverBlockThisThread();
        epoll.initialize();
        driver.resume();
        if (exitHook == null) {
            exitHook = new ExitHook(loop, driver);
        }
        exitHook.onThreadChanged();
    }

    @Override
    public int run(IoHandlerContext context) {
        return driver.run(context);
    }

    /** Closes every channel, and waits while their peers take the last bytes. */
    @Override
    public void prepareToDestroy() {
        trunks.close();
        List.copyOf(registrations).forEach(registration -> registration.handle.close());
        if (!loop.isHeld()) {
            epoll.prepareToDestroy();
        } else if (!finishLater()) {
            driver.drain();
            epoll.prepareToDestroy();
        }
    }

    /**
     * Netty ends a loop only when its task queue is empty, so a task that queues itself keeps it alive. Other tasks run
     * in between: they fire the last events, and one may close the very peer that a close waits for.
     */
    private boolean finishLater() {
        try {
            if (!finishQueued) {
                executor.execute(this::finish);
                finishQueued = true;
            }
            return true;
        } catch (RejectedExecutionException e) {
            return false;
        }
    }

    private void finish() {
        finishQueued = false;
        if (loop.isHeld()) {
            driver.run(new BriefWait(System.nanoTime()));
        }
        prepareToDestroy();
    }

    /** Netty suspends a loop that has no channel and no task, but knows nothing of what a closed channel left to do. */
    private void stayAwakeForCleanup() {
        if ((loop.isHeld() || loop.hasTasks() || loop.hasTimers() || !connections.isEmpty() || !trunks.isEmpty())
                && executor instanceof EventExecutor tasks
                && !tasks.isShuttingDown()) {
            tasks.schedule(this::stayAwakeForCleanup, CLEANUP_CHECK_MILLIS, TimeUnit.MILLISECONDS);
        }
    }

    @Override
    public void destroy() {
        try {
            trunks.close();
            driver.drain();
            connections.close();
            driver.drain();
            epoll.prepareToDestroy();
            loop.close();
        } finally {
            if (exitHook != null) {
                exitHook.close();
            }
            epoll.destroy();
        }
    }

    @Override
    public IoRegistration register(IoHandle handle) throws Exception {
        if (!(handle instanceof ChannelHandle ours)) {
            return epoll.register(handle);
        }
        Registration registration = new Registration(ours);
        registrations.add(registration);
        return registration;
    }

    @Override
    public void wakeup() {
        epoll.wakeup();
    }

    @Override
    public boolean isCompatible(Class<? extends IoHandle> handleType) {
        return handleType == ChannelHandle.class || epoll.isCompatible(handleType);
    }

    /** Lets a turn sleep for a millisecond at most, because it cannot see Netty's task queue. */
    private record BriefWait(long startNs) implements IoHandlerContext {
        private static final long WAIT_NS = 1_000_000;

        @Override
        public boolean canBlock() {
            return System.nanoTime() - startNs < WAIT_NS;
        }

        @Override
        public long delayNanos(long currentNs) {
            return WAIT_NS;
        }

        @Override
        public long deadlineNanos() {
            return startNs + WAIT_NS;
        }
    }

    private final class Registration implements IoRegistration {
        final ChannelHandle handle;

        Registration(ChannelHandle handle) {
            this.handle = handle;
        }

        @Override
        @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"}) // Netty's signature.
        public <T> T attachment() {
            return (T) loop;
        }

        @Override
        public long submit(IoOps ops) {
            throw new UnsupportedOperationException();
        }

        @Override
        public boolean isValid() {
            return registrations.contains(this);
        }

        @Override
        public boolean cancel() {
            boolean cancelled = registrations.remove(this);
            if (cancelled && registrations.isEmpty()) {
                stayAwakeForCleanup();
            }
            return cancelled;
        }
    }
}
