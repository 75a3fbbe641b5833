package dev.nettyrdma.promises;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Peer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** A program in a JVM of its own. Its first argument is the transport, and it ends when its input does. */
final class Child implements AutoCloseable {
    private static final String MARK = "child says: ";
    private static final String ENDED = "(the child has ended)";

    final Process process;
    private final BlockingQueue<String> said = new LinkedBlockingQueue<>();
    private final List<String> log = new CopyOnWriteArrayList<>();

    Child(List<String> jvmFlags, Class<?> main, Object... arguments) throws IOException {
        ProcessBuilder java =
                Peer.java(main, Stream.of(arguments).map(String::valueOf).toList());
        java.command().addAll(java.command().indexOf("-cp"), jvmFlags);
        process = java.redirectErrorStream(true).start();
        Thread.ofPlatform().daemon().start(new FutureTask<>(this::readOutput, null));
    }

    /** In the child: tells the test something. */
    static void say(Object words) {
        System.out.println(MARK + words);
    }

    /** In the child: makes it end with the test's JVM. */
    static void haltWithInput() {
        Thread.ofPlatform().daemon().start(new FutureTask<>(() -> {
            System.in.readAllBytes();
            Runtime.getRuntime().halt(1);
            return null;
        }));
    }

    /** Returns the next thing that the child says. */
    String hear() throws InterruptedException {
        String words = said.poll(4L * Await.LIMIT_SECONDS, TimeUnit.SECONDS);
        assertThat(words)
                .as("the child's next words, after:%n%s", String.join("\n", log))
                .isNotIn(null, ENDED);
        return words;
    }

    InetSocketAddress hearAddress() throws InterruptedException {
        return new InetSocketAddress(Loops.LOOPBACK, Integer.parseInt(hear()));
    }

    /** Sends SIGKILL, and waits until the process is gone. */
    void kill() {
        process.destroyForcibly().onExit().join();
    }

    @Override
    public void close() {
        kill();
    }

    private void readOutput() {
        process.inputReader(UTF_8).lines().forEach(line -> {
            if (line.startsWith(MARK)) {
                said.add(line.substring(MARK.length()));
            } else if (log.size() < 200) {
                log.add(line);
            }
        });
        said.add(ENDED);
    }
}
