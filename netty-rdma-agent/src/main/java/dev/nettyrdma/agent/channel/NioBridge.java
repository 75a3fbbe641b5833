package dev.nettyrdma.agent.channel;

import dev.nettyrdma.internal.loop.Selector.Watch;
import dev.nettyrdma.internal.netty.EpollSelector;
import io.netty.channel.IoHandle;
import io.netty.channel.IoHandler;
import io.netty.channel.IoHandlerContext;
import io.netty.channel.IoRegistration;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.nio.NioIoHandle;
import io.netty.channel.nio.NioIoHandler;
import io.netty.util.concurrent.ThreadAwareExecutor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Field;
import java.nio.channels.Selector;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * An epoll handler that also runs NIO's, so that UDP, DNS and all other NIO channels of a converted loop keep working.
 * The JDK's selector is an epoll descriptor, which can wake the outer one.
 */
final class NioBridge implements IoHandler {
    private static final Field SELECTOR = Facade.field(NioIoHandler.class, "unwrappedSelector");
    private static final Field WAKEN_UP = Facade.field(NioIoHandler.class, "wakenUp");

    private final NioIoHandler nio;
    private final AtomicBoolean wakenUp;
    private final IoHandler epoll;
    private final IoHandlerContext withoutWaiting = new WithoutWaiting();
    private @Nullable Selector selector;
    private @Nullable Watch watch;
    private boolean selectorReady;

    NioBridge(NioIoHandler nio, ThreadAwareExecutor loop) {
        this.nio = nio;
        wakenUp = (AtomicBoolean) read(WAKEN_UP, nio);
        epoll = EpollIoHandler.newFactory().newHandler(loop);
    }

    static Selector selectorOf(NioIoHandler nio) {
        return (Selector) read(SELECTOR, nio);
    }

    static int descriptorOf(Selector selector) {
        return (int) read(Facade.field(selector.getClass(), "epfd"), selector);
    }

    private static Object read(Field field, Object owner) {
        try {
            return field.get(owner);
        } catch (IllegalAccessException e) {
            throw new LinkageError(e.getMessage(), e);
        }
    }

    @Override
    public int run(IoHandlerContext context) {
        // The JDK tells the kernel of changed interests only in a select, so one must come before each sleep.
        int events = watchedSelector().keys().isEmpty() ? 0 : runNio();
        events += epoll.run(events > 0 ? withoutWaiting : context);
        if (selectorReady) {
            selectorReady = false;
            events += runNio();
        }
        return events;
    }

    private int runNio() {
        // While this is set, NIO's handler makes its selector readable again after each select.
        wakenUp.set(false);
        return nio.run(withoutWaiting);
    }

    /** NIO's handler may replace its selector. */
    private Selector watchedSelector() {
        Selector current = selectorOf(nio);
        if (current != selector) {
            if (watch != null) {
                watch.close();
            }
            try {
                watch = new EpollSelector(epoll).watch(descriptorOf(current), _ -> selectorReady = true);
                watch.interest(dev.nettyrdma.internal.loop.Selector.READ);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
            selector = current;
        }
        return current;
    }

    @Override
    public IoRegistration register(IoHandle handle) throws Exception {
        return (handle instanceof NioIoHandle ? nio : epoll).register(handle);
    }

    @Override
    public boolean isCompatible(Class<? extends IoHandle> handleType) {
        return nio.isCompatible(handleType);
    }

    @Override
    public void initialize() {
        nio.initialize();
        epoll.initialize();
    }

    @Override
    public void wakeup() {
        epoll.wakeup();
    }

    @Override
    public void prepareToDestroy() {
        nio.prepareToDestroy();
        epoll.prepareToDestroy();
    }

    @Override
    public void destroy() {
        try {
            epoll.destroy();
        } finally {
            nio.destroy();
        }
    }

    private static final class WithoutWaiting implements IoHandlerContext {
        @Override
        public boolean canBlock() {
            return false;
        }

        @Override
        public long delayNanos(long currentNs) {
            return 0;
        }

        @Override
        public long deadlineNanos() {
            return -1;
        }
    }
}
