package dev.nettyrdma.agent.cli;

import com.fasterxml.jackson.jr.ob.JSON;
import dev.nettyrdma.agent.monitor.AgentMXBean;
import dev.nettyrdma.agent.monitor.ConnectionInfo;
import dev.nettyrdma.agent.monitor.RailInfo;
import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Syntax;
import dev.nettyrdma.internal.settings.Text;
import java.io.Console;
import java.io.IOException;
import java.lang.reflect.UndeclaredThrowableException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.function.Function;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.management.JMException;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "top",
        description =
                "Shows a process's connections: peer, lane, device, rates, and why a better lane was refused; and its rails.")
final class TopCommand implements Callable<Integer> {
    private static final String CLEAR_SCREEN = "\033[H\033[2J";
    private static final Setting<Duration> INTERVAL = Setting.of("interval", Syntax.duration("10ms", "24h"), "1s");
    private static final List<String> HEADINGS =
            List.of("LOCAL", "PEER", "LANE", "DEVICE", "SENT MB/s", "RECEIVED MB/s", "REFUSED");

    @Parameters(paramLabel = "PID", description = "A JVM that runs with the agent.")
    long pid;

    @Option(names = "--json", description = "Print each sample as one line of JSON.")
    boolean json;

    @Option(
            names = {"-n", "--count"},
            paramLabel = "N",
            description =
                    "Samples to print. The default is 1, and for a table on a terminal, until Ctrl-C. 0 means no limit.")
    int count = -1;

    @Option(
            names = {"-d", "--interval"},
            paramLabel = "TIME",
            description = "The time over which rates are taken, such as 500ms or 2s (default: 1s).")
    String interval = "1s";

    private static final List<String> RAIL_HEADINGS =
            List.of("ADAPTER", "LANE", "SENT MB/s", "RECEIVED MB/s", "ACTIVE RAILS", "LATE RAILS");

    private record Row<T>(T subject, double sentPerSecond, double receivedPerSecond) {}

    private record Sample(List<ConnectionInfo> connections, List<RailInfo> rails, long atNs) {
        Sample(AgentMXBean agent) {
            this(agent.getConnections(), agent.getRails(), System.nanoTime());
        }
    }

    @Override
    public Integer call() throws IOException, InterruptedException, JMException {
        Duration pause = pause();
        boolean live = !json
                && Optional.ofNullable(System.console())
                        .filter(Console::isTerminal)
                        .isPresent();
        int samples = count >= 0 ? count : live ? 0 : 1;
        try (AgentClient client = new AgentClient(pid)) {
            Sample before = new Sample(client.agent);
            for (int i = 0; (samples == 0 || i < samples) && !System.out.checkError(); i++) {
                Thread.sleep(pause);
                Sample now = new Sample(client.agent);
                double seconds = (now.atNs - before.atNs) / 1e9;
                List<Row<ConnectionInfo>> rows = rows(
                        before.connections,
                        now.connections,
                        ConnectionInfo::id,
                        ConnectionInfo::bytesSent,
                        ConnectionInfo::bytesReceived,
                        seconds);
                // The busiest come first.
                rows.sort(Comparator.comparingDouble(
                                (Row<ConnectionInfo> row) -> -row.sentPerSecond - row.receivedPerSecond)
                        .thenComparing(row -> row.subject.peer()));
                List<Row<RailInfo>> rails = rows(
                        before.rails,
                        now.rails,
                        RailInfo::device,
                        RailInfo::bytesSent,
                        RailInfo::bytesReceived,
                        seconds);
                List<String> notices = client.agent.getNotices();
                System.out.println(
                        json ? json(rows, rails, notices) : (live ? CLEAR_SCREEN : "") + text(rows, rails, notices));
                before = now;
            }
        } catch (UndeclaredThrowableException e) {
            throw new IOException("process " + pid + " no longer answers; it may have ended", e);
        }
        return 0;
    }

