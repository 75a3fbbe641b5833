package dev.nettyrdma.agent;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/** {@code ./run bench --agent [ROUNDS [NAME...]]}: each application with and without the agent, in turns. */
public final class AgentBench {
    /** A rate is the median of the later half of those that one client prints. */
    private record Load(String name, String unit, Workload workload, String arguments) {}

    private static final List<Load> LOADS = List.of(
            new Load("fetch", "MB/s, blocks of 1 MiB from a file, 10 in flight", Workload.BLOCK_FETCH, "client 4000 8"),
            new Load("flight", "MB/s, doGet in batches of 1 MiB", Workload.FLIGHT, "client 1000 10"),
            new Load("grpc", "calls/s, 64 B, one at a time", Workload.GRPC, "client 10000 64 10"),
            new Load("grpc-large", "calls/s, 1 MiB, one at a time", Workload.GRPC, "client 300 1048576 8"),
            new Load("shuffle", "MB/s through a job that shuffles 800 MB", Workload.SPARK, "shuffle 50000 plain"));

    private AgentBench() {}

    public static void main(String[] arguments) throws Exception {
        List<String> names = new ArrayList<>(List.of(arguments));
        int rounds = !names.isEmpty() && names.getFirst().matches("[1-9]\\d{0,3}")
                ? Integer.parseInt(names.removeFirst())
                : 3;
        List<String> known = Stream.concat(LOADS.stream().map(Load::name), Stream.of("start"))
                .toList();
        if (!known.containsAll(names)) {
            System.err.println("error: expected a number of rounds, and any of " + String.join(", ", known));
            System.exit(2);
        }
        System.out.println("| Load | Unit | Without | With the agent | Ratio |\n|---|---|---|---|---|");
        for (Load load : LOADS) {
            if (names.isEmpty() || names.contains(load.name)) {
                measure(load, rounds);
            }
        }
        if (names.isEmpty() || names.contains("start")) {
            measureStart(3 * rounds);
        }
    }

    private static void measure(Load load, int rounds) throws Exception {
        List<List<Double>> rates = List.of(new ArrayList<>(), new ArrayList<>());
        List<List<Double>> seconds = List.of(new ArrayList<>(), new ArrayList<>());
        load.workload.application();
        for (int i = 0; i < 2 * rounds; i++) {
            try (Sandbox sandbox = new Sandbox(i % 2 == 0 ? null : load.workload.agentArguments)) {
                long startNs = System.nanoTime();
                Workload.Run run = load.workload.run(sandbox, load.arguments);
                seconds.get(i % 2).add((System.nanoTime() - startNs) / 1e9);
                assertThat(run.client().agentLines().toString().contains("is on SHM"))
                        .as("on SHM")
                        .isEqualTo(i % 2 == 1);
                List<Double> all =
                        run.client().after("rate").stream().map(Double::valueOf).toList();
                rates.get(i % 2).add(median(all.subList(all.size() / 2, all.size())));
            }
        }
        print(load.name, load.unit, rates);
        print("", "s for the whole run, with the JVMs' starts", seconds);
    }

    private static void measureStart(int rounds) throws Exception {
        List<List<Double>> listening = List.of(new ArrayList<>(), new ArrayList<>());
        List<List<Double>> called = List.of(new ArrayList<>(), new ArrayList<>());
        Application grpc = Workload.GRPC.application();
        for (int i = 0; i < 2 * rounds; i++) {
            try (Sandbox sandbox = new Sandbox(i % 2 == 0 ? null : "")) {
                listening.get(i % 2).add(millisUntil(sandbox, grpc, "server", "ready"));
                sandbox.start(grpc, "client 1000 64 1").finish();
                called.get(i % 2).add(millisUntil(sandbox, grpc, "client 1 64 1", "payload"));
            }
        }
        print("start", "ms until a gRPC server listens", listening);
        print("", "ms until a gRPC client has its first answer", called);
    }

    private static double millisUntil(Sandbox sandbox, Application application, String arguments, String text)
            throws Exception {
        long startNs = System.nanoTime();
        sandbox.start(application, arguments).await(text);
        return (System.nanoTime() - startNs) / 1e6;
    }

    private static void print(String name, String unit, List<List<Double>> values) {
        System.out.printf(
                Locale.ROOT,
                "| %s | %s | %s | %s | %.2f |%n",
                name,
                unit,
                cell(values.get(0)),
                cell(values.get(1)),
                median(values.get(1)) / median(values.get(0)));
    }

    private static String cell(List<Double> values) {
        double spread = (Collections.max(values) - Collections.min(values)) / 2 / median(values);
        return String.format(
                Locale.ROOT, median(values) < 100 ? "%.1f +/-%.0f%%" : "%,.0f +/-%.0f%%", median(values), 100 * spread);
    }

    private static double median(List<Double> values) {
        List<Double> sorted = values.stream().sorted().toList();
        return (sorted.get((sorted.size() - 1) / 2) + sorted.get(sorted.size() / 2)) / 2;
    }
}
