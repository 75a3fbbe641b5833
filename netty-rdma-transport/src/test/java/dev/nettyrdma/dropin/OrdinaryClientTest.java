package dev.nettyrdma.dropin;

import static dev.nettyrdma.dropin.Recorder.bytes;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.internal.lane.tcp.Preamble;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.OrdinaryServer;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOption;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpObjectAggregator;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpServerCodec;
import io.netty.handler.codec.http.HttpUtil;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Programs that know only TCP, against our listener. */
class OrdinaryClientTest {
    @Test
    void curlAndOurClientShareOnePort(@TempDir Path directory) throws Exception {
        byte[] body = new byte[3 << 20];
        new Traffic(1).fill(Unpooled.wrappedBuffer(body).clear(), 0, body.length);
        Path request = Files.write(directory.resolve("request"), body);
        Path response = directory.resolve("response");
        try (Rig rig = new Rig("lanes=shm")) {
            Channel listener = rig.listen(child -> child.pipeline()
                    .addLast(new HttpServerCodec(), new HttpObjectAggregator(body.length), new HttpEcho()));
            String url = "http://127.0.0.1:" + ((InetSocketAddress) listener.localAddress()).getPort();

            // -q and --noproxy keep this machine's configuration from sending the request elsewhere.
            Process curl = new ProcessBuilder(
                            "curl",
                            "-q",
                            "-sS",
                            "--noproxy",
                            "*",
                            "--max-time",
                            "60",
                            "-D",
                            "-",
                            "--data-binary",
                            "@" + request,
                            "-o",
                            response.toString(),
                            url)
                    .redirectErrorStream(true)
                    .start();
            String headers = new String(curl.getInputStream().readAllBytes(), ISO_8859_1);
            assertThat(curl.waitFor()).as(headers).isZero();
            assertThat(headers).contains("lane: PLAIN");
            assertThat(Files.mismatch(request, response)).isEqualTo(-1);

            Recorder ours = new Recorder();
            rig.connect(listener.localAddress(), ours).writeAndFlush(bytes("GET / HTTP/1.1\r\n\r\n"));
            Await.result(ours.inactive);
            assertThat(ours.text()).contains("200 OK", "lane: SHM");
        }
    }

