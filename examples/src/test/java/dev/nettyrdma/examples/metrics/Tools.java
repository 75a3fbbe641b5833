package dev.nettyrdma.examples.metrics;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.OutputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;

/** The outside programs and files that the metrics tests use. */
final class Tools {
    static final Path DASHBOARDS = Path.of(Files.isDirectory(Path.of("examples")) ? "examples" : "", "dashboards")
            .toAbsolutePath();
    static final String ANNOUNCEMENT = "live charts at (http://(127\\.0\\.0\\.1:\\d+)/)";

    private Tools() {}

    static HttpResponse<String> request(String method, String url) throws IOException, InterruptedException {
        try (HttpClient client = HttpClient.newBuilder()
                .proxy(HttpClient.Builder.NO_PROXY)
                .version(HttpClient.Version.HTTP_1_1)
                .build()) {
            return client.send(
                    HttpRequest.newBuilder(URI.create(url))
                            .method(method, HttpRequest.BodyPublishers.noBody())
                            .build(),
                    HttpResponse.BodyHandlers.ofString());
        }
    }

    /** Runs a program that must succeed, and returns all that it printed. */
    static String run(Path scratch, String input, String... command) throws IOException, InterruptedException {
        Path output = Files.createTempFile(scratch, "output", null);
        Process process = new ProcessBuilder(command)
                .redirectErrorStream(true)
                .redirectOutput(output.toFile())
                .start();
        try {
            try (OutputStream in = process.getOutputStream()) {
                in.write(input.getBytes(UTF_8));
            }
            assertThat(process.waitFor(90, TimeUnit.SECONDS))
                    .as("%s ended", command[0])
                    .isTrue();
            assertThat(process.exitValue()).as(Files.readString(output)).isZero();
            return Files.readString(output);
        } finally {
            // Once it has ended, its id may be another process's.
            if (process.isAlive()) {
                process.descendants().forEach(ProcessHandle::destroyForcibly);
            }
            process.destroyForcibly();
        }
    }
}
