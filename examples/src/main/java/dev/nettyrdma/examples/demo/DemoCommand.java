package dev.nettyrdma.examples.demo;

import dev.nettyrdma.Lane;
import dev.nettyrdma.examples.bw.SinkHandler;
import dev.nettyrdma.examples.bw.SourceHandler;
import dev.nettyrdma.examples.bw.Transfer;
import dev.nettyrdma.examples.cli.Addresses;
import dev.nettyrdma.examples.cli.MetricsAddress;
import dev.nettyrdma.examples.cli.Units;
import dev.nettyrdma.examples.echo.EchoHandler;
import dev.nettyrdma.examples.echo.PingHandler;
import dev.nettyrdma.examples.echo.RoundTripTimer;
import dev.nettyrdma.examples.echo.RoundTrips;
import dev.nettyrdma.examples.net.Guest;
import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.net.Transport;
import dev.nettyrdma.examples.worker.Warmup;
import dev.nettyrdma.examples.worker.Worker;
import java.io.IOException;
import java.io.PrintWriter;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;

/** This process is the client; the server is a {@link Worker}. */
@Command(name = "demo", description = "Starts a server process, and prints lane, latency and bandwidth beside epoll's.")
@SuppressWarnings("NullAway.Init") // picocli fills the fields
public final class DemoCommand implements Callable<Integer> {
    private static final String ROW = "%-10s %-11s %13s %13s %16s%n";
    private static final int PING_BYTES = 64;
    private static final int STREAM_BYTES = 64 * 1024;

    @Spec
    CommandSpec command;

    @Option(
            names = "--soft-roce",
            description = "Run over RC, in a QEMU guest with Soft-RoCE, and cut one of two rails. Needs ./run.")
    boolean softRoce;

    @Option(
            names = {"-d", "--duration"},
            paramLabel = "TIME",
            description = "How long each measurement takes; the warm-ups scale with it (default: 1500ms).")
    Duration duration = Duration.ofMillis(1500);

    @Option(names = "--dashboard", description = "Instead, make traffic on every lane and serve live charts of it.")
    boolean dashboard;

    @Option(
            names = "--metrics-port",
            paramLabel = "[HOST:]PORT",
            defaultValue = "9464",
            converter = MetricsAddress.class,
            description = "Where --dashboard serves (default: ${DEFAULT-VALUE}, on loopback).")
    InetSocketAddress metricsAddress;

    private record Row(RoundTrips trips, Transfer transfer) {}

    DemoCommand() {}

    @Override
    public Integer call() throws IOException, InterruptedException {
        if (dashboard && softRoce) {
            throw new ParameterException(command.commandLine(), "a browser cannot reach the guest; drop --soft-roce");
        }
        if (dashboard || command.commandLine().getParseResult().hasMatchedOption("--metrics-port")) {
            Dashboard.run(
                    Addresses.resolve(metricsAddress), command.commandLine().getOut());
            return 0;
        }
        if (softRoce && !Guest.isInside()) {
            throw new ParameterException(command.commandLine(), "only ./run demo --soft-roce can start the guest");
        }
        PrintWriter out = command.commandLine().getOut();
        try (Worker server = new Worker(List.of())) {
            out.printf(
                    "Client: process %d. Server: process %d. The same handlers on both transports.%n",
                    ProcessHandle.current().pid(), server.pid());
            out.println(softRoce ? "" : "Each row first waits for the JIT to finish, which is slow on few cores.\n");
            out.printf(ROW, "", "", "round trip", "round trip", "stream");
            out.printf(ROW, "transport", "lane", "64 B, p50", "64 B, p99", "64 KiB writes");
            Row rdma = measure(server, Transport.RDMA, softRoce ? List.of(Lane.RC) : List.of(), out);
            Row epoll = measure(server, Transport.EPOLL, List.of(), out);
            out.printf(
                    "%nBeside epoll: %s times the round trip, %s times the bandwidth.%n",
                    Units.formatNumber(rdma.trips().micros(50) / epoll.trips().micros(50)),
                    Units.formatNumber(
                            rdma.transfer().bytesPerSecond() / epoll.transfer().bytesPerSecond()));
        }
        if (softRoce) {
            RailsDemo.run(out);
            out.println("The guest's CPU and adapter are both emulated: this shows that RC works, not how fast it is.");
        }
        return 0;
    }

    private Row measure(Worker server, Transport transport, List<Lane> lanes, PrintWriter out)
            throws IOException, InterruptedException {
        InetSocketAddress anyPort = new InetSocketAddress(softRoce ? Guest.SERVER_ADDRESS : "127.0.0.1", 0);
        SocketAddress echo = server.call(side -> side.open(transport, lanes, 1)
                .listen(anyPort, pipeline -> pipeline.addLast(new EchoHandler()))
                .localAddress());
        SocketAddress sink = server.call(side -> side.node()
                .listen(anyPort, pipeline -> pipeline.addLast(new SinkHandler()))
                .localAddress());

        // The guest is too slow to wait for, and shows no speed anyway.
        int maxTrials = softRoce ? 1 : Warmup.MAX_TRIALS;
        Warmup warmup = Warmup.ofThisProcessAnd(server);
        Duration trial = duration.dividedBy(3);
        Row row;
        try (Node client = new Node(transport, lanes, 1)) {
            warmup.run(maxTrials, () -> roundTrips(client, echo, trial));
            RoundTrips trips = roundTrips(client, echo, duration);
            warmup.run(maxTrials, () -> SourceHandler.run(client, sink, STREAM_BYTES, trial));
            row = new Row(trips, SourceHandler.run(client, sink, STREAM_BYTES, duration));
        }
        server.reset();
        out.printf(
                ROW,
                transport,
                row.transfer().lane(),
                Units.formatNumber(row.trips().micros(50)) + " us",
                Units.formatNumber(row.trips().micros(99)) + " us",
                Units.formatNumber(row.transfer().bytesPerSecond() / 1e6) + " MB/s");
        return row;
    }

    private static RoundTrips roundTrips(Node client, SocketAddress echo, Duration length)
            throws IOException, InterruptedException {
        return PingHandler.run(client, echo, PING_BYTES, RoundTripTimer.withLeadIn(length));
    }
}
