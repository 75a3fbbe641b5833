package dev.nettyrdma.examples;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.examples.net.Guest;
import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** An example running as a process of its own. */
public final class Program implements AutoCloseable {
    private static final int PATIENCE_SECONDS = 60 * Guest.SLOWNESS;

    private final Process process;
    private final Thread reader;
    private final BlockingQueue<String> unread = new LinkedBlockingQueue<>();

    public Program(String... args) throws IOException {
        this(List.of(), args);
    }

    /** {@code variables} are NAME=VALUE, or the words of a command that runs its arguments. */
    public Program(List<String> variables, String... args) throws IOException {
        // A test run that was started in the background would pass on an ignored SIGINT.
        List<String> command = new ArrayList<>(List.of("env", "--default-signal=INT"));
        command.addAll(variables);
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(List.of("-ea", "--enable-native-access=ALL-UNNAMED", "-XX:TieredStopAtLevel=1"));
        command.addAll(List.of("-cp", System.getProperty("java.class.path"), Main.class.getName()));
        command.addAll(List.of(args));
        process = new ProcessBuilder(command).redirectErrorStream(true).start();
        reader = Thread.ofPlatform().daemon().start(this::readOutput);
    }

    private void readOutput() {
        try (BufferedReader output = process.inputReader(UTF_8)) {
            for (String line; (line = output.readLine()) != null; ) {
                unread.add(line);
            }
        } catch (IOException e) {
            unread.add("(output lost: " + e + ")");
        }
    }

    /** Skips output up to a line that contains a match. */
    public Matcher awaitLine(String regex) throws InterruptedException {
        List<String> skipped = new ArrayList<>();
        for (String line; (line = unread.poll(PATIENCE_SECONDS, TimeUnit.SECONDS)) != null; skipped.add(line)) {
            Matcher matcher = Pattern.compile(regex).matcher(line);
            if (matcher.find()) {
                return matcher;
            }
        }
        throw new AssertionError("no line matches '" + regex + "' in " + skipped);
    }

    /** A server's HOST:PORT. */
    public String awaitAddress() throws InterruptedException {
        return awaitLine("listening on (\\S+)").group(1);
    }

    public void pressCtrlC() throws IOException, InterruptedException {
        Process kill = new ProcessBuilder("sh", "-c", "kill -INT " + process.pid()).start();
        assertThat(kill.waitFor()).isZero();
    }

    /** The exit code, and the output that was not yet read, standard error included. */
    public Outcome awaitExit() throws InterruptedException {
        assertThat(process.waitFor(PATIENCE_SECONDS, TimeUnit.SECONDS))
                .as("exited")
                .isTrue();
        reader.join();
        return new Outcome(process.exitValue(), String.join("\n", unread), "");
    }

    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
    }
}
