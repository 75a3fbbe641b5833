package dev.nettyrdma.network;

import static dev.nettyrdma.network.Ends.echoed;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.internal.upgrade.Forger;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.OrdinaryServer;
import dev.nettyrdma.testing.Peer;
import dev.nettyrdma.testing.Rig;
import io.netty.channel.Channel;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** {@code peers=auto} between network namespaces, where the ends meet over UDP and the best lane is TCP. */
class BetweenHosts {
    private static final String NAT = "chain out { type nat hook output priority -100; ";
    private static final String FILTER = "chain leaving { type filter hook output priority 0; ";

    @AutoClose
    private static Host far;

    @AutoClose
    private final Rig rig = new Rig("peers=auto");

    @BeforeAll
    static void start() throws Exception {
        far = new Host("peers=auto");
        Host.here("ip route add 10.96.0.0/16 via " + far.address);
    }

    @BeforeEach
    void clearRules() throws Exception {
        Host.here("nft flush ruleset");
    }

    @ParameterizedTest
    @CsvSource({"0.0.0.0, false", "::, false", "::, true", "own, false", "own, true"})
    void anyKindOfListenerIsFound(String bound, boolean six) throws Exception {
        String address = six ? far.address6 : far.address;
        int port = far.listenAndEcho("host=" + bound.replace("own", address)).getPort();
        echoed(rig, new InetSocketAddress(address, port)).reaches(Lane.TCP).staysOn(Lane.TCP, "different hosts");
    }

    @ParameterizedTest
    @CsvSource({"0.0.0.0, 127.0.0.1", "::, 127.0.0.2", "::, ::1", "::1, ::1", "0.0.0.0, 0.0.0.0", "::, 10.77.1.1"})
    void soIsOneOnThisHost(String bound, String dialled) throws Exception {
        Channel listener =
                rig.server.childHandler(new Echo()).bind(bound, 0).sync().channel();
        int port = ((InetSocketAddress) listener.localAddress()).getPort();
        echoed(rig, new InetSocketAddress(dialled, port)).reaches(Lane.SHM);
    }

    @Test
    void aWildcardListenerAnswersFromTheAddressThatWasCalled() throws Exception {
        String second = far.address + "0";
        far.run("ip address add " + second + "/24 dev far");
        echoed(rig, new InetSocketAddress(second, far.listenAndEcho().getPort()))
                .reaches(Lane.TCP);
    }

    @Test
    void listenersOfSeveralProcessesMayShareAPort() throws Exception {
        InetSocketAddress address = far.listenAndEcho("host=:: reusePort");
        List<String> beside =
                List.of("nsenter", "--net", "--target", "" + far.peer.process().pid());
        try (Peer other = Peer.inItsOwnProcess(beside, List.of("peers=auto"))) {
            other.listen("echo host=:: reusePort port=" + address.getPort());
            for (int i = 0; i < 24; i++) {
                Await.result(echoed(rig, address).reaches(Lane.TCP).channel.close());
            }
        }
    }

    @Test
    void destinationNatNeedsThePortForwardedForUdpTooOrElseAHello() throws Exception {
        String to = " dnat ip to " + far.address + ":" + far.listenAndEcho().getPort() + ";";
        Host.rules(NAT + "ip daddr 10.96.0.1 meta l4proto { tcp, udp } th dport 80" + to
                + " ip daddr 10.96.0.2 tcp dport 80" + to + " }");
        echoed(rig, new InetSocketAddress("10.96.0.1", 80)).reaches(Lane.TCP);
        echoed(rig, new InetSocketAddress("10.96.0.2", 80)).staysOn(Lane.PLAIN, "nothing answers on UDP port 80");

        rig.client.option(RdmaChannelOption.PEERS, "auto, 10.96.0.2");
        echoed(rig, new InetSocketAddress("10.96.0.2", 80)).reaches(Lane.TCP);
    }

    @Test
    void sourceNatLeavesItPlain() throws Exception {
        Host.rules("chain post { type nat hook postrouting priority 100; meta l4proto tcp snat ip to " + far.near
                + ":1000-2000; }");
        echoed(rig, far.listenAndEcho()).staysOn(Lane.PLAIN, "source NAT");
    }

