package dev.nettyrdma.frameworks;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.RdmaIoHandlerConfig;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.vertx.RdmaTransport;
import io.netty.channel.Channel;
import io.netty.channel.ChannelOption;
import io.netty.channel.unix.UnixChannelOption;
import io.vertx.core.Future;
import io.vertx.core.Promise;
import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.dns.AddressResolverOptions;
import io.vertx.core.http.HttpClient;
import io.vertx.core.http.HttpClientOptions;
import io.vertx.core.http.HttpClientResponse;
import io.vertx.core.http.HttpMethod;
import io.vertx.core.http.HttpServer;
import io.vertx.core.http.HttpVersion;
import io.vertx.core.http.impl.HttpServerConnection;
import io.vertx.core.internal.net.NetSocketInternal;
import io.vertx.core.net.NetClient;
import io.vertx.core.net.NetClientOptions;
import io.vertx.core.net.NetServer;
import io.vertx.core.net.NetServerOptions;
import io.vertx.core.net.NetSocket;
import io.vertx.core.net.SocketAddress;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

abstract class VertxContract extends FrameworkContract {
    private final List<Channel> accepted = new CopyOnWriteArrayList<>();
    private NameServer names;
    private Vertx vertx;
    /** Vert.x closes a client that the collector finds. */
    private NetClient client;

    VertxContract(Lane lane) {
        super(lane);
    }

    @AfterEach
    void stop() throws InterruptedException {
        result(vertx.close());
        names.close();
    }

    @ParameterizedTest
    @EnumSource(names = {"HTTP_1_1", "HTTP_2"})
    void httpCarriesBodiesAndFiles(HttpVersion version, @TempDir Path directory) throws Exception {
        start(config());
        byte[] content = random(4 * MIB);
        Path file = Files.write(directory.resolve("file"), content);
        HttpServer server = result(vertx.createHttpServer()
                .requestHandler(request -> {
                    saw(((HttpServerConnection) request.connection())
                            .channelHandlerContext()
                            .channel());
                    if (request.method().equals(HttpMethod.GET)) {
                        request.response().sendFile(file.toString());
                    } else {
                        request.body().onSuccess(request.response()::end);
                    }
                })
                .listen(0, LOOPBACK));
        HttpClient http = vertx.createHttpClient(
                new HttpClientOptions().setProtocolVersion(version).setHttp2ClearTextUpgrade(false));

        for (HttpMethod method : List.of(HttpMethod.POST, HttpMethod.GET)) {
            Buffer body = Buffer.buffer(method.equals(HttpMethod.POST) ? content : new byte[0]);
            Buffer answer = result(http.request(method, server.actualPort(), LOOPBACK, "/")
                    .compose(request -> request.send(body)
                            .expecting(response -> response.version() == version)
                            .compose(HttpClientResponse::body)));
            assertSame(answer.getBytes(), content);
        }
        result(http.close());
        assertLaneCarried(12 * MIB);
    }

    @Test
    void aNetServerEchoesAndVertxIsNeverHandedRegisteredMemory() throws Exception {
        start(config().set("zeroCopyReceive", "true"));
        NetSocket socket = result(client.connect(echoServer().actualPort(), LOOPBACK));

        assertEchoes(socket, 8 * MIB);

        for (Channel channel : List.of(saw(channelOf(socket)), saw(accepted.getFirst()))) {
            assertThat(channel.config().getOption(RdmaChannelOption.ZERO_COPY_RECEIVE))
                    .isFalse();
        }
        assertLaneCarried(16 * MIB);
    }

    @Test
    void oneInstanceAlsoCallsAPlainTcpService() throws Exception {
        try (ServerSocket service = new ServerSocket(0, 1, InetAddress.ofLiteral(LOOPBACK))) {
            int port = service.getLocalPort();
            start(config().set("peers", "*:1-" + (port - 1) + ",*:" + (port + 1) + "-65535"));
            NetSocket ours = result(client.connect(echoServer().actualPort(), LOOPBACK));
            NetSocket plain = result(client.connect(port, LOOPBACK));

            try (Socket far = service.accept()) {
                Thread.ofPlatform()
                        .start(new FutureTask<>(() -> far.getInputStream().transferTo(far.getOutputStream())));
                assertEchoes(plain, MIB);
                assertEchoes(ours, MIB);
            }

            assertThat(((RdmaSocketChannel) channelOf(plain)).lane()).isEqualTo(Lane.PLAIN);
            saw(channelOf(ours));
            assertLaneCarried(2 * MIB);
        }
    }

