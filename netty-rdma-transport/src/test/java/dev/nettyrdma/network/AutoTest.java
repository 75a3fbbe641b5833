package dev.nettyrdma.network;

import static dev.nettyrdma.network.Ends.MIB;
import static dev.nettyrdma.network.Ends.awaitRefusal;
import static dev.nettyrdma.network.Ends.echoed;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.OrdinaryServer;
import dev.nettyrdma.testing.Peer;
import dev.nettyrdma.testing.Rig;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.unix.UnixChannelOption;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.pkitesting.CertificateBuilder;
import io.netty.pkitesting.X509Bundle;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketAddress;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code peers=auto} on one host, with every kind of peer. */
class AutoTest {
    private static final HexFormat HEX = HexFormat.of();

    @AutoClose
    private final Rig rig = new Rig("peers=auto");

    private SocketAddress listenAndEcho() throws InterruptedException {
        return rig.listen(child -> child.pipeline().addLast(new Echo())).localAddress();
    }

    @Test
    void anOrdinaryServerSeesExactlyTheApplicationsBytes() throws Exception {
        try (OrdinaryServer server = new OrdinaryServer(OrdinaryServer::echo)) {
            Ends.Echoed client = echoed(rig, server.address()).staysOn(Lane.PLAIN, "ordinary TCP program");
            assertThat(Await.failure(client.channel.fence())).hasMessageContaining("ordinary TCP program");
            assertThat(Await.failure(client.channel.switchLane(Lane.SHM))).hasMessageContaining("PLAIN");
            Await.result(client.channel.shutdownOutput());
            assertThat(Await.result(client.checker.ended)).isEqualTo(1000 + MIB);
            assertThat(client.checker.switches).isEmpty();
        }
    }

    @Test
    void theErrorOfAnUnsetPeersNamesAuto() throws Exception {
        try (OrdinaryServer server = new OrdinaryServer(OrdinaryServer::echo);
                Rig hello = new Rig()) {
            assertThat(Await.failure(hello.dial(server.address()))).hasMessageContaining("netty.rdma.peers=auto");
        }
    }

    /** The rig's {@code plainGrace} is as long as a test waits. */
    @Test
    void aServerThatSpeaksFirstDoesSoAtOnce() throws Exception {
        CompletableFuture<RdmaSocketChannel> accepted = new CompletableFuture<>();
        Channel listener = rig.listen(child -> {
            child.pipeline().addLast(new Echo());
            child.eventLoop().execute(() -> child.writeAndFlush(Unpooled.copiedBuffer("220", UTF_8)));
            accepted.complete(child);
        });
        try (Socket client = OrdinaryServer.dial(listener.localAddress())) {
            client.setSoTimeout(Await.LIMIT_SECONDS * 500);
            assertThat(client.getInputStream().readNBytes(3)).asString(UTF_8).isEqualTo("220");
            awaitRefusal(Await.result(accepted), "the client has not asked aside");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"89", "894e52", "894e52444d410d00", "8b4e52444d410d0a00000000", "00894e52444d410d0a"})
    void anOrdinaryClientMaySendBytesThatResembleOurs(String hex) throws Exception {
        rig.server.option(RdmaChannelOption.PLAIN_GRACE, Duration.ofMillis(20));
        try (Socket client = OrdinaryServer.dial(listenAndEcho())) {
            client.getOutputStream().write(HEX.parseHex(hex));
            assertThat(HEX.formatHex(client.getInputStream().readNBytes(hex.length() / 2)))
                    .isEqualTo(hex);
            client.shutdownOutput();
            assertThat(client.getInputStream().read()).isEqualTo(-1);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"all", "auto, 127.0.0.1", "localhost AUTO"})
    void aClientThatSendsAHelloHasItsLaneWhenItIsActive(String peers) throws Exception {
        rig.client.option(RdmaChannelOption.PEERS, peers);
        Ends.Echoed client = echoed(rig, listenAndEcho()).reaches(Lane.SHM);
        assertThat(client.checker.switches).isEmpty();
    }

    /** A server that uses SYN cookies resets a client whose second segment arrives without the first. */
    @Test
    void aHelloLeavesInOneSegment() throws Exception {
        rig.client.option(RdmaChannelOption.PEERS, "all");
        EventLoopGroup epoll = new MultiThreadIoEventLoopGroup(1, EpollIoHandler.newFactory());
        try {
            for (int i = 0; i < 20; i++) {
                CompletableFuture<Integer> firstRead = new CompletableFuture<>();
                Channel listener = new ServerBootstrap()
                        .group(epoll)
                        .channel(EpollServerSocketChannel.class)
                        .childHandler(new SimpleChannelInboundHandler<ByteBuf>() {
                            @Override
                            protected void channelRead0(ChannelHandlerContext ctx, ByteBuf bytes) {
                                firstRead.complete(bytes.readableBytes());
                                ctx.close();
                            }
                        })
                        .bind(OrdinaryServer.LOOPBACK, 0)
                        .sync()
                        .channel();
                Await.failure(rig.dial(listener.localAddress()));
                // The preamble, the origin, and a hello with four lanes.
                assertThat(Await.result(firstRead)).isEqualTo(8 + (32 + 36) + (32 + 42));
            }
        } finally {
            Await.result(epoll.shutdownGracefully(0, 0, TimeUnit.SECONDS));
        }
    }

