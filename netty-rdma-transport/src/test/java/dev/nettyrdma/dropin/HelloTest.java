package dev.nettyrdma.dropin;

import static dev.nettyrdma.dropin.Recorder.bytes;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.internal.lane.tcp.Preamble;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.OrdinaryServer;
import dev.nettyrdma.testing.Pause;
import dev.nettyrdma.testing.Rig;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelOption;
import io.netty.channel.ConnectTimeoutException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.Socket;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Whom our client sends its hello to, and what becomes of a hello that is misdirected, late or in pieces. */
class HelloTest {
    enum Answer {
        SILENCE(_ -> {}),
        ECHO(OrdinaryServer::echo),
        HANGS_UP(Socket::close),
        HANGS_UP_AFTER_READING(socket -> {
            socket.getInputStream().readNBytes(Preamble.BYTES);
            socket.shutdownOutput();
        }),
        RESETS(socket -> {
            socket.getInputStream().readNBytes(1);
            socket.setSoLinger(true, 0);
            socket.close();
        }),
        BANNER(socket -> socket.getOutputStream().write("220 ready\r\n".getBytes(ISO_8859_1)));

        @SuppressWarnings("ImmutableEnumChecker") // None of them has state.
        final OrdinaryServer.Behaviour behaviour;

        Answer(OrdinaryServer.Behaviour behaviour) {
            this.behaviour = behaviour;
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"none", "10.0.0.0/8", "127.0.0.0/8:1-1023", "[::1]", "*:1"})
    void anAddressOutsidePeersIsSpokenToInPlainTcp(String peers) throws Exception {
        try (Rig rig = new Rig();
                OrdinaryServer server = new OrdinaryServer(OrdinaryServer::echo)) {
            rig.client.option(RdmaChannelOption.PEERS, peers);
            Recorder client = new Recorder();
            RdmaSocketChannel channel = rig.connect(server.address(), client);
            channel.writeAndFlush(bytes("only this"));

            client.awaitText("only this");
            assertThat(channel.lane()).isEqualTo(Lane.PLAIN);
        }
    }

    @Test
    void oneClientReachesBothKindsOfServer() throws Exception {
        try (Rig rig = new Rig("lanes=shm");
                OrdinaryServer ordinary = new OrdinaryServer(OrdinaryServer::echo)) {
            InetSocketAddress ours = (InetSocketAddress) rig.listen(_ -> {}).localAddress();
            rig.client.option(RdmaChannelOption.PEERS, "10.0.0.0/8, 127.0.0.0/8:" + ours.getPort());

            assertThat(rig.connect(ours).lane()).isEqualTo(Lane.SHM);
            assertThat(rig.connect(ordinary.address()).lane()).isEqualTo(Lane.PLAIN);
        }
    }

    @ParameterizedTest
    @EnumSource
    void aHelloToAnOrdinaryServerFailsTheConnectAndNamesPeers(Answer answer) throws Exception {
        // Only silence may need the timeout.
        try (Rig rig = answer == Answer.SILENCE ? new Rig("handshakeTimeout=200ms") : new Rig("handshakeTimeout=1h");
                OrdinaryServer server = new OrdinaryServer(answer.behaviour)) {
            rig.client.option(ChannelOption.CONNECT_TIMEOUT_MILLIS, 0);
            Recorder client = new Recorder();

            assertThat(Await.failure(rig.dial(server.address(), client)))
                    .isInstanceOf(ConnectException.class)
                    .hasMessageContainingAll(
                            "netty.rdma.peers", server.address().toString());
            assertNeverActive(client);
        }
    }

    @Test
    void soDoesAConnectTimeoutThatComesFirst() throws Exception {
        try (Rig rig = new Rig();
                OrdinaryServer server = new OrdinaryServer(Answer.SILENCE.behaviour)) {
            rig.client.option(ChannelOption.CONNECT_TIMEOUT_MILLIS, 200);

            assertThat(Await.failure(rig.dial(server.address())))
                    .isInstanceOf(ConnectTimeoutException.class)
                    .hasMessageContaining("netty.rdma.peers");
        }
    }

    @Test
    void aHelloInSingleBytesWorks() throws Exception {
        assertWorks(List.of(), _ -> Thread.sleep(1));
    }

