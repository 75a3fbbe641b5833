package dev.nettyrdma.agent.cli;

import com.fasterxml.jackson.jr.ob.JSON;
import dev.nettyrdma.agent.monitor.ConnectionInfo;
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
import java.util.stream.Collectors;
import javax.management.JMException;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "top",
        description = "Shows a process's connections: peer, lane, device, rates, and why a better lane was refused.")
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

    private record Row(ConnectionInfo connection, double sentPerSecond, double receivedPerSecond) {}

    @Override
    public Integer call() throws IOException, InterruptedException, JMException {
        Duration pause = pause();
        boolean live = !json
                && Optional.ofNullable(System.console())
                        .filter(Console::isTerminal)
                        .isPresent();
        int samples = count >= 0 ? count : live ? 0 : 1;
        try (AgentClient client = new AgentClient(pid)) {
            List<ConnectionInfo> before = client.agent.getConnections();
            long beforeNs = System.nanoTime();
            for (int i = 0; (samples == 0 || i < samples) && !System.out.checkError(); i++) {
                Thread.sleep(pause);
                List<ConnectionInfo> now = client.agent.getConnections();
                long nowNs = System.nanoTime();
                List<Row> rows = rows(before, now, (nowNs - beforeNs) / 1e9);
                List<String> notices = client.agent.getNotices();
                System.out.println(json ? json(rows, notices) : (live ? CLEAR_SCREEN : "") + table(rows, notices));
                before = now;
                beforeNs = nowNs;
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

    /** The busiest come first. */
    private static List<Row> rows(List<ConnectionInfo> before, List<ConnectionInfo> now, double seconds) {
        Map<String, ConnectionInfo> earlier = new HashMap<>();
        before.forEach(connection -> earlier.put(connection.id(), connection));
        List<Row> rows = new ArrayList<>();
        for (ConnectionInfo connection : now) {
            ConnectionInfo was = earlier.get(connection.id());
            rows.add(new Row(
                    connection,
                    (connection.bytesSent() - (was == null ? 0 : was.bytesSent())) / seconds,
                    (connection.bytesReceived() - (was == null ? 0 : was.bytesReceived())) / seconds));
        }
        rows.sort(Comparator.comparingDouble((Row row) -> -row.sentPerSecond - row.receivedPerSecond)
                .thenComparing(row -> row.connection.peer()));
        return rows;
    }

    private String json(List<Row> rows, List<String> notices) throws IOException {
        List<Map<String, Object>> connections = new ArrayList<>();
        for (Row row : rows) {
            Map<String, Object> fields = new TreeMap<>(JSON.std.mapFrom(JSON.std.asString(row.connection)));
            fields.put("sentBytesPerSecond", Math.round(row.sentPerSecond));
            fields.put("receivedBytesPerSecond", Math.round(row.receivedPerSecond));
            connections.add(fields);
        }
        return JSON.std.asString(new TreeMap<>(Map.of("pid", pid, "connections", connections, "notices", notices)));
    }

    private String table(List<Row> rows, List<String> notices) {
        List<List<String>> cells = new ArrayList<>(List.of(HEADINGS));
        for (Row row : rows) {
            ConnectionInfo it = row.connection;
            cells.add(List.of(
                    it.local(),
                    it.peer(),
                    it.lane(),
                    it.device(),
                    megabytes(row.sentPerSecond),
                    megabytes(row.receivedPerSecond),
                    it.describeRefusals()));
        }
        StringBuilder format = new StringBuilder();
        for (int i = 0; i < HEADINGS.size() - 1; i++) {
            int column = i;
            int width = cells.stream()
                    .mapToInt(line -> line.get(column).length())
                    .max()
                    .orElseThrow();
            format.append(HEADINGS.get(column).endsWith("/s") ? "%" : "%-")
                    .append(width)
                    .append("s  ");
        }
        List<String> lines = new ArrayList<>(List.of("Process " + pid + ", connections: " + rows.size()));
        notices.forEach(notice -> lines.add("Note: " + notice));
        cells.forEach(
                line -> lines.add(String.format(format + "%s", line.toArray()).stripTrailing()));
        return lines.stream().map(Text::printable).collect(Collectors.joining("\n"));
    }

    private static String megabytes(double bytes) {
        return String.format(Locale.ROOT, "%.3f", bytes / 1e6);
    }
}
