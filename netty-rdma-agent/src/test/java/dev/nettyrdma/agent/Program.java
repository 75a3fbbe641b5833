package dev.nettyrdma.agent;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;

/** A process, and all that it has printed. */
final class Program implements AutoCloseable {
    static final String JAVA =
            Path.of(System.getProperty("java.home"), "bin", "java").toString();
    static final String AGENT_JAR =
            Path.of("target/netty-rdma-agent.jar").toAbsolutePath().toString();
    private static final long LIMIT_SECONDS = Integer.getInteger("test.patience", 600);

    final Process process;
    private final List<String> lines = new CopyOnWriteArrayList<>();
    private final Thread reader;

    Program(ProcessBuilder builder) throws IOException {
        process = builder.redirectErrorStream(true).start();
        reader = Thread.ofPlatform()
                .daemon()
                .start(new FutureTask<>(() -> process.inputReader(UTF_8).lines().forEach(lines::add), null));
    }

    static Program of(String... command) throws IOException {
        return new Program(new ProcessBuilder(command));
    }

    Program await(String text) throws InterruptedException {
        long startNs = System.nanoTime();
        for (boolean ended = false; !output().contains(text); ended = reader.join(Duration.ofMillis(2))) {
            assertThat(ended || System.nanoTime() - startNs > LIMIT_SECONDS * 1e9)
                    .withFailMessage(() -> "no '" + text + "' in:\n" + output())
                    .isFalse();
        }
        return this;
    }

    Program finish(int status) throws InterruptedException {
        try {
            assertThat(process.waitFor(LIMIT_SECONDS, TimeUnit.SECONDS))
                    .withFailMessage(this::output)
                    .isTrue();
            reader.join(Duration.ofSeconds(LIMIT_SECONDS));
            assertThat(process.exitValue()).withFailMessage(this::output).isEqualTo(status);
            return this;
        } finally {
            close();
        }
    }

    Program finish() throws InterruptedException {
        return finish(0);
    }

    String output() {
        return String.join("\n", lines);
    }

    /** Returns what follows the word, in each line that starts with it. */
    List<String> after(String word) {
        return lines.stream()
                .filter(line -> line.startsWith(word + " "))
                .map(line -> line.substring(word.length() + 1))
                .toList();
    }

    List<String> agentLines() {
        return after("netty-rdma:");
    }

    @Override
    public void close() {
        // Once it has ended, its id may be another process's.
        if (process.isAlive()) {
            process.descendants().forEach(ProcessHandle::destroyForcibly);
        }
        process.destroyForcibly().onExit().join();
    }
}
