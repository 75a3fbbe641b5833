package dev.nettyrdma.examples.metrics;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.metrics.RdmaMetrics;
import io.micrometer.prometheusmetrics.PrometheusConfig;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import java.io.ByteArrayInputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;

/** Serves Prometheus text at /metrics and a live page at /. It is the JDK's server, so it is not in what it measures. */
public final class MetricsServer implements AutoCloseable {
    private static final String PAGE = "dev/nettyrdma/examples/metrics/";
    private static final String TEXT = "text/plain";

    private record Body(String type, Content content) {}

    private interface Content {
        byte[] bytes() throws IOException;
    }

    private final PrometheusMeterRegistry registry = new PrometheusMeterRegistry(PrometheusConfig.DEFAULT);
    private final RdmaMetrics metrics = new RdmaMetrics();
    private final History history = new History(registry);
    private final ScheduledExecutorService sampler = Executors.newSingleThreadScheduledExecutor();
    private final ExecutorService requests = Executors.newVirtualThreadPerTaskExecutor();
    private final Map<String, Body> paths = Map.of(
            "/metrics",
                    new Body(TEXT + "; version=0.0.4", () -> registry.scrape().getBytes(UTF_8)),
            "/history.json",
                    new Body("application/json", () -> new ObjectMapper().writeValueAsBytes(history.samples())),
            "/", new Body("text/html", () -> resource(PAGE + "index.html")),
            "/live.js", new Body("text/javascript", () -> resource(PAGE + "live.js")),
            "/live.css", new Body("text/css", () -> resource(PAGE + "live.css")),
            "/uplot.js", new Body("text/javascript", () -> uplot("uPlot.iife.min.js")),
            "/uplot.css", new Body("text/css", () -> uplot("uPlot.min.css")));
    private final HttpServer server;
    private final String url;

    @SuppressWarnings("FutureReturnValueIgnored") // close() ends the sampling
    public MetricsServer(InetSocketAddress address) throws IOException {
        try {
            server = HttpServer.create(address, 0);
        } catch (IOException e) {
            throw new IOException("cannot serve metrics on " + Node.format(address), e);
        }
        url = "http://"
                + Node.format(new InetSocketAddress(
                        address.getAddress(), server.getAddress().getPort())) + "/";
        metrics.bindTo(registry);
        sampler.scheduleWithFixedDelay(history::sample, 0, 1, TimeUnit.SECONDS);
        server.createContext("/", this::answer);
        server.setExecutor(requests);
        server.start();
    }

    /** The line that tells a user where to look. */
    public String announcement() {
        return "metrics at " + url + "metrics, live charts at " + url;
    }

    @Override
    public void close() {
        server.stop(0);
        requests.shutdownNow();
        sampler.shutdownNow();
        metrics.close();
        registry.close();
    }

    private void answer(HttpExchange exchange) throws IOException {
        try (exchange) {
            Body body = paths.get(String.valueOf(exchange.getRequestURI().getPath()));
            if (body == null) {
                send(exchange, 404, TEXT, "Not found; try / or /metrics\n".getBytes(UTF_8));
            } else if (exchange.getRequestMethod().matches("GET|HEAD")) {
                send(exchange, 200, body.type(), body.content().bytes());
            } else {
                exchange.getResponseHeaders().set("Allow", "GET, HEAD");
                send(exchange, 405, TEXT, "Only GET and HEAD are served\n".getBytes(UTF_8));
            }
        }
    }

    private static void send(HttpExchange exchange, int status, String type, byte[] bytes) throws IOException {
        exchange.getResponseHeaders().set("Content-Type", type + "; charset=utf-8");
        exchange.getResponseHeaders().set("Cache-Control", "no-store");
        exchange.getResponseHeaders().set("Content-Security-Policy", "default-src 'self'; img-src data:");
        boolean head = exchange.getRequestMethod().equals("HEAD");
        exchange.sendResponseHeaders(status, head ? -1 : bytes.length);
        if (!head) {
            exchange.getResponseBody().write(bytes);
        }
    }

    private static byte[] uplot(String file) throws IOException {
        Properties webJar = new Properties();
        webJar.load(new ByteArrayInputStream(resource("META-INF/maven/org.webjars.npm/uplot/pom.properties")));
        return resource("META-INF/resources/webjars/uplot/" + webJar.getProperty("version") + "/dist/" + file);
    }

    private static byte[] resource(String name) throws IOException {
        try (InputStream in = ClassLoader.getSystemResourceAsStream(name)) {
            if (in == null) {
                throw new FileNotFoundException(name + " is not on the class path");
            }
            return in.readAllBytes();
        }
    }
}
