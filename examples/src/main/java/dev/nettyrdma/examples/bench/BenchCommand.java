package dev.nettyrdma.examples.bench;

import dev.nettyrdma.examples.cli.Units;
import dev.nettyrdma.examples.net.Guest;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;

/** A missed target is a result, not an error: the exit code is 1 only if a trial failed. */
@Command(name = "bench", description = "Measures the transport beside its peers, and holds it to its targets.")
@SuppressWarnings("NullAway.Init") // picocli fills the fields
public final class BenchCommand implements Callable<Integer> {
    /** A heap that is resident from the start, and a collector with no threads to compete for the cores. */
    private static final List<String> JVM_FLAGS = List.of(
            "-Xms256m",
            "-Xmx256m",
            "-XX:+AlwaysPreTouch",
            "-XX:+UseSerialGC",
            "-XX:MaxDirectMemorySize=4g",
            "-Dio.netty.leakDetection.level=disabled");

    static final List<Scenario> IN_GUEST = List.of(
            Scenario.SOFT_ROCE, Scenario.SOFT_ROCE_CONNECT, Scenario.SOFT_ROCE_RAILS, Scenario.SOFT_ROCE_FAILOVER);

    @Spec
    CommandSpec command;

    @Option(
            names = "--only",
            paramLabel = "SCENARIO",
            split = ",",
            description = "Some of: ${COMPLETION-CANDIDATES} (default: all).")
    List<Scenario> scenarios =
            List.copyOf(Guest.isInside() ? IN_GUEST : EnumSet.complementOf(EnumSet.copyOf(IN_GUEST)));

    @Option(names = "--soft-roce", description = "Run the soft-roce scenarios, in a QEMU guest. Needs ./run.")
    boolean softRoce;

    @Option(
            names = "--peers",
            paramLabel = "PEER",
            split = ",",
            description = "Some of: ${COMPLETION-CANDIDATES} (default: all).")
    List<Peer> peers = List.of(Peer.values());

    @Option(names = "--rounds", paramLabel = "N", converter = Units.Count.class, description = "Default: 5.")
    int rounds = 5;

    @Option(
            names = {"-d", "--duration"},
            paramLabel = "TIME",
            description =
                    "The length of one trial; warm-ups and pauses scale with it (default: 300ms; in the guest, 3s).")
    Duration duration = Duration.ofMillis(Guest.isInside() ? 3000 : 300);

    @Option(
            names = "--sizes",
            paramLabel = "SIZE",
            split = ",",
            converter = Units.Size.class,
            defaultValue = "64,256,1k,4k,16k,64k,256k,1M,4M,16M",
            description = "The sizes of the sweep (default: ${DEFAULT-VALUE}).")
    List<Integer> sizes;

    @Option(
            names = "--idle",
            paramLabel = "N",
            split = ",",
            converter = Units.Count.class,
            defaultValue = "50,500,5000",
            description = "Numbers of idle connections (default: ${DEFAULT-VALUE}).")
    List<Integer> idleCounts;

    @Option(
            names = "--connections",
            paramLabel = "N",
            split = ",",
            converter = Units.Count.class,
            defaultValue = "1,10,100,1000,10000",
            description = "Numbers of busy connections (default: ${DEFAULT-VALUE}).")
    List<Integer> busyCounts;

    @Option(
            names = "--jvm-flag",
            paramLabel = "FLAG",
            description = "A flag for the measured JVMs, such as a profiler's. May be repeated.")
    List<String> jvmFlags = new ArrayList<>();

    @Option(names = "--out", paramLabel = "DIR", description = "Where the reports go (default: ${DEFAULT-VALUE}).")
    Path directory = Path.of("target", Guest.isInside() ? "bench-soft-roce" : "bench");

    BenchCommand() {}

    @Override
    public Integer call() throws IOException, InterruptedException {
        Rig.Plan plan = plan();
        try {
            Files.createDirectories(directory);
        } catch (IOException e) {
            throw new IOException("cannot create the directory for --out", e);
        }
        PrintWriter out = command.commandLine().getOut();
        String commandLine = "./run "
                + String.join(" ", command.root().commandLine().getParseResult().originalArgs());
        Report report = new Report(commandLine, Report.describeMachine(), plan);
        out.println(report.heading());
        try (Rig rig = new Rig(plan, out)) {
            for (Scenario scenario : EnumSet.copyOf(scenarios)) {
                Results results = scenario.measure(rig);
                out.println(Report.table(scenario, results));
                report.add(scenario, results);
                // After each scenario, so that Ctrl-C keeps what was measured.
                report.write(directory, rig.notes());
            }
            out.println(report.targets());
            out.println("Markdown, JSON and plots are in " + directory);
            if (rig.failed()) {
                throw new IOException("some trials failed; see above");
            }
        }
        return 0;
    }

    private Rig.Plan plan() {
        if ((softRoce || !Collections.disjoint(scenarios, IN_GUEST)) && !Guest.isInside()) {
            throw new ParameterException(command.commandLine(), "only ./run bench --soft-roce can start the guest");
        }
        if (duration.toMillis() < 10) {
            throw new ParameterException(command.commandLine(), "--duration must be at least 10ms");
        }
        if (scenarios.isEmpty() || peers.isEmpty() || sizes.isEmpty() || idleCounts.isEmpty() || busyCounts.isEmpty()) {
            throw new ParameterException(command.commandLine(), "a list needs at least one value");
        }
        List<String> flags = new ArrayList<>(JVM_FLAGS);
        flags.addAll(jvmFlags);
        return new Rig.Plan(
                EnumSet.copyOf(peers),
                rounds,
                duration,
                ascending(sizes),
                ascending(idleCounts),
                ascending(busyCounts),
                flags);
    }

    private static List<Integer> ascending(List<Integer> values) {
        return values.stream().distinct().sorted().toList();
    }
}