    @Test
    void anAddressBesideTheListIsStillLookedForAside() throws Exception {
        rig.client.option(RdmaChannelOption.PEERS, "auto, 10.0.0.0/8");
        Ends.Echoed client = echoed(rig, listenAndEcho()).reaches(Lane.SHM);
        assertThat(client.checker.switches).extracting(LaneSwitchEvent::from).containsExactly(Lane.PLAIN);
    }

    @Test
    void aListenerWithoutAutoIsNamedAsTheCause() throws Exception {
        rig.server.option(RdmaChannelOption.PEERS, "all");
        echoed(rig, listenAndEcho()).staysOn(Lane.PLAIN, "its listener lacks netty.rdma.peers=auto");
    }

    @Test
    void endsWithNoLaneInCommonKeepTheirConnection() throws Exception {
        rig.server.option(RdmaChannelOption.LANES, List.of(Lane.RC));
        rig.client.option(RdmaChannelOption.LANES, List.of(Lane.SHM));
        echoed(rig, listenAndEcho()).reaches(Lane.TCP).staysOn(Lane.TCP, "on the server, netty.rdma.lanes is rc");
    }

    @Test
    void aListenerThatAcceptsLateIsFoundThen() throws Exception {
        rig.server.option(ChannelOption.AUTO_READ, false);
        Channel listener = rig.listen(child -> child.pipeline().addLast(new Echo()));
        Ends.Echoed client = new Ends.Echoed();
        client.channel = rig.connect(listener.localAddress(), client.checker);
        awaitRefusal(client.channel, "has not accepted");
        listener.config().setAutoRead(true);
        client.reaches(Lane.SHM);
    }

    @Test
    void listenersOfSeveralProcessesMayShareAPort() throws Exception {
        rig.server.option(UnixChannelOption.SO_REUSEPORT, true);
        AtomicInteger here = new AtomicInteger();
        InetSocketAddress address = (InetSocketAddress) rig.listen(child -> {
                    here.incrementAndGet();
                    child.pipeline().addLast(new Echo());
                })
                .localAddress();
        try (Peer other = Peer.inItsOwnProcess(List.of("peers=auto"))) {
            other.listen("echo reusePort port=" + address.getPort());
            for (int i = 0; i < 32; i++) {
                Await.result(echoed(rig, address).reaches(Lane.SHM).channel.close());
            }
        }
        assertThat(here.get()).isBetween(1, 31);
    }

    @Test
    void tlsDoesNotNoticeTheUpgrade() throws Exception {
        X509Bundle certificate = new CertificateBuilder()
                .subject("cn=localhost")
                .setIsCertificateAuthority(true)
                .buildSelfSigned();
        SslContext server =
                SslContextBuilder.forServer(certificate.toKeyManagerFactory()).build();
        SslContext client = SslContextBuilder.forClient()
                .trustManager(certificate.toTrustManagerFactory())
                .endpointIdentificationAlgorithm(null)
                .build();
        Channel listener = rig.listen(child -> child.pipeline().addLast(server.newHandler(child.alloc()), new Echo()));
        for (int i = 0; i < 10; i++) {
            Ends.Echoed end = new Ends.Echoed();
            end.channel =
                    rig.connect(listener.localAddress(), client.newHandler(ByteBufAllocator.DEFAULT), end.checker);
            Await.result(end.echo(MIB).reaches(Lane.SHM).channel.close());
        }
    }

    @Test
    void aPlainConnectionHasEpollsOptions() throws Exception {
        EpollSocketChannel socket = new EpollSocketChannel();
        EpollServerSocketChannel listener = new EpollServerSocketChannel();
        try (OrdinaryServer server = new OrdinaryServer(OrdinaryServer::echo)) {
            assertThat(rig.connect(server.address()).config().getOptions())
                    .containsKeys(socket.config().getOptions().keySet().toArray(new ChannelOption<?>[0]));
            assertThat(rig.listen(_ -> {}).config().getOptions())
                    .containsKeys(listener.config().getOptions().keySet().toArray(new ChannelOption<?>[0]));
        } finally {
            socket.fd().close();
            listener.fd().close();
        }
    }
}