    @ParameterizedTest
    @ValueSource(ints = {1, Preamble.BYTES - 1, Preamble.BYTES, Preamble.BYTES + 9})
    void aHelloThatHasBegunMayPauseBeyondTheGracePeriod(int pauseAt) throws Exception {
        assertWorks(List.of("plainGrace=1ms"), index -> Thread.sleep(index == pauseAt ? 100 : 0));
    }

    @Test
    void withAcceptPlainOffAHelloMayComeAfterTheGracePeriod() throws Exception {
        assertWorks(List.of("plainGrace=1ms", "acceptPlain=false"), index -> Thread.sleep(index == 0 ? 100 : 0));
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aHelloAfterTheGracePeriodIsTakenUnlessTheServerHasWritten(boolean serverSpeaksFirst) throws Exception {
        try (Rig rig = new Rig("plainGrace=1ms")) {
            Recorder server = new Recorder();
            Channel listener = rig.listen(child -> child.pipeline().addLast(server));
            Recorder client = new Recorder();
            try (Relay relay = new Relay(listener.localAddress(), index -> {
                Await.result(server.active);
                if (serverSpeaksFirst && index == Preamble.BYTES - 1) {
                    server.channel().writeAndFlush(bytes("220 ready\n"));
                    Await.result(client.unregistered);
                }
                Thread.sleep(1);
            })) {
                ChannelFuture connect = rig.dial(relay.address(), client);

                if (!serverSpeaksFirst) {
                    Await.result(connect);
                    connect.channel().writeAndFlush(bytes("ping"));
                    server.awaitText("ping");
                    assertThat(server.channel().lane()).isEqualTo(Lane.TCP);
                    Await.result(connect.channel().close());
                    return;
                }
                assertThat(Await.failure(connect))
                        .isInstanceOf(ConnectException.class)
                        .hasMessageContaining("netty.rdma.plainGrace");
                assertNeverActive(client);
                Await.result(server.inactive);
                assertThat(server.text()).isEmpty();
                assertThat(server.failures.getFirst())
                        .isInstanceOf(ProtocolException.class)
                        .hasMessageContaining("netty.rdma.plainGrace");
            }
        }
    }

    @Test
    void aHelloThatIsNeverFinishedIsDroppedAtTheListener() throws Exception {
        try (Rig rig = new Rig(List.of("handshakeTimeout=100ms"), List.of())) {
            AtomicInteger accepted = new AtomicInteger();
            Channel listener = rig.listen(_ -> accepted.incrementAndGet());
            CountDownLatch over = new CountDownLatch(1);
            try (Relay relay = new Relay(listener.localAddress(), index -> {
                if (index == Preamble.BYTES + 9) {
                    over.await();
                }
            })) {
                assertThat(Await.failure(rig.dial(relay.address())))
                        .isInstanceOf(ConnectException.class)
                        .hasMessageContaining("netty.rdma.handshakeTimeout");
                assertThat(accepted).hasValue(0);
            } finally {
                over.countDown();
            }
        }
    }

    private static void assertWorks(List<String> serverSettings, Relay.Pace pace) throws Exception {
        try (Rig rig = new Rig(serverSettings, List.of("lanes=tcp"))) {
            Recorder server = new Recorder();
            Channel listener = rig.listen(child -> child.pipeline().addLast(server));
            // The listener first looks when the first byte is there, unless that byte is meant to be late.
            Pause pause = new Pause(listener.eventLoop());
            try (Relay relay = new Relay(listener.localAddress(), index -> {
                if (index == 1 || serverSettings.contains("acceptPlain=false")) {
                    pause.close();
                }
                pace.beforeByte(index);
            })) {
                Await.result(rig.connect(relay.address()).writeAndFlush(bytes("payload")));

                server.awaitText("payload");
                assertThat(server.channel().lane()).isEqualTo(Lane.TCP);
            }
        }
    }

    private static void assertNeverActive(Recorder client) throws InterruptedException {
        Await.result(client.unregistered);
        assertThat(client.active).isNotDone();
        assertThat(client.text()).isEmpty();
        assertThat(client.failures).isEmpty();
    }
}
