package dev.nettyrdma.suite;

import dev.nettyrdma.RdmaIoHandler;
import dev.nettyrdma.RdmaIoHandlerConfig;
import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import io.netty.channel.Channel;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.IoHandlerFactory;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.ServerChannel;
import io.netty.testsuite.transport.AbstractIoHandlerEventCountTest;
import io.netty.testsuite.transport.AbstractSingleThreadEventLoopTest;
import io.netty.util.concurrent.DefaultEventExecutorChooserFactory;
import io.netty.util.concurrent.EventExecutorChooserFactory;
import io.netty.util.concurrent.Future;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Nested;

/** Netty's event loop tests. They have no default transport to fall back on, and make no connection. */
abstract class LoopSuite extends CoreSuite {
    private IoHandlerFactory factory() {
        expectNoConnection();
        RdmaIoHandlerConfig config = new RdmaIoHandlerConfig();
        settings(true).stream().map(setting -> setting.split("=", 2)).forEach(pair -> config.set(pair[0], pair[1]));
        return RdmaIoHandler.newFactory(config);
    }

    @Nested
    class EventCount extends AbstractIoHandlerEventCountTest {
        @Override
        protected IoHandlerFactory newIoHandlerFactory() {
            return factory();
        }
    }

    @Nested
    class SingleThreadLoop extends AbstractSingleThreadEventLoopTest {
        private final IoHandlerFactory factory = factory();
        private final List<EventLoopGroup> groups = new ArrayList<>();

        @Override
        protected EventLoopGroup newEventLoopGroup() {
            return group(1, DefaultEventExecutorChooserFactory.INSTANCE);
        }

        @Override
        protected EventLoopGroup newAutoScalingEventLoopGroup() {
            return group(SCALING_MAX_THREADS, AUTO_SCALING_CHOOSER_FACTORY);
        }

        private EventLoopGroup group(int threads, EventExecutorChooserFactory chooser) {
            groups.add(new MultiThreadIoEventLoopGroup(threads, (Executor) null, chooser, factory) {
                // Spares each clean-up a quiet period of 2 s. The tests of shutting down give their own.
                @Override
                public Future<?> shutdownGracefully() {
                    return shutdownGracefully(0, Await.LIMIT_SECONDS, TimeUnit.SECONDS);
                }
            });
            return groups.getLast();
        }

        @Override
        protected Channel newChannel() {
            return new RdmaSocketChannel();
        }

        @Override
        protected Class<? extends ServerChannel> serverChannelClass() {
            return RdmaServerSocketChannel.class;
        }

        @AfterEach
        void endLoops() throws InterruptedException {
            for (EventLoopGroup group : groups) {
                Await.result(group.shutdownGracefully());
            }
        }
    }
}