    @Test
    void namesAreResolvedOverUdpAndOverTcp() throws Exception {
        start(config());
        int port = echoServer().actualPort();
        for (String name : List.of(NameServer.BY_UDP, NameServer.BY_TCP)) {
            NetSocket socket = result(client.connect(port, name));
            assertEchoes(socket, MIB);
            saw(channelOf(socket));
        }
        assertThat(names.answered).containsOnly(NameServer.BY_UDP + "/udp", NameServer.BY_TCP + "/tcp");
        assertLaneCarried(4 * MIB);
    }

    @Test
    void socketOptionsReachTheChannels() throws Exception {
        start(config());
        NetServer server = result(vertx.createNetServer(
                        new NetServerOptions().setTcpUserTimeout(71_000).setReusePort(true))
                .connectHandler(socket -> accepted.add(channelOf(socket)))
                .listen(0, LOOPBACK));
        client = vertx.createNetClient(
                new NetClientOptions().setTcpUserTimeout(72_000).setSoLinger(9));
        Channel dialled = saw(channelOf(result(client.connect(server.actualPort(), LOOPBACK))));
        Await.until("it is accepted", () -> !accepted.isEmpty());

        assertThat(dialled.config().getOption(RdmaChannelOption.PEER_TIMEOUT)).isEqualTo(Duration.ofSeconds(72));
        assertThat(dialled.config().getOption(ChannelOption.SO_LINGER)).isEqualTo(9);
        assertThat(accepted.getFirst().config().getOption(RdmaChannelOption.PEER_TIMEOUT))
                .isEqualTo(Duration.ofSeconds(71));
        assertThat(accepted.getFirst().parent().config().getOption(UnixChannelOption.SO_REUSEPORT))
                .isTrue();
        assertLaneCarried(0);
    }

    @Test
    void unixSocketsStillWork(@TempDir Path directory) throws Exception {
        start(config());
        SocketAddress address = SocketAddress.domainSocketAddress(directory + "/socket");
        result(vertx.createNetServer()
                .connectHandler(socket -> socket.pipeTo(socket))
                .listen(address));

        assertEchoes(result(client.connect(address)), MIB);
    }

    private void start(RdmaIoHandlerConfig config) throws InterruptedException {
        names = new NameServer();
        AddressResolverOptions resolver = new AddressResolverOptions()
                .addServer(LOOPBACK + ":" + names.address.getPort())
                .setSearchDomains(List.of());
        vertx = Vertx.builder()
                .with(new VertxOptions().setEventLoopPoolSize(2).setAddressResolverOptions(resolver))
                .withTransport(new RdmaTransport(config))
                .build();
        client = vertx.createNetClient();
        assertThat(vertx.isNativeTransportEnabled()).isTrue();
    }

    private NetServer echoServer() throws InterruptedException {
        return result(vertx.createNetServer()
                .connectHandler(socket -> {
                    accepted.add(channelOf(socket));
                    socket.pipeTo(socket);
                })
                .listen(0, LOOPBACK));
    }

    private static void assertEchoes(NetSocket socket, int bytes) throws InterruptedException {
        Buffer echo = Buffer.buffer(bytes);
        Promise<Buffer> whole = Promise.promise();
        socket.exceptionHandler(whole::tryFail).handler(part -> {
            if (echo.appendBuffer(part).length() >= bytes) {
                whole.tryComplete(echo);
            }
        });
        socket.write(Buffer.buffer(random(bytes)));
        assertSame(result(whole.future()).getBytes(), random(bytes));
    }

    private static Channel channelOf(NetSocket socket) {
        return ((NetSocketInternal) socket).channelHandlerContext().channel();
    }

    private static <T> T result(Future<T> future) throws InterruptedException {
        return Await.result(future.toCompletionStage().toCompletableFuture());
    }
}