    /** The rig's grace period is a minute, so none of these waits for it. The last ones start as a hello does. */
    @ParameterizedTest
    @ValueSource(strings = {"x", "a request of some length\n", "\u0089PNG\r\n", "\u0089NRDMA\r!"})
    void firstBytesThatAreNoHelloReachTheApplicationAtOnce(String text) throws Exception {
        try (Rig rig = new Rig()) {
            Recorder server = new Recorder();
            try (Socket client = OrdinaryServer.dial(listen(rig, server))) {
                for (byte each : text.getBytes(ISO_8859_1)) {
                    client.getOutputStream().write(each);
                    Thread.sleep(1);
                }
                server.awaitText(text);
                assertThat(server.channel().lane()).isEqualTo(Lane.PLAIN);
                assertThat(server.channel().remoteAddress()).isEqualTo(client.getLocalSocketAddress());
            }
            Await.result(server.inactive);
            assertThat(server.failures).isEmpty();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "\u0089", "\u0089NRDMA\r"})
    void aClientMayEndItsOutputBeforeItIsKnownForAnOrdinaryOne(String text) throws Exception {
        try (Rig rig = new Rig()) {
            rig.server.childOption(ChannelOption.ALLOW_HALF_CLOSURE, true);
            Recorder server = new Recorder();
            try (Socket client = OrdinaryServer.dial(listen(rig, server))) {
                send(client, text);
                client.shutdownOutput();

                Await.until("the input has ended", server.channel()::isInputShutdown);
                assertThat(server.text()).isEqualTo(text);
                server.channel().writeAndFlush(bytes("bye")).addListener(ChannelFutureListener.CLOSE);
                assertThat(client.getInputStream().readAllBytes()).asString().isEqualTo("bye");
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void theStartOfAHelloThatGoesNoFurtherIsPayloadInTheEnd(boolean afterTheGrace) throws Exception {
        try (Rig rig = new Rig("plainGrace=50ms", "handshakeTimeout=100ms")) {
            Recorder server = new Recorder();
            try (Socket client = OrdinaryServer.dial(listen(rig, server))) {
                if (afterTheGrace) {
                    Await.result(server.active);
                }
                send(client, "\u0089NR");
                server.awaitText("\u0089NR");
                send(client, "DMA\r\n");
                server.awaitText("\u0089NRDMA\r\n");
            }
        }
    }

    @Test
    void theServerMaySpeakFirst() throws Exception {
        try (Rig rig = new Rig("plainGrace=20ms")) {
            Recorder server = new Recorder();
            server.active.thenAccept(child -> child.writeAndFlush(bytes("220 ready\n")));
            try (Socket client = OrdinaryServer.dial(listen(rig, server))) {
                assertThat(client.getInputStream().readNBytes(10)).asString().isEqualTo("220 ready\n");
                send(client, "QUIT\n");

                server.awaitText("QUIT\n");
                assertThat(server.channel().lane()).isEqualTo(Lane.PLAIN);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"GET / HTTP/1.1\r\n\r\n", "", "\u0089NR"})
    void withAcceptPlainOffOnlyOurClientsGetThrough(String text) throws Exception {
        try (Rig rig = new Rig("plainGrace=1ms", "lanes=shm")) {
            rig.server.option(RdmaChannelOption.ACCEPT_PLAIN, false);
            rig.server.option(RdmaChannelOption.HANDSHAKE_TIMEOUT, Duration.ofMillis(200));
            rig.server.childOption(RdmaChannelOption.HANDSHAKE_TIMEOUT, Duration.ofMinutes(1));
            List<Lane> accepted = new CopyOnWriteArrayList<>();
            Channel listener = rig.listen(child -> accepted.add(child.lane()));
            try (Socket client = OrdinaryServer.dial(listener.localAddress())) {
                assertThatThrownBy(() -> {
                            send(client, text);
                            client.getInputStream().read();
                        })
                        .isInstanceOf(SocketException.class)
                        .hasMessageContaining("reset");
            }

            listener.config().setOption(RdmaChannelOption.HANDSHAKE_TIMEOUT, Duration.ofMinutes(1));
            rig.connect(listener.localAddress());
            Await.until("our client is accepted", () -> !accepted.isEmpty());
            assertThat(accepted).containsExactly(Lane.SHM);
        }
    }

    @Test
    void silentClientsDoNotHoldUpOthers() throws Exception {
        try (Rig rig = new Rig()) {
            Recorder server = new Recorder();
            SocketAddress address = listen(rig, server);
            try (Socket silent = OrdinaryServer.dial(address);
                    Socket talking = OrdinaryServer.dial(address)) {
                send(talking, "hi");

                server.awaitText("hi");
                assertThat(server.channel().remoteAddress()).isNotEqualTo(silent.getLocalSocketAddress());
                Await.result(server.channel().parent().close());
            }
        }
    }

    @Test
    void aListenerThatIsNotAcceptingKeepsABacklogAndThenLetsConnectsWait() throws Exception {
        List<Socket> clients = new ArrayList<>();
        try (Rig rig = new Rig()) {
            rig.server.option(ChannelOption.SO_BACKLOG, 2).option(ChannelOption.AUTO_READ, false);
            AtomicInteger accepted = new AtomicInteger();
            Channel listener = rig.listen(child -> {
                accepted.incrementAndGet();
                child.pipeline().addLast(new Echo());
            });
            try {
                ConnectAttemptTest.fillBacklog(listener.localAddress(), clients);
                assertThat(clients).hasSizeBetween(2, 8);
                assertThat(accepted).hasValue(0);

                listener.config().setAutoRead(true);
                for (Socket client : clients) {
                    send(client, "x");
                    assertThat(client.getInputStream().read()).isEqualTo('x');
                }
            } finally {
                for (Socket client : clients) {
                    client.close();
                }
            }
        }
    }

    @Test
    void aListenerKeepsItsBacklogWhenItMovesToAnotherLoop() throws Exception {
        try (Rig rig = new Rig("lanes=shm")) {
            rig.server.option(ChannelOption.AUTO_READ, false);
            Channel listener = rig.listen(child -> child.pipeline().addLast(new Echo()));
            CountDownLatch moved = new CountDownLatch(1);
            Recorder greeted = new Recorder();
            Recorder halfGreeted = new Recorder();
            try (Socket silent = OrdinaryServer.dial(listener.localAddress());
                    Relay relay = new Relay(listener.localAddress(), index -> {
                        if (index == Preamble.BYTES + 1) {
                            moved.await();
                        }
                    })) {
                rig.dial(relay.address(), halfGreeted);
                Await.until("half a hello is through", () -> relay.forwarded() > Preamble.BYTES);
                rig.connect(listener.localAddress(), greeted).writeAndFlush(bytes("early"));

                Await.result(listener.deregister());
                Await.result(rig.clientGroup.register(listener));
                moved.countDown();
                listener.config().setAutoRead(true);

                greeted.awaitText("early");
                halfGreeted.channel().writeAndFlush(bytes("late"));
                halfGreeted.awaitText("late");
                send(silent, "x");
                assertThat(silent.getInputStream().read()).isEqualTo('x');
                assertThat(List.of(
                                greeted.channel().lane(), halfGreeted.channel().lane()))
                        .containsOnly(Lane.SHM);
            }
        }
    }

    @Test
    void soLingerZeroResetsAnOrdinaryPeer() throws Exception {
        try (Rig rig = new Rig("plainGrace=1ms")) {
            rig.server.childOption(ChannelOption.SO_LINGER, 0);
            Recorder server = new Recorder();
            try (Socket client = OrdinaryServer.dial(listen(rig, server))) {
                Await.result(server.channel().close());

                assertThatThrownBy(client.getInputStream()::read)
                        .isInstanceOf(SocketException.class)
                        .hasMessageContaining("reset");
            }
        }
    }

    @Test
    void anOrdinaryPeersResetIsAnIoException() throws Exception {
        try (Rig rig = new Rig("plainGrace=1ms")) {
            Recorder server = new Recorder();
            try (Socket client = OrdinaryServer.dial(listen(rig, server))) {
                Await.result(server.active);
                client.setSoLinger(true, 0);
            }

            Await.result(server.inactive);
            assertThat(server.failures).singleElement().isInstanceOf(IOException.class);
        }
    }

    @Test
    void soLingerMakesACloseWaitForAnOrdinaryPeerButNotTheLoop() throws Exception {
        try (Rig rig = new Rig("plainGrace=1ms")) {
            rig.server.childOption(ChannelOption.SO_LINGER, Await.LIMIT_SECONDS);
            Recorder server = new Recorder();
            try (Socket client = OrdinaryServer.dial(listen(rig, server))) {
                RdmaSocketChannel child = server.channel();
                long before = RdmaRuntime.get().stats().total(Lane.PLAIN, Counter.BYTES_SENT);
                child.writeAndFlush(Unpooled.wrappedBuffer(new byte[32 << 20]));
                ChannelFuture closed = child.close();

                assertThat(closed.await(200)).isFalse();
                Await.result(child.eventLoop().submit(() -> {}));
                assertThat(client.getInputStream().transferTo(OutputStream.nullOutputStream()))
                        .isEqualTo(RdmaRuntime.get().stats().total(Lane.PLAIN, Counter.BYTES_SENT) - before);
                Await.result(closed);
                Await.result(server.inactive);
            }
        }
    }

    private static SocketAddress listen(Rig rig, Recorder server) throws InterruptedException {
        return rig.listen(child -> child.pipeline().addLast(server)).localAddress();
    }

    private static void send(Socket socket, String text) throws IOException {
        socket.getOutputStream().write(text.getBytes(ISO_8859_1));
    }

    private static final class HttpEcho extends SimpleChannelInboundHandler<FullHttpRequest> {
        @Override
        protected void channelRead0(ChannelHandlerContext ctx, FullHttpRequest request) {
            FullHttpResponse response = new DefaultFullHttpResponse(
                    request.protocolVersion(),
                    HttpResponseStatus.OK,
                    request.content().retain());
            response.headers()
                    .set("lane", ((RdmaSocketChannel) ctx.channel()).lane().name());
            HttpUtil.setContentLength(response, response.content().readableBytes());
            ctx.writeAndFlush(response).addListener(ChannelFutureListener.CLOSE);
        }
    }
}
