package dev.nettyrdma.examples.check;

import dev.nettyrdma.examples.cli.Programs;
import dev.nettyrdma.examples.net.Guest;
import io.netty.channel.Channel;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** perftest's {@code ib_send_bw}, which shows what the adapters can do without this transport. */
public final class Perftest {
    public static final String PROGRAM = "ib_send_bw";
    /** The columns are size, iterations, peak and average. */
    public static final Pattern AVERAGE = Pattern.compile("(?m)^ *\\d+\\s+\\d+\\s+[\\d.]+\\s+([\\d.]+)");

    private static final int CONNECT_ATTEMPTS = 10;

    /** What one end must give it, to send as the transport did. */
    record Route(int gidIndex, int mtuBytes) {}

    private Perftest() {}

    static boolean isInstalled() {
        return Programs.onPath(PROGRAM).isPresent();
    }

    /** Runs its server for as long as the channel is open. Returns its TCP port, or 0 if it does not run. */
    static int serve(Channel channel, Host host, Host.Port port, Route route) throws IOException {
        InetSocketAddress listener = (InetSocketAddress) channel.parent().localAddress();
        // It listens on every address, which a server on loopback has not been told to do.
        if (listener.getAddress().isLoopbackAddress() || !isInstalled()) {
            return 0;
        }
        int tcpPort = listener.getPort() + 1;
        Process process = command(host, port, route, tcpPort)
                .redirectOutput(ProcessBuilder.Redirect.DISCARD)
                .start();
        channel.closeFuture().addListener(_ -> process.destroyForcibly());
        return tcpPort;
    }

    /** Returns Gbit/s in one direction, or null if perftest failed. */
    static @Nullable Double measure(InetAddress server, int tcpPort, Host host, Host.Port port, Route route)
            throws IOException, InterruptedException {
        // Its server says nothing when it is ready.
        for (int attempt = 0; attempt < CONNECT_ATTEMPTS; attempt++) {
            Thread.sleep(200);
            ProcessBuilder builder = command(host, port, route, tcpPort);
            builder.command().add(server.getHostAddress());
            Process process = builder.start();
            try {
                if (!process.waitFor(10L * Guest.SLOWNESS, TimeUnit.SECONDS)) {
                    return null;
                }
                Matcher row =
                        AVERAGE.matcher(new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8));
                if (row.find()) {
                    return Double.valueOf(row.group(1));
                }
            } finally {
                process.destroyForcibly();
            }
        }
        return null;
    }

    private static ProcessBuilder command(Host host, Host.Port port, Route route, int tcpPort) {
        ProcessBuilder builder = new ProcessBuilder(PROGRAM, "-F", "--report_gbits", "-s", "65536", "-n", "500");
        builder.command()
                .addAll(List.of(
                        "-d", port.device(), "-i", "" + port.number(), "-x", "" + route.gidIndex, "-p", "" + tcpPort));
        builder.command()
                .addAll(List.of(
                        "-m",
                        "" + route.mtuBytes,
                        "-S",
                        host.setting("serviceLevel"),
                        "--tclass=" + host.setting("trafficClass"),
                        "--pkey_index=" + host.partitionIndex(port)));
        return builder.redirectErrorStream(true);
    }
}
