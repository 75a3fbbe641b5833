package dev.nettyrdma.examples.bench;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import dev.nettyrdma.examples.cli.Units;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** A run's results as Markdown (which also reads well in a terminal), JSON and plots. */
final class Report {
    private final Map<Scenario, Results> scenarios = new EnumMap<>(Scenario.class);
    private final String command;
    private final String machine;
    private final Rig.Plan plan;

    Report(String command, String machine, Rig.Plan plan) {
        this.command = command;
        this.machine = machine;
        this.plan = plan;
    }

    static String describeMachine() throws IOException {
        String cpu = Files.readAllLines(Path.of("/proc/cpuinfo")).stream()
                .filter(line -> line.startsWith("model name"))
                .map(line -> line.substring(line.indexOf(':') + 1).strip())
                .findFirst()
                .orElse(System.getProperty("os.arch"));
        return "%d cores of %s, Linux %s, Java %s"
                .formatted(
                        Runtime.getRuntime().availableProcessors(),
                        cpu,
                        System.getProperty("os.version"),
                        System.getProperty("java.version"));
    }

    void add(Scenario scenario, Results results) {
        scenarios.put(scenario, results);
    }

    String heading() {
        return "`%s` on %s.\nA cell is the median of %d rounds of %d ms, +/- half their range, and its ratio to rdma's.\n"
                .formatted(command, machine, plan.rounds(), plan.trial().toMillis());
    }

    static String table(Scenario scenario, Results results) {
        List<List<String>> rows = new ArrayList<>();
        rows.add(new ArrayList<>(List.of("")));
        results.metrics().forEach(metric -> rows.add(new ArrayList<>(List.of(metric.toString()))));
        for (Peer peer : results.peers()) {
            rows.getFirst().add(peer.toString());
            int row = 1;
            for (Metric metric : results.metrics()) {
                rows.get(row++).add(cell(results, metric, peer));
            }
        }
        // Peers go down the page where there are more of them than metrics.
        return "### " + scenario.title() + "\n\n"
                + markdown(results.peers().size() > results.metrics().size() ? transpose(rows) : rows);
    }

    private static String cell(Results results, Metric metric, Peer peer) {
        double spread = results.spread(metric, peer);
        double ratio = peer == Peer.RDMA ? Double.NaN : results.ratio(metric, peer, Peer.RDMA);
        return number(results.median(metric, peer))
                + (Double.isFinite(spread) ? " +/-" + Math.round(100 * spread) + "%" : "")
                + (Double.isFinite(ratio) ? " (" + number(ratio) + "x)" : "");
    }

    String targets() {
        List<List<String>> rows = new ArrayList<>();
        rows.add(List.of("Scenario", "Figure", "Measured", "Target", ""));
        scenarios.forEach((scenario, results) -> {
            for (Target target : Target.of(scenario, results, plan)) {
                String limit = (target.bound() == Target.Bound.AT_LEAST ? "at least " : "at most ")
                        + BigDecimal.valueOf(target.limit())
                                .stripTrailingZeros()
                                .toPlainString();
                rows.add(List.of(scenario.toString(), target.text(), number(target.value()), limit, target.verdict()));
            }
        });
        return "### Targets\n\n" + markdown(rows);
    }

    void write(Path directory, List<String> notes) throws IOException {
        StringBuilder text = new StringBuilder(heading()).append('\n').append(targets());
        scenarios.forEach((scenario, results) -> text.append('\n').append(table(scenario, results)));
        notes.forEach(note -> text.append("\n- ").append(note));
        Files.writeString(directory.resolve("results.md"), text + (notes.isEmpty() ? "" : "\n"));
        writeJson(directory.resolve("results.json"), notes);

        List<String> percentiles = Metric.PERCENTILES.stream().map(p -> "p" + p).toList();
        plot(
                directory.resolve("latency.svg"),
                Scenario.RTT,
                percentiles,
                Metric.PERCENTILES.stream().map(Metric::percentile).toList());
        plot(
                directory.resolve("bandwidth.svg"),
                Scenario.SWEEP,
                plan.sizes().stream().map(Units::formatSize).toList(),
                plan.sizes().stream().map(Metric::bandwidth).toList());
    }

