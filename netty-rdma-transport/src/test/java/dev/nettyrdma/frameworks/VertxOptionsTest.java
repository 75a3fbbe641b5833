package dev.nettyrdma.frameworks;

import static io.netty.channel.ChannelOption.SO_KEEPALIVE;
import static io.netty.channel.ChannelOption.SO_LINGER;
import static io.netty.channel.ChannelOption.TCP_NODELAY;
import static io.netty.channel.epoll.EpollChannelOption.TCP_CORK;
import static io.netty.channel.epoll.EpollChannelOption.TCP_KEEPCNT;
import static io.netty.channel.epoll.EpollChannelOption.TCP_KEEPIDLE;
import static io.netty.channel.epoll.EpollChannelOption.TCP_KEEPINTVL;
import static io.netty.channel.epoll.EpollChannelOption.TCP_USER_TIMEOUT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.RdmaIoHandlerConfig;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.vertx.RdmaTransport;
import io.netty.channel.Channel;
import io.netty.channel.ChannelOption;
import io.netty.channel.epoll.EpollSocketChannel;
import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import io.vertx.core.internal.net.NetSocketInternal;
import io.vertx.core.net.NetClient;
import io.vertx.core.net.NetClientOptions;
import io.vertx.core.net.NetServer;
import io.vertx.core.net.NetServerOptions;
import io.vertx.core.net.NetSocket;
import io.vertx.core.net.TCPSSLOptions;
import io.vertx.core.transport.Transport;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Vert.x's TCP options reach the sockets at both ends, as with its own epoll transport. */
class VertxOptionsTest {
    private Vertx vertx;
    /** Vert.x closes a client that the collector finds. */
    private NetClient client;

    @AfterEach
    void stop() throws InterruptedException {
        result(vertx.close());
    }

    @ParameterizedTest
    @ValueSource(strings = {"epoll", "plain", "tcp", "shm"})
    void timeoutsAndKeepAliveReachTheKernel(String lane) throws Exception {
        List<Channel> ends = connect(
                lane,
                options -> options.setTcpUserTimeout(71_000)
                        .setTcpKeepAlive(true)
                        .setTcpKeepAliveIdleSeconds(300)
                        .setTcpKeepAliveIntervalSeconds(11)
                        .setTcpKeepAliveCount(4)
                        .setTcpCork(true)
                        .setTcpNoDelay(false)
                        .setSoLinger(9));

        for (Channel end : ends) {
            assertOptions(end, Map.of(TCP_USER_TIMEOUT, 71_000, TCP_KEEPIDLE, 300, TCP_KEEPINTVL, 11, TCP_KEEPCNT, 4));
            assertOptions(end, Map.of(SO_KEEPALIVE, true, TCP_CORK, true, TCP_NODELAY, false, SO_LINGER, 9));
            Await.until("the keep-alive timer runs", () -> keepAliveSeconds(end) > 0);
            assertThat(keepAliveSeconds(end)).isBetween(200L, 300L);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"epoll", "plain"})
    void aPlainSocketHasNoTimeoutThatWasNotAskedFor(String lane) throws Exception {
        for (Channel end : connect(lane, _ -> {})) {
            assertOptions(end, Map.of(TCP_USER_TIMEOUT, 0));
            assertThat(keepAliveSeconds(end)).isZero();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"tcp", "shm"})
    void aUserTimeoutAloneAlsoTimesTheProbesOfAnIdleConnection(String lane) throws Exception {
        for (Channel end : connect(lane, options -> options.setTcpUserTimeout(8000))) {
            assertOptions(end, Map.of(TCP_USER_TIMEOUT, 8000, TCP_KEEPIDLE, 4));
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"tcp", "shm"})
    void aUserTimeoutOfZeroLeavesTheDefaultPeerTimeout(String lane) throws Exception {
        for (Channel end : connect(lane, options -> options.setTcpUserTimeout(0))) {
            assertOptions(end, Map.of(TCP_USER_TIMEOUT, 60_000));
        }
    }

    private List<Channel> connect(String lane, Consumer<TCPSSLOptions> configure) throws InterruptedException {
        RdmaIoHandlerConfig config = lane.matches("epoll|plain")
                ? new RdmaIoHandlerConfig().set("peers", "none").set("plainGrace", "1ms")
                : new RdmaIoHandlerConfig().set("lanes", lane).set("plainGrace", Await.LIMIT_SECONDS + "s");
        vertx = Vertx.builder()
                .with(new VertxOptions().setEventLoopPoolSize(1))
                .withTransport(lane.equals("epoll") ? Transport.EPOLL : new RdmaTransport(config))
                .build();
        NetServerOptions serverOptions = new NetServerOptions();
        NetClientOptions clientOptions = new NetClientOptions();
        configure.accept(serverOptions);
        configure.accept(clientOptions);
        CompletableFuture<NetSocket> accepted = new CompletableFuture<>();
        NetServer server = result(vertx.createNetServer(serverOptions)
                .connectHandler(accepted::complete)
                .listen(0, FrameworkContract.LOOPBACK));
        client = vertx.createNetClient(clientOptions);
        NetSocket dialled = result(client.connect(server.actualPort(), FrameworkContract.LOOPBACK));

        List<Channel> ends = List.of(channelOf(dialled), channelOf(Await.result(accepted)));
        assertThat(ends)
                .extracting(end -> end instanceof EpollSocketChannel
                        ? "epoll"
                        : ((RdmaSocketChannel) end).lane().label())
                .containsOnly(lane);
        return ends;
    }

    private static void assertOptions(Channel channel, Map<ChannelOption<?>, Object> expected) {
        expected.forEach((option, value) -> assertThat((Object) channel.config().getOption(option))
                .as(option.name())
                .isEqualTo(value));
    }

    /** Returns what the kernel says is left until the socket's next probe, or 0 if it has no such timer. */
    private static long keepAliveSeconds(Channel channel) throws Exception {
        String ports = ".*:%04X \\S+:%04X 01 .*"
                .formatted(
                        ((InetSocketAddress) channel.localAddress()).getPort(),
                        ((InetSocketAddress) channel.remoteAddress()).getPort());
        for (Path table : List.of(Path.of("/proc/net/tcp"), Path.of("/proc/net/tcp6"))) {
            for (String row : Files.readAllLines(table)) {
                if (row.matches(ports)) {
                    // The timer's kind, and its time in hundredths of a second.
                    String timer = row.trim().split(" +", -1)[5];
                    return timer.startsWith("02:") ? Long.parseLong(timer.substring(3), 16) / 100 : 0;
                }
            }
        }
        throw new AssertionError("the kernel does not list " + channel);
    }

    private static Channel channelOf(NetSocket socket) {
        return ((NetSocketInternal) socket).channelHandlerContext().channel();
    }

    private static <T> T result(Future<T> future) throws InterruptedException {
        return Await.result(future.toCompletionStage().toCompletableFuture());
    }
}
