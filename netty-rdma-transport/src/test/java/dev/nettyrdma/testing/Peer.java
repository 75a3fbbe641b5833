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
import java.util.concurrent.atomic.AtomicReference;

/** A test's handle on a {@link FarEnd}. */
public final class Peer implements AutoCloseable {
    static final String MARK = "far end: ";

    static final String STOPPED = "stopped; leaked buffers: ";

    /** A process that waits for its next test. It ends with this one. */
    private static final AtomicReference<Peer> SPARE = new AtomicReference<>();

    private final BlockingQueue<String> reports = new LinkedBlockingQueue<>();
    private FarEnd local;
    private Process process;
    private boolean killed;
    private boolean reusable;

    private Peer() {}

    public static Peer inThisProcess(List<String> settings) {
        Peer peer = new Peer();
        peer.local = new FarEnd(settings, peer.reports::add);
        return peer;
    }

    public static Peer inItsOwnProcess(List<String> settings) throws IOException {
        return inItsOwnProcess(List.of(), settings);
    }

    /** {@code wrapper} is a command that runs its arguments, such as {@code unshare}. */
    public static Peer inItsOwnProcess(List<String> wrapper, List<String> settings) throws IOException {
        Peer peer = new Peer();
        ProcessBuilder builder = java(FarEnd.class, settings).redirectErrorStream(true);
        builder.command().addAll(0, wrapper);
        peer.process = builder.start();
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

    /** Starts a new far end in the process of an earlier test, if that still lives: a JVM starts slowly in the guest. */
    public static Peer inAReusedProcess(List<String> settings) throws IOException {
        Peer peer = SPARE.getAndSet(null);
        if (peer == null) {
            peer = inItsOwnProcess(settings);
            peer.reusable = true;
        } else {
            peer.send("start " + String.join(" ", settings));
        }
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
            send(command);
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
        boolean kept = false;
        try {
            if (local != null) {
                local.stop();
            } else if (reusable && process.isAlive()) {
                stopFarEnd();
                kept = SPARE.compareAndSet(null, this);
            } else if (!killed) {
                process.getOutputStream().close();
                assertThat(Await.result(process.onExit()).exitValue())
                        .as("the far end's exit status")
                        .isZero();
            }
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        } finally {
            if (process != null && !kept) {
                process.destroyForcibly();
            }
        }
    }

    private void stopFarEnd() throws IOException, InterruptedException {
        send("stop");
        String line = report();
        while (!line.startsWith(STOPPED)) {
            line = report();
        }
        assertThat(line).isEqualTo(STOPPED + 0);
    }

    private void send(String command) throws IOException {
        process.getOutputStream().write((command + "\n").getBytes(UTF_8));
        process.getOutputStream().flush();
    }
}
