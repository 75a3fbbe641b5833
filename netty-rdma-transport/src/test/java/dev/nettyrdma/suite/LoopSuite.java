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
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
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
            groups.add(new MultiThreadIoEventLoopGroup(1, factory));
            return groups.getLast();
        }

        @Override
        protected EventLoopGroup newAutoScalingEventLoopGroup() {
            groups.add(new MultiThreadIoEventLoopGroup(
                    SCALING_MAX_THREADS, (Executor) null, AUTO_SCALING_CHOOSER_FACTORY, factory));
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

        /** Some tests leave their loop in its quiet period, from where it would blur the next test's leak check. */
        @AfterEach
        @SuppressWarnings("deprecation") // Nothing else cuts a quiet period short.
        void endLoops() throws InterruptedException {
            for (EventLoopGroup group : groups) {
                group.shutdown();
                Await.result(group.terminationFuture());
            }
        }
    }
}
