package dev.nettyrdma.examples.metrics;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.nettyrdma.examples.Program;
import java.io.IOException;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** On the simulated NIC, so that the adapters' panels have data too. It has no sysfs, so the test makes one. */
@Tag("sim")
@Timeout(180)
@Tag("full")
class PrometheusTest {
    private static final ObjectMapper JSON = new ObjectMapper();

    @TempDir
    Path scratch;

    @Test
    void everyPanelAndRuleFindsItsData() throws Exception {
        Path counters = Files.createDirectories(scratch.resolve("class/infiniband/mlx5_0/ports/1/hw_counters"));
        Files.writeString(counters.resolve("out_of_buffer"), "3\n");
        Files.writeString(counters.resolve("tx_pkts"), "4\n");
        // Short queues, so that senders have to wait.
        List<String> variables = List.of("SYSFS_PATH=" + scratch, "NETTY_RDMA_SEND_QUEUE_DEPTH=4");
        try (Program demo = new Program(variables, "demo", "--dashboard", "--metrics-port", "0")) {
            demo.awaitLine("on lanes \\[SHM, RC, SRD, TCP]");
            Matcher announced = demo.awaitLine(Tools.ANNOUNCEMENT);
            Process prometheus = startPrometheus(announced.group(2));
            try {
                String api = "http://" + awaitAddress(prometheus) + "/api/v1/";
                List<String> waiting = queries();
                long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(60);
                while (!waiting.isEmpty() && System.nanoTime() - deadline < 0) {
                    Thread.sleep(500);
                    for (Iterator<String> each = waiting.iterator(); each.hasNext() && hasData(api, each.next()); ) {
                        each.remove();
                    }
                }
                assertThat(waiting)
                        .as("queries without data, from the first on")
                        .isEmpty();
                assertThat(get(api + "rules").findValuesAsText("health")).containsExactly("ok", "ok", "ok");
            } finally {
                prometheus.destroyForcibly().waitFor();
            }
            Tools.run(
                    scratch,
                    Tools.request("GET", announced.group(1) + "metrics").body(),
                    "promtool",
                    "check",
                    "metrics");
        }
    }

    /** Every panel's queries as Grafana would send them, and each series that a rule or a variable names. */
    private static List<String> queries() throws IOException {
        JsonNode dashboard = JSON.readTree(
                Tools.DASHBOARDS.resolve("grafana/netty-rdma.json").toFile());
        List<String> queries = new ArrayList<>();
        for (JsonNode panel : dashboard.get("panels")) {
            if (!panel.get("type").asText().equals("row")) {
                assertThat(panel.at("/datasource/uid").asText()).isEqualTo("${datasource}");
                assertThat(panel.findValuesAsText("expr")).isNotEmpty();
                panel.findValuesAsText("expr")
                        .forEach(query -> queries.add(
                                query.replace("$__rate_interval", "1m").replace("$instance", ".*")));
            }
        }
        assertThat(queries).hasSizeGreaterThan(20);
        Pattern.compile("netty_rdma_\\w+")
                .matcher(dashboard.get("templating") + Files.readString(Tools.DASHBOARDS.resolve("alerts.yml")))
                .results()
                .map(MatchResult::group)
                .forEach(queries::add);
        return queries;
    }

    private Process startPrometheus(String target) throws IOException {
        Files.copy(Tools.DASHBOARDS.resolve("alerts.yml"), scratch.resolve("alerts.yml"));
        Path config = Files.writeString(
                scratch.resolve("prometheus.yml"),
                Files.readString(Tools.DASHBOARDS.resolve("prometheus.yml"))
                        .replace("127.0.0.1:9464", target)
                        .replace("scrape_interval: 5s", "scrape_interval: 1s\n  evaluation_interval: 1s"));
        return new ProcessBuilder(
                        "prometheus",
                        "--config.file=" + config,
                        "--storage.tsdb.path=" + scratch.resolve("data"),
                        "--web.listen-address=127.0.0.1:0")
                .redirectErrorStream(true)
                .redirectOutput(scratch.resolve("log").toFile())
                .start();
    }

    private String awaitAddress(Process prometheus) throws Exception {
        while (true) {
            String log = Files.readString(scratch.resolve("log"));
            Matcher listening =
                    Pattern.compile("\"Listening on\".* address=(\\S+)").matcher(log);
            if (log.contains("Server is ready") && listening.find()) {
                return listening.group(1);
            }
            assertThat(prometheus.isAlive()).as(log).isTrue();
            Thread.sleep(100);
        }
    }

    private static boolean hasData(String api, String query) throws Exception {
        return get(api + "query?query=" + URLEncoder.encode(query, UTF_8)).findValues("value").stream()
                .anyMatch(sample -> !sample.get(1).asText().matches("NaN|[+-]Inf"));
    }

    private static JsonNode get(String url) throws Exception {
        JsonNode answer = JSON.readTree(Tools.request("GET", url).body());
        assertThat(answer.get("status").asText()).as("%s: %s", url, answer).isEqualTo("success");
        return answer;
    }
}
