package dev.nettyrdma.examples.info;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.nettyrdma.Lane;
import dev.nettyrdma.examples.Outcome;
import dev.nettyrdma.examples.echo.EchoHandler;
import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.net.Transport;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(120)
class InfoTest {
    @AfterEach
    void clearProperties() {
        List.of("lanes", "lane", "window", "peers").forEach(name -> System.clearProperty("netty.rdma." + name));
    }

    @Test
    void describesThisMachineAndItsSettings() throws Exception {
        System.setProperty("netty.rdma.window", "64K");
        System.setProperty("netty.rdma.lane", "rc");
        Outcome text = Outcome.of("info");
        assertThat(text.exitCode()).isZero();
        assertThat(text.out())
                .contains("shm    yes", "libibverbs.so.1", "memlock", "did you mean netty.rdma.lanes?")
                .containsPattern("window +64KiB +system property netty.rdma.window");
        assertThat(json("info", "--json").get("lanes").findValuesAsText("lane"))
                .containsExactly("shm", "rc", "srd", "tcp", "plain");
    }

    @Test
    void saysWhoseSettingsRuledOutTheBetterLanes() throws Exception {
        try (Node server = new Node(Transport.RDMA, List.of(Lane.TCP), 1)) {
            String address = listen(server);
            System.setProperty("netty.rdma.lanes", "shm,tcp,srd");
            assertThat(Outcome.of("info", address).out().lines())
                    .endsWith(
                            "Connected to " + address + " on lane tcp",
                            "  not shm: on the server, netty.rdma.lanes is tcp",
                            "  not rc:  on the client, netty.rdma.lanes leaves it out",
                            "  not srd: on the client, netty.rdma.lanes puts tcp first");
            System.setProperty("netty.rdma.peers", "none");
            JsonNode connection = json("info", "--json", address).get("connection");
            assertThat(connection.get("lane").asText()).isEqualTo("plain");
            assertThat(connection.at("/passedOver/rc").asText()).contains("netty.rdma.peers");
        }
    }

    @Test
    @Tag("sim")
    void reportsTheDeviceOfAConnection() throws Exception {
        try (Node server = new Node(Transport.RDMA, List.of(Lane.RC), 1)) {
            JsonNode facts = json("info", "--json", listen(server));
            assertThat(facts.at("/connection/lane").asText()).isEqualTo("rc");
            assertThat(facts.at("/connection/details/device").asText()).isEqualTo("mlx5_0");
            assertThat(facts.at("/devices/0/doorbell").asText()).isEqualTo("write-combining");
            assertThat(facts.findValuesAsText("chosenFor")).containsExactly("rc", "srd");
        }
    }

    @Test
    void aFailedConnectionStillGivesTheReport() throws Exception {
        try (Socket notListening = new Socket()) {
            notListening.bind(new InetSocketAddress("127.0.0.1", 0));
            Outcome outcome = Outcome.of("info", "--json", "" + notListening.getLocalPort());
            assertThat(outcome.exitCode()).isEqualTo(1);
            assertThat(outcome.err()).hasLineCount(1).startsWith("error: cannot connect to 127.0.0.1:");
            assertThat(new ObjectMapper()
                            .readTree(outcome.out())
                            .at("/connection/problem")
                            .asText())
                    .contains("refused");
        }
    }

    @Test
    void aBadSettingIsOneLineInEveryExample() {
        System.setProperty("netty.rdma.window", "lots");
        for (Outcome outcome : List.of(Outcome.of("info"), Outcome.of("echo", "server", "0"))) {
            assertThat(outcome.exitCode()).isEqualTo(1);
            assertThat(outcome.err()).hasLineCount(1).contains("netty.rdma.window: bad value \"lots\"");
        }
    }

    private static String listen(Node server) throws Exception {
        return Node.format(
                server.listen(new InetSocketAddress("127.0.0.1", 0), pipeline -> pipeline.addLast(new EchoHandler()))
                        .localAddress());
    }

    private static JsonNode json(String... args) throws Exception {
        Outcome outcome = Outcome.of(args);
        assertThat(outcome.exitCode()).as(outcome.err()).isZero();
        return new ObjectMapper().readTree(outcome.out());
    }
}
