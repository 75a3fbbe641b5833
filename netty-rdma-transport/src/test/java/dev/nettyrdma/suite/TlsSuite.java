package dev.nettyrdma.suite;

import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBufAllocator;
import io.netty.handler.ssl.SslContext;
import io.netty.testsuite.transport.TestsuitePermutation.BootstrapComboFactory;
import io.netty.testsuite.transport.socket.SocketSslEchoTest;
import io.netty.testsuite.transport.socket.SocketSslGreetingTest;
import io.netty.testsuite.transport.socket.SocketSslSessionReuseTest;
import io.netty.testsuite.transport.socket.SocketStartTlsTest;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.TestInfo;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Netty's TLS tests. */
abstract class TlsSuite extends LoopSuite {
    /** Odd, so that a lane's share of the permutations has each flag both on and off. */
    private static final int PERMUTATION_STRIDE = 11;

    @Nested
    @TestInstance(TestInstance.Lifecycle.PER_CLASS)
    class SslEcho extends SocketSslEchoTest {
        @Override
        protected List<BootstrapComboFactory<ServerBootstrap, Bootstrap>> newFactories() {
            return pairs();
        }

        @Override
        protected List<ByteBufAllocator> newAllocators() {
            return fewAllocators();
        }

        Stream<Object[]> permutations() throws Exception {
            List<Object[]> all = List.copyOf(data());
            return IntStream.range(0, all.size())
                    .filter(i -> isExhaustive() || i % PERMUTATION_STRIDE == lane().ordinal())
                    .mapToObj(all::get);
        }

        @Override
        @ParameterizedTest(name = "{index}: renegotiation {2}, flags {3} {4} {5} {6} {7}", autoCloseArguments = false)
        @MethodSource("permutations")
        public void testSslEcho(
                SslContext server,
                SslContext client,
                Renegotiation renegotiation,
                boolean serverDelegates,
                boolean clientDelegates,
                boolean autoRead,
                boolean chunked,
                boolean composite,
                TestInfo info)
                throws Throwable {
            super.testSslEcho(
                    server,
                    client,
                    renegotiation,
                    serverDelegates,
                    clientDelegates,
                    autoRead,
                    chunked,
                    composite,
                    info);
        }
    }

    @Nested
    class SslGreeting extends SocketSslGreetingTest {
        @Override
        protected List<BootstrapComboFactory<ServerBootstrap, Bootstrap>> newFactories() {
            return pairs();
        }

        @Override
        protected List<ByteBufAllocator> newAllocators() {
            return fewAllocators();
        }
    }

    @Nested
    class SslSessionReuse extends SocketSslSessionReuseTest {
        @Override
        protected List<BootstrapComboFactory<ServerBootstrap, Bootstrap>> newFactories() {
            return pairs();
        }

        @Override
        protected List<ByteBufAllocator> newAllocators() {
            return fewAllocators();
        }
    }

    @Nested
    @Tag("full")
    class StartTls extends SocketStartTlsTest {
        @Override
        protected List<BootstrapComboFactory<ServerBootstrap, Bootstrap>> newFactories() {
            return pairs();
        }

        @Override
        protected List<ByteBufAllocator> newAllocators() {
            return fewAllocators();
        }
    }
}