    private void plot(Path file, Scenario scenario, List<String> labels, List<Metric> metrics) throws IOException {
        Results results = scenarios.get(scenario);
        if (results == null || results.peers().isEmpty()) {
            // An earlier run's plot would be taken for this one's.
            Files.deleteIfExists(file);
            return;
        }
        Plot plot = new Plot(scenario.title() + " (" + metrics.getFirst().unit() + ")", machine, labels);
        for (Peer peer : results.peers()) {
            plot.add(
                    peer,
                    metrics.stream().map(metric -> results.median(metric, peer)).toList());
        }
        Files.writeString(file, plot.toSvg());
    }

    private void writeJson(Path file, List<String> notes) throws IOException {
        try (JsonGenerator json =
                new JsonFactory().createGenerator(Files.newBufferedWriter(file)).useDefaultPrettyPrinter()) {
            json.writeStartObject();
            json.writeStringField("command", command);
            json.writeStringField("machine", machine);
            json.writeNumberField("trialMillis", plan.trial().toMillis());
            json.writeArrayFieldStart("measurements");
            for (var entry : scenarios.entrySet()) {
                writeMeasurements(json, entry.getKey(), entry.getValue());
            }
            json.writeEndArray();
            json.writeArrayFieldStart("targets");
            for (var entry : scenarios.entrySet()) {
                for (Target target : Target.of(entry.getKey(), entry.getValue(), plan)) {
                    json.writeStartObject();
                    json.writeStringField("scenario", entry.getKey().toString());
                    json.writeStringField("figure", target.text());
                    json.writeObjectField("value", Double.isFinite(target.value()) ? target.value() : null);
                    json.writeStringField("bound", target.bound().name().toLowerCase(Locale.ROOT));
                    json.writeNumberField("limit", target.limit());
                    json.writeStringField("verdict", target.verdict());
                    json.writeEndObject();
                }
            }
            json.writeEndArray();
            json.writeFieldName("notes");
            json.writeArray(notes.toArray(String[]::new), 0, notes.size());
            json.writeEndObject();
        }
    }

    private static void writeMeasurements(JsonGenerator json, Scenario scenario, Results results) throws IOException {
        for (Metric metric : results.metrics()) {
            for (Peer peer : results.peers()) {
                double[] rounds = results.rounds(metric, peer).stream()
                        .mapToDouble(v -> v)
                        .toArray();
                if (rounds.length > 0) {
                    json.writeStartObject();
                    json.writeStringField("scenario", scenario.toString());
                    json.writeStringField("metric", metric.name());
                    json.writeStringField("unit", metric.unit());
                    json.writeStringField("peer", peer.toString());
                    json.writeNumberField("median", results.median(metric, peer));
                    json.writeFieldName("rounds");
                    json.writeArray(rounds, 0, rounds.length);
                    json.writeEndObject();
                }
            }
        }
    }

    private static String number(double value) {
        return Double.isFinite(value) ? Units.formatNumber(value) : "";
    }

    private static List<List<String>> transpose(List<List<String>> rows) {
        List<List<String>> columns = new ArrayList<>();
        for (int i = 0; i < rows.getFirst().size(); i++) {
            int column = i;
            columns.add(rows.stream().map(row -> row.get(column)).toList());
        }
        return columns;
    }

    private static String markdown(List<List<String>> rows) {
        List<Integer> widths = transpose(rows).stream()
                .map(column -> column.stream().mapToInt(String::length).reduce(3, Math::max))
                .toList();
        List<List<String>> lines = new ArrayList<>(rows);
        lines.add(1, widths.stream().map("-"::repeat).toList());
        StringBuilder text = new StringBuilder();
        for (List<String> line : lines) {
            for (int i = 0; i < line.size(); i++) {
                text.append("| ")
                        .append(line.get(i))
                        .repeat(' ', widths.get(i) - line.get(i).length() + 1);
            }
            text.append("|\n");
        }
        return text.toString();
    }
}
