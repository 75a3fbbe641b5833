package dev.nettyrdma.examples.metrics;

import static dev.nettyrdma.examples.metrics.Tools.request;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.examples.Outcome;
import dev.nettyrdma.examples.Program;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(120)
class MetricsPortTest {
    @TempDir
    Path scratch;

    @Test
    void aServerCountsWhatItWasSent() throws Exception {
        try (Program server = new Program("echo", "server", "0", "--metrics-port", "0")) {
            int port = Integer.parseInt(server.awaitAddress().replace("127.0.0.1:", ""));
            String url = server.awaitLine(Tools.ANNOUNCEMENT).group(1);
            try (Socket client = new Socket("127.0.0.1", port)) {
                client.getOutputStream().write(new byte[1234]);
                assertThat(client.getInputStream().readNBytes(1234)).hasSize(1234);
                String text = request("GET", url + "metrics").body();
                assertThat(text.lines())
                        .contains(
                                "netty_rdma_connections{device=\"none\",lane=\"plain\",loop=\"0\"} 1.0",
                                "netty_rdma_payload_bytes_total{device=\"none\",direction=\"received\",lane=\"plain\",loop=\"0\"} 1234.0");
            }
            assertThat(request("HEAD", url + "metrics").statusCode()).isEqualTo(200);
            assertThat(request("POST", url + "metrics").statusCode()).isEqualTo(405);
            assertThat(request("GET", url + "nothing").statusCode()).isEqualTo(404);
            server.pressCtrlC();
            assertThat(server.awaitExit().out()).doesNotContain("Exception");
        }
    }

    @Test
    void aMetricsPortInUseIsNamed() throws Exception {
        try (ServerSocket taken = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))) {
            Outcome outcome = Outcome.of("bw", "server", "0", "--metrics-port", "" + taken.getLocalPort());
            assertThat(outcome.exitCode()).isEqualTo(1);
            assertThat(outcome.err().strip())
                    .isEqualTo("error: cannot serve metrics on 127.0.0.1:" + taken.getLocalPort()
                            + ": Address already in use");
        }
    }

    @Test
    void theAlertsFireWhenTheyShould() throws Exception {
        assertThat(Tools.run(scratch, "", "promtool", "check", "config", Tools.DASHBOARDS + "/prometheus.yml"))
                .contains("3 rules found");
        assertThat(Tools.run(scratch, "", "promtool", "test", "rules", Tools.DASHBOARDS + "/alerts-test.yml"))
                .contains("SUCCESS");
    }

    @Test
    @Tag("full")
    void theLivePageDrawsTheDemo() throws Exception {
        try (Program demo = new Program("demo", "--dashboard", "--metrics-port", "0")) {
            String url = demo.awaitLine(Tools.ANNOUNCEMENT).group(1);
            while (!request("GET", url + "history.json")
                    .body()
                    .matches(".*\"payload\":\\{[^}]*\"shm\":[1-9][^}]*\"tcp\":[1-9].*")) {
                Thread.sleep(200);
            }
            String page = render(url);
            assertThat(page)
                    .contains(">Live<", ">shm<", ">tcp<", ">working<")
                    .containsPattern("Connections</dt><dd[^>]*>[1-9]")
                    .doesNotContain("CONSOLE", "NaN", "undefined");
            assertThat(page.split("<canvas", -1)).hasSize(8 + 1);
            demo.pressCtrlC();
            assertThat(demo.awaitExit().out()).doesNotContain("Exception", "error", "leaving out");
        }
    }

    @Test
    @Tag("sim")
    @Tag("full")
    void theLivePageNamesAdaptersAsTheSettingsDo() throws Exception {
        try (Program demo = new Program("demo", "--dashboard", "--metrics-port", "0")) {
            String url = demo.awaitLine(Tools.ANNOUNCEMENT).group(1);
            while (!request("GET", url + "history.json")
                    .body()
                    .matches(".*\"rail.traffic\":\\{[^}]*\"mlx5_0\":[1-9].*")) {
                Thread.sleep(200);
            }
            assertThat(render(url)).contains(">mlx5_0<");
        }
    }

    /** Returns the page's DOM, and whatever it wrote to the browser's console. */
    private String render(String url) throws Exception {
        List<String> command = new ArrayList<>(List.of(
                System.getenv().getOrDefault("CHROMIUM", "chromium"),
                "--headless",
                "--disable-gpu",
                "--disable-quic",
                "--no-first-run",
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-sync",
                "--no-proxy-server",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                "--user-data-dir=" + Files.createDirectory(scratch.resolve("profile")),
                "--enable-logging=stderr",
                "--virtual-time-budget=1500",
                "--dump-dom",
                url));
        if (Files.getAttribute(scratch, "unix:uid").equals(0)) {
            command.add(1, "--no-sandbox"); // It will not start as root otherwise.
        }
        return Tools.run(scratch, "", command.toArray(String[]::new));
    }
}
