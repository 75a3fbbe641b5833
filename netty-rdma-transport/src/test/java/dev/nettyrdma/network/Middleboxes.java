package dev.nettyrdma.network;

import static dev.nettyrdma.network.Ends.MIB;
import static dev.nettyrdma.network.Ends.echoed;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.OrdinaryServer;
import dev.nettyrdma.testing.Rig;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.handler.codec.LineBasedFrameDecoder;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Both modes behind HAProxy and stunnel, on the loopback of a namespace. */
class Middleboxes {
    private static final InetSocketAddress FRONT = new InetSocketAddress(OrdinaryServer.LOOPBACK, 7000);

    @TempDir
    private Path directory;

    @AutoClose
    private final Rig rig = new Rig("peers=auto");

    private final List<Process> processes = new ArrayList<>();

    @AfterEach
    void stop() throws InterruptedException {
        for (Process process : processes) {
            process.destroyForcibly().waitFor();
        }
    }

    private void start(String command, String configuration) throws Exception {
        Path file = Files.writeString(directory.resolve("configuration"), configuration);
        processes.add(new ProcessBuilder("sh", "-c", "exec " + command + " " + file)
                .inheritIO()
                .start());
        Await.until(
                command + " listens",
                () -> !Host.here("ss -Hltn sport = " + FRONT.getPort()).isBlank());
    }

    private void haproxy(String idle, String... servers) throws Exception {
        StringBuilder text = new StringBuilder("""
                global
                  maxconn 100
                listen front
                  mode tcp
                  bind 127.0.0.1:7000
                  balance roundrobin
                  timeout connect 60s
                  timeout client IDLE
                  timeout server IDLE
                """.replace("IDLE", idle));
        for (int i = 0; i < servers.length; i++) {
            text.append("  server s" + i + " 127.0.0.1:" + servers[i] + "\n");
        }
        start("haproxy -db -f", text.toString());
    }

    private String listen(Supplier<ChannelHandler> first) throws InterruptedException {
        return ""
                + ((InetSocketAddress) rig.listen(child -> child.pipeline().addLast(first.get(), new Echo()))
                                .localAddress())
                        .getPort();
    }

    private String listen() throws InterruptedException {
        return listen(ChannelInboundHandlerAdapter::new);
    }

    @Test
    void aMixedPoolGetsOnlyTheApplicationsBytes() throws Exception {
        try (OrdinaryServer ordinary = new OrdinaryServer(OrdinaryServer::echo)) {
            String auto = listen();
            rig.server.option(RdmaChannelOption.PEERS, "all");
            haproxy("60s", auto, "" + ordinary.address().getPort(), listen());
            for (int i = 0; i < 6; i++) {
                echoed(rig, FRONT).staysOn(Lane.PLAIN, "or a proxy");
            }
        }
    }

    /** The listener is then asked aside about a connection that is the proxy's. */
    @Test
    void aListenerOnTheProxysOwnPortNumberDeniesTheConnection() throws Exception {
        rig.server.childHandler(new Echo()).bind("127.0.0.2", FRONT.getPort()).sync();
        haproxy("60s", listen());
        Await.until("the proxy listens", () -> Host.here("ss -Hltn").contains("127.0.0.1:7000"));
        echoed(rig, FRONT).staysOn(Lane.PLAIN, "does not hold this connection");
    }

    @Test
    void theProxyProtocolsLineComesFirstAndAlone() throws Exception {
        CompletableFuture<String> line = new CompletableFuture<>();
        haproxy(
                "60s",
                listen(() -> new LineBasedFrameDecoder(200) {
                            @Override
                            protected Object decode(ChannelHandlerContext ctx, ByteBuf in) throws Exception {
                                if (super.decode(ctx, in) instanceof ByteBuf first) {
                                    line.complete(first.toString(UTF_8));
                                    first.release();
                                    ctx.pipeline().remove(this);
                                }
                                return null;
                            }
                        })
                        + " send-proxy");
        Ends.Echoed client = echoed(rig, FRONT).staysOn(Lane.PLAIN, "or a proxy");
        assertThat(Await.result(line))
                .isEqualTo("PROXY TCP4 127.0.0.1 127.0.0.1 "
                        + client.channel.localAddress().getPort() + " 7000");
    }

    @Test
    void aTlsTunnelCarriesEveryByteInBothModes() throws Exception {
        Host.here(
                "cd " + directory
                        + "; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key -out cert");
        start("stunnel4", """
                foreground = quiet
                syslog = no
                pid =
                [in]
                accept = 127.0.0.1:7001
                connect = 127.0.0.1:PORT
                cert = DIRECTORY/cert
                key = DIRECTORY/key
                [out]
                client = yes
                accept = 127.0.0.1:7000
                connect = 127.0.0.1:7001
                """.replace("PORT", listen()).replace("DIRECTORY", directory.toString()));
        Host.rules("chain leaving { type filter hook output priority 0; tcp dport 7001 counter; }");
        echoed(rig, FRONT).staysOn(Lane.PLAIN, "or a proxy");
        rig.client.option(RdmaChannelOption.PEERS, "all");
        echoed(rig, FRONT).staysOn(Lane.TCP, "set netty.rdma.bypassProxy=true");
        assertThat(Long.parseLong(Host.here("nft list ruleset").replaceAll("(?s).*bytes (\\d+).*", "$1")))
                .isGreaterThan(2L * MIB);
    }

    @Test
    void aHelloGoesRoundAProxyOnlyIfAskedOrIfNoOtherLaneIsAllowed() throws Exception {
        haproxy("60s", listen());
        rig.client.option(RdmaChannelOption.PEERS, "all");
        Ends.Echoed careful = echoed(rig, FRONT).staysOn(Lane.TCP, "a proxy or source NAT lies between");
        assertThat(Await.failure(careful.channel.switchLane(Lane.SHM))).hasMessageContaining("bypassProxy");

        rig.client.option(RdmaChannelOption.BYPASS_PROXY, true);
        echoed(rig, FRONT).reaches(Lane.SHM);
        rig.client.option(RdmaChannelOption.BYPASS_PROXY, false).option(RdmaChannelOption.LANES, List.of(Lane.SHM));
        echoed(rig, FRONT).reaches(Lane.SHM);
    }

    @Test
    void anIdleTimeoutCutsAnIdleConnectionAndSparesABusyOne() throws Exception {
        haproxy("2s", listen());
        rig.client.option(RdmaChannelOption.PEERS, "all").option(RdmaChannelOption.BYPASS_PROXY, true);
        Ends.Echoed busy = echoed(rig, FRONT).reaches(Lane.SHM);
        for (int timeouts = 0; timeouts < 2; timeouts++) {
            RdmaSocketChannel idle = echoed(rig, FRONT).reaches(Lane.SHM).channel;
            Await.until("the idle one is cut", () -> busy.echo(10).channel.isActive() && !idle.isActive());
        }
        busy.reaches(Lane.SHM);
    }
}
