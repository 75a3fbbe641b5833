package dev.nettyrdma.examples.demo;

import dev.nettyrdma.Lane;
import dev.nettyrdma.examples.bw.SinkHandler;
import dev.nettyrdma.examples.bw.SourceHandler;
import dev.nettyrdma.examples.bw.Transfer;
import dev.nettyrdma.examples.cli.Units;
import dev.nettyrdma.examples.net.Cables;
import dev.nettyrdma.examples.net.Guest;
import dev.nettyrdma.examples.net.Meters;
import dev.nettyrdma.examples.net.Node;
import java.io.IOException;
import java.io.PrintWriter;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** In the guest: one checked stream over two cables, of which one is cut and comes back. */
final class RailsDemo {
    private static final String ROW = "%6s %12s %12s  %s%n";
    private static final int MEGABITS_PER_SECOND = 40;
    private static final int STREAM_BYTES = 64 * 1024;
    /** The most that the demo waits for a rail. */
    private static final int MAX_SECONDS = 60;

    private static final int SECONDS_PER_STAGE = 3;

    private final PrintWriter out;
    private final Meters meters;
    private final double[] sentBytes = new double[Cables.CLIENT_DEVICES.size()];
    private final long startNs = System.nanoTime();
    private long readNs = startNs;

    private RailsDemo(PrintWriter out, Meters meters) {
        this.out = out;
        this.meters = meters;
        Arrays.setAll(sentBytes, this::sent);
    }

    static void run(PrintWriter out) throws IOException, InterruptedException {
        out.printf(
                "%nOne stream over two cables of %d Mbit/s each. The server checks every byte.%n%n",
                MEGABITS_PER_SECOND);
        Cables.add();
        Cables.limit(0, MEGABITS_PER_SECOND);
        Cables.limit(1, MEGABITS_PER_SECOND);
        try (Meters meters = new Meters();
                Node server = Node.onRails(List.of(Lane.RC), Cables.SERVER_DEVICES);
                Node client = Node.onRails(List.of(Lane.RC), Cables.CLIENT_DEVICES)) {
            SocketAddress sink = server.listen(
                            new InetSocketAddress(Guest.SERVER_ADDRESS, 0),
                            pipeline -> pipeline.addLast(new SinkHandler()))
                    .localAddress();
            SourceHandler source = new SourceHandler(STREAM_BYTES, Duration.ofHours(1), true);
            client.connect(sink, source);
            new RailsDemo(out, meters).cutAndMend();
            source.stop();
            Transfer transfer = source.progress().await();
            out.printf(
                    "%nAll %s MB arrived, in order, on lane %s.%n",
                    Units.formatNumber(transfer.messages() * 1e-6 * transfer.size()), transfer.lane());
        }
    }

    private void cutAndMend() throws IOException, InterruptedException {
        out.printf(ROW, "second", "cable 0", "cable 1", "");
        awaitBoth("bulk traffic calls for a second rail");
        Cables.cut(0);
        for (int i = 0; i < SECONDS_PER_STAGE; i++) {
            showSecond(i == 0 ? "cable 0 is cut" : "");
        }
        Cables.limit(0, MEGABITS_PER_SECOND);
        awaitBoth("cable 0 is mended");
    }

    private void awaitBoth(String event) throws IOException, InterruptedException {
        for (int seconds = 0, withBoth = 0; withBoth < SECONDS_PER_STAGE; seconds++) {
            if (seconds == MAX_SECONDS) {
                throw new IOException("the stream did not use both cables within " + MAX_SECONDS + " s");
            }
            withBoth += showSecond(seconds == 0 ? event : "") ? 1 : 0;
        }
    }

    /** Returns whether both cables carried bytes. */
    private boolean showSecond(String event) throws InterruptedException {
        Thread.sleep(1000);
        long nowNs = System.nanoTime();
        double[] rates = new double[sentBytes.length];
        for (int cable = 0; cable < rates.length; cable++) {
            double total = sent(cable);
            rates[cable] = (total - sentBytes[cable]) * 1e3 / (nowNs - readNs);
            sentBytes[cable] = total;
        }
        readNs = nowNs;
        out.printf(ROW, Math.round((nowNs - startNs) / 1e9), format(rates[0]), format(rates[1]), event);
        return rates[0] > 0 && rates[1] > 0;
    }

    /** Counted where it arrives, since a cut cable is given frames too. */
    private double sent(int cable) {
        return meters.read("rail.traffic", "direction", "received", "device", Cables.SERVER_DEVICES.get(cable));
    }

    private static String format(double megabytesPerSecond) {
        return String.format(Locale.ROOT, "%.1f MB/s", megabytesPerSecond);
    }
}
