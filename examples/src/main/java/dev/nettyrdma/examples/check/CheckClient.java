package dev.nettyrdma.examples.check;

import dev.nettyrdma.examples.check.PairCheck.Result;
import dev.nettyrdma.examples.check.PairCheck.Speed;
import dev.nettyrdma.examples.cli.Addresses;
import dev.nettyrdma.examples.cli.Errors;
import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.net.Transport;
import java.io.IOException;
import java.io.PrintWriter;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** Exits with 1 if no pair of ports works. The report is written either way. */
@Command(name = "client", description = "Checks every pair of ports with a check server.")
@SuppressWarnings("NullAway.Init") // picocli fills the fields
final class CheckClient implements Callable<Integer> {
    private static final String ROW = "%-28s %-6s %12s %12s %10s %10s %8s%n";

    @Spec
    CommandSpec command;

    @Parameters(
            arity = "0..1",
            paramLabel = "HOST:PORT",
            defaultValue = Addresses.DEFAULT,
            converter = Addresses.class,
            description = "The server (default: ${DEFAULT-VALUE}).")
    InetSocketAddress address;

    @Option(
            names = "--device",
            paramLabel = "NAME",
            description = "Try only this adapter, or one port of it, as in mlx5_0:1.")
    String device = "";

    @Option(names = "--duration", paramLabel = "TIME", description = "Of each measurement (default: 1s).")
    Duration duration = Duration.ofSeconds(1);

    @Option(names = "--report", paramLabel = "FILE", description = "For a bug report (default: ${DEFAULT-VALUE}).")
    Path file = Path.of("netty-rdma-check.json");

    @Override
    public Integer call() throws IOException, InterruptedException {
        PrintWriter out = command.commandLine().getOut();
        InetSocketAddress server = Addresses.resolve(address);
        Host host = new Host();
        List<Host.Port> ports = host.ports(device);
        CheckServer.Reply reply;
        Speed tcp = null;
        String tcpProblem = null;
        try (Node node = new Node(Transport.EPOLL, List.of(), 1);
                Conversation plain =
                        new Conversation(node, node.bootstrap(), server, new CheckServer.Request(null, null))) {
            reply = plain.reply;
            try {
                tcp = Speed.of(plain, duration);
            } catch (IOException e) {
                tcpProblem = Errors.describe(e);
            }
        }
        out.printf(ROW, "client to server", "works", "round trip", "echo Gbit/s", "perftest", "retransmit", "rnr");
        print(out, "TCP", tcp, null, Map.of());
        List<Result> results = new ArrayList<>();
        try (Node node = new Node(Transport.RDMA, List.of(), 1)) {
            for (Host.Port own : ports) {
                for (Host.Port other : reply.ports()) {
                    if (Host.laneOf(host.report, own) == Host.laneOf(reply.report(), other)) {
                        Result result = new PairCheck(node, host, server, own, other).run(duration);
                        results.add(result);
                        print(
                                out,
                                own + " to " + other,
                                result.speed(),
                                result.perftestGigabitsPerSecond(),
                                result.events());
                    }
                }
            }
        }
        Verdict verdict = Verdict.of(host.report, reply.report(), tcp, tcpProblem, results);
        out.println();
        out.println(
                results.isEmpty()
                        ? "Verdict: the hosts have no active ports of one kind, so connections will use TCP."
                        : "Verdict: RDMA works on " + verdict.workingPairs() + " of " + results.size()
                                + " pairs of ports.");
        verdict.remedies().forEach(remedy -> out.println("- " + Errors.oneLine(remedy)));
        Map<String, @Nullable Object> report = new TreeMap<>(
                Map.of("verdict", verdict, "pairs", results, "client", host.report, "server", reply.report()));
        report.put("tcp", tcp);
        Host.JSON.writerWithDefaultPrettyPrinter().writeValue(file.toFile(), report);
        out.println("Attach " + file + " to a bug report. It holds both hosts' addresses and settings.");
        return verdict.workingPairs() > 0 ? 0 : 1;
    }

    private static void print(
            PrintWriter out, String pair, @Nullable Speed speed, @Nullable Double perftest, Map<String, Long> events) {
        out.printf(
                ROW,
                Errors.oneLine(pair),
                speed == null ? "no" : "yes",
                speed == null ? "-" : "%.1f us".formatted(speed.roundTripMicros()),
                speed == null ? "-" : "%.2f".formatted(speed.gigabitsPerSecond()),
                perftest == null ? "-" : "%.2f".formatted(perftest),
                Objects.toString(events.get("retransmit"), "-"),
                Objects.toString(events.get("rnr"), "-"));
        out.flush();
    }
}
