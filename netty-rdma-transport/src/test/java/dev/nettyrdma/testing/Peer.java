package dev.nettyrdma.testing;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** A test's handle on a {@link FarEnd}. */
public final class Peer implements AutoCloseable {
    static final String MARK = "far end: ";

    private final BlockingQueue<String> reports = new LinkedBlockingQueue<>();
    private FarEnd local;
    private Process process;
    private boolean killed;

    private Peer() {}

    public static Peer inThisProcess(List<String> settings) {
        Peer peer = new Peer();
        peer.local = new FarEnd(settings, peer.reports::add);
        return peer;
    }

    public static Peer inItsOwnProcess(List<String> settings) throws IOException {
        Peer peer = new Peer();
        peer.process = java(FarEnd.class, settings).redirectErrorStream(true).start();
        Thread.ofPlatform()
                .daemon()
                .start(() -> peer.process.inputReader(UTF_8).lines().forEach(line -> {
                    if (line.startsWith(MARK)) {
                        peer.reports.add(line.substring(MARK.length()));
                    } else {
                        System.err.println("peer process: " + line);
                    }
                }));
        return peer;
    }

    /** Describes a JVM like this one. */
    public static ProcessBuilder java(Class<?> main, List<String> arguments) {
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.addAll(
                List.of("-XX:TieredStopAtLevel=1", "-cp", System.getProperty("java.class.path"), main.getName()));
        command.addAll(arguments);
        return new ProcessBuilder(command);
    }

    public void tell(String command) throws Exception {
        if (local != null) {
            local.obey(command);
        } else {
            process.getOutputStream().write((command + "\n").getBytes(UTF_8));
            process.getOutputStream().flush();
        }
    }

    /** Gives a command that starts a listener, and returns its address. */
    public InetSocketAddress listen(String command) throws Exception {
        tell(command);
        return new InetSocketAddress(Rig.serverAddress(), Integer.parseInt(report()));
    }

    public String report() throws InterruptedException {
        String line = reports.poll(Await.LIMIT_SECONDS, TimeUnit.SECONDS);
        assertThat(line).as("a report from the far end").isNotNull();
        return line;
    }

    public Process process() {
        return process;
    }

    /** Sends SIGKILL, and waits until the process is gone. */
    public void kill() throws InterruptedException {
        killed = true;
        process.destroyForcibly().waitFor();
    }

    /** Sends a signal such as STOP or CONT. */
    public void signal(String name) throws Exception {
        Process kill = new ProcessBuilder("sh", "-c", "kill -" + name + " " + process.pid()).start();
        assertThat(kill.waitFor()).isZero();
    }

    @Override
    public void close() throws IOException {
        try {
            if (local != null) {
                local.stop();
            } else if (!killed) {
                process.getOutputStream().close();
                assertThat(Await.result(process.onExit()).exitValue())
                        .as("the far end's exit status")
                        .isZero();
            }
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        } finally {
            if (process != null) {
                process.destroyForcibly();
            }
        }
    }
}