    @Test
    void lostAndRepeatedDatagramsOnlyDelayIt() throws Exception {
        Host.rules(FILTER + "meta l4proto udp numgen inc mod 3 == 0 drop; }\n"
                + "chain coming { type filter hook input priority 0; meta l4proto udp numgen inc mod 4 == 0 drop; }");
        InetSocketAddress address = far.listenAndEcho();
        far.run(
                "nft 'add table ip twice; add chain ip twice out { type filter hook output priority 0; }; add rule ip twice out meta l4proto udp dup to "
                        + far.near + "'");
        try {
            for (int i = 0; i < 5; i++) {
                echoed(rig, address).reaches(Lane.TCP);
            }
        } finally {
            far.run("nft flush ruleset");
        }
    }

    @Test
    void aSilentServerIsLeftAloneAndOneAnswerEndsThat() throws Exception {
        InetSocketAddress address = far.listenAndEcho();
        Host.rules(FILTER + "meta l4proto udp counter drop; }");
        Ends.Echoed first = echoed(rig, address).staysOn(Lane.PLAIN, "filtered");
        // The fifth datagram leaves after 850 ms of silence.
        Await.until("the first connection has asked for a while", () -> datagrams() >= 5);
        List<Ends.Echoed> later = new ArrayList<>();
        for (int i = 0; i < 10; i++) {
            later.add(new Ends.Echoed());
            later.getLast().channel = rig.connect(address, later.getLast().checker);
        }
        for (Ends.Echoed end : later) {
            Ends.awaitRefusal(end.channel, "filtered");
        }
        assertThat(datagrams()).isLessThan(5 + later.size());
        Host.here("nft flush ruleset");
        for (Ends.Echoed end : later) {
            end.reaches(Lane.TCP);
        }
        first.reaches(Lane.TCP);
    }

    private static int datagrams() throws Exception {
        return Integer.parseInt(Host.here("nft list ruleset").replaceAll("(?s).*packets (\\d+).*", "$1"));
    }

    @Test
    void withoutTimestampsNothingProvesWhoAnswers() throws Exception {
        far.run("echo 0 >/proc/sys/net/ipv4/tcp_timestamps");
        try {
            echoed(rig, far.listenAndEcho()).staysOn(Lane.PLAIN, "net.ipv4.tcp_timestamps");
        } finally {
            far.run("echo 1 >/proc/sys/net/ipv4/tcp_timestamps");
        }
    }

    @Test
    void udpCanBeTurnedOff() throws Exception {
        Host.rules(FILTER + "meta l4proto udp counter; }");
        rig.client.option(RdmaChannelOption.AUTO_UDP, false);
        echoed(rig, far.listenAndEcho()).staysOn(Lane.PLAIN, "netty.rdma.auto.udp is off");
        assertThat(datagrams()).isZero();
    }

    /** NAT hides the server's socket, so the client asks over UDP, where the test's forger answers. */
    @Test
    void aForgerGetsNoByteOntoAnOrdinaryServersSocket() throws Exception {
        try (OrdinaryServer server = new OrdinaryServer(InetAddress.ofLiteral(far.near), OrdinaryServer::echo);
                Forger forger = new Forger(server.address())) {
            Host.rules(NAT + "ip daddr 10.96.0.3 dnat ip to " + far.near + "; }");
            Ends.Echoed client = echoed(
                    rig, new InetSocketAddress("10.96.0.3", server.address().getPort()));
            Await.until("it has answered several rounds", () -> forger.requests() >= 3);
            client.staysOn(Lane.PLAIN, "without proof");
            Await.result(client.channel.shutdownOutput());
            assertThat(Await.result(client.checker.ended)).isEqualTo(1000 + Ends.MIB);
        }
    }

    @Test
    void aForgerChangesNothingForAnOrdinaryClient() throws Exception {
        InetSocketAddress server = far.listenAndEcho();
        try (Socket client = OrdinaryServer.dial(server)) {
            client.getOutputStream().write(1);
            assertThat(client.getInputStream().read()).isEqualTo(1);
            // From the client's own host, which is as near as a forger can get.
            assertThat(Forger.proposeOffsets((InetSocketAddress) client.getLocalSocketAddress(), server))
                    .isPositive();
            byte[] bytes = new byte[1000];
            new Random(1).nextBytes(bytes);
            client.getOutputStream().write(bytes);
            client.shutdownOutput();
            assertThat(client.getInputStream().readAllBytes()).isEqualTo(bytes);
        }
    }
}