    private Duration pause() throws IOException {
        try {
            // As in top(1), a bare number counts seconds.
            return INTERVAL.parse(interval.matches("[\\d.]+") ? interval + "s" : interval, "--interval");
        } catch (IllegalArgumentException e) {
            throw new IOException(
                    "bad --interval " + Text.quote(interval) + "; expected "
                            + INTERVAL.syntax().forms(),
                    e);
        }
    }

    private static <T> List<Row<T>> rows(
            List<T> before,
            List<T> now,
            Function<T, String> id,
            ToLongFunction<T> sent,
            ToLongFunction<T> received,
            double seconds) {
        Map<String, T> earlier = new HashMap<>();
        before.forEach(subject -> earlier.put(id.apply(subject), subject));
        List<Row<T>> rows = new ArrayList<>();
        for (T subject : now) {
            T was = earlier.get(id.apply(subject));
            rows.add(new Row<>(
                    subject,
                    (sent.applyAsLong(subject) - (was == null ? 0 : sent.applyAsLong(was))) / seconds,
                    (received.applyAsLong(subject) - (was == null ? 0 : received.applyAsLong(was))) / seconds));
        }
        return rows;
    }

    private String json(List<Row<ConnectionInfo>> rows, List<Row<RailInfo>> rails, List<String> notices)
            throws IOException {
        return JSON.std.asString(new TreeMap<>(
                Map.of("pid", pid, "connections", objects(rows), "rails", objects(rails), "notices", notices)));
    }

    private static List<Map<String, Object>> objects(List<? extends Row<?>> rows) throws IOException {
        List<Map<String, Object>> objects = new ArrayList<>();
        for (Row<?> row : rows) {
            Map<String, Object> fields = new TreeMap<>(JSON.std.mapFrom(JSON.std.asString(row.subject)));
            fields.put("sentBytesPerSecond", Math.round(row.sentPerSecond));
            fields.put("receivedBytesPerSecond", Math.round(row.receivedPerSecond));
            objects.add(fields);
        }
        return objects;
    }

    private String text(List<Row<ConnectionInfo>> rows, List<Row<RailInfo>> rails, List<String> notices) {
        List<String> lines = new ArrayList<>(List.of("Process " + pid + ", connections: " + rows.size()));
        notices.forEach(notice -> lines.add("Note: " + notice));
        if (!rails.isEmpty()) {
            lines.addAll(table(
                    RAIL_HEADINGS,
                    rails.stream()
                            .map(row -> List.of(
                                    row.subject.device(),
                                    row.subject.lane(),
                                    megabytes(row.sentPerSecond),
                                    megabytes(row.receivedPerSecond),
                                    Long.toString(row.subject.active()),
                                    Long.toString(row.subject.late())))));
            lines.add("");
        }
        lines.addAll(table(
                HEADINGS,
                rows.stream()
                        .map(row -> List.of(
                                row.subject.local(),
                                row.subject.peer(),
                                row.subject.lane(),
                                row.subject.rails().isEmpty() ? row.subject.device() : row.subject.rails(),
                                megabytes(row.sentPerSecond),
                                megabytes(row.receivedPerSecond),
                                row.subject.describeRefusals()))));
        return lines.stream().map(Text::printable).collect(Collectors.joining("\n"));
    }

    private static List<String> table(List<String> headings, Stream<List<String>> rows) {
        List<List<String>> cells = Stream.concat(Stream.of(headings), rows).toList();
        StringBuilder format = new StringBuilder();
        for (int i = 0; i < headings.size() - 1; i++) {
            int column = i;
            int width = cells.stream()
                    .mapToInt(line -> line.get(column).length())
                    .max()
                    .orElseThrow();
            format.append(headings.get(column).endsWith("/s") ? "%" : "%-")
                    .append(width)
                    .append("s  ");
        }
        return cells.stream()
                .map(line -> String.format(format + "%s", line.toArray()).stripTrailing())
                .toList();
    }

    private static String megabytes(double bytes) {
        return String.format(Locale.ROOT, "%.3f", bytes / 1e6);
    }
}
