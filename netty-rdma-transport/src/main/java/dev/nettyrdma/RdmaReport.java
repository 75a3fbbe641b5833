package dev.nettyrdma;

import dev.nettyrdma.internal.settings.Text;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/**
 * What {@link Rdma#report()} found: libraries, devices, ports, GIDs, memory limits, each lane's state, and the settings
 * in force with their sources. Immutable.
 */
public final class RdmaReport {
    private final Map<String, Object> facts;

    RdmaReport(Map<String, Object> facts) {
        this.facts = facts;
    }

    static RdmaReport of(Throwable unavailabilityCause) {
        String summary = "The transport cannot work here: " + unavailabilityCause.getMessage();
        return new RdmaReport(Map.of("available", false, "summary", summary));
    }

    /**
     * Returns the facts as a tree of unmodifiable maps, lists, strings, numbers and booleans, which any JSON library
     * can write. A fact that does not apply is left out. Later releases may add keys; the wording of texts may change.
     */
    public Map<String, Object> asMap() {
        return facts;
    }

    /** Returns the facts as lines for people to read. */
    @Override
    public String toString() {
        List<String> lines = new ArrayList<>();
        lines.add(text(facts, "summary"));
        section(lines, "Lanes");
        rows(facts, "lanes").forEach(lane -> lines.add(row(7, text(lane, "lane"), describeLane(lane))));
        section(lines, "Libraries");
        for (Map<?, ?> library : rows(facts, "libraries")) {
            lines.add(row(
                    17, text(library, "name"), library.containsKey("problem") ? text(library, "problem") : "loads"));
        }
        section(lines, "Devices");
        rows(facts, "devices").forEach(device -> describeDevice(device, lines));
        if (facts.containsKey("deviceProblem")) {
            lines.add("  " + text(facts, "deviceProblem"));
        }
        section(lines, "Pinned memory");
        if (facts.get("memory") instanceof Map<?, ?> memory) {
            String exempt = isSet(memory, "capIpcLock") ? ", which CAP_IPC_LOCK lifts" : "";
            lines.add(row(9, "memlock", size(memory, "memlockBytes", "unlimited") + exempt));
            lines.add(row(9, "budget", size(memory, "budgetBytes", "unknown")));
            lines.add(row(9, "in use", size(memory, "pinnedBytes", "")));
        }
        section(lines, "Settings (netty.rdma.*)");
        for (Map<?, ?> setting : rows(facts, "settings")) {
            String value = setting.containsKey("problem") ? "(refused)" : text(setting, "value");
            lines.add(row(23, text(setting, "name"), pad(16, value) + text(setting, "source")));
        }
        section(lines, "Warnings");
        if (facts.get("warnings") instanceof List<?> warnings) {
            warnings.forEach(warning -> lines.add("  " + Text.printable(String.valueOf(warning))));
        }
        dropEmptySection(lines);
        return String.join("\n", lines);
    }

    private static String describeLane(Map<?, ?> lane) {
        if (!isSet(lane, "available")) {
            return "no: " + text(lane, "reason");
        }
        String state = isSet(lane, "allowed") ? "yes" : "would work, but " + text(lane, "reason");
        return state + (lane.containsKey("detail") ? ": " + text(lane, "detail") : "");
    }

    private static void describeDevice(Map<?, ?> device, List<String> lines) {
        if (device.containsKey("problem")) {
            lines.add("  " + text(device, "name") + ": " + text(device, "problem"));
            return;
        }
        lines.add(
                "  " + text(device, "name") + ": vendor " + text(device, "vendorId") + ", GUID " + text(device, "guid")
                        + (device.containsKey("firmware") ? ", firmware " + text(device, "firmware") : ""));
        if (device.containsKey("doorbell")) {
            lines.add("    doorbell: " + text(device, "doorbell")
                    + (device.containsKey("doorbellDetail") ? " (" + text(device, "doorbellDetail") + ")" : ""));
        }
        for (Map<?, ?> port : rows(device, "ports")) {
            lines.add("    port " + text(port, "port") + ": " + text(port, "state") + ", " + text(port, "linkLayer")
                    + ", " + text(port, "megabitsPerSecond") + " Mb/s, MTU " + text(port, "mtuBytes"));
            for (Map<?, ?> gid : rows(port, "gids")) {
                lines.add("      GID " + pad(3, text(gid, "index")) + pad(11, text(gid, "type")) + text(gid, "gid")
                        + (gid.containsKey("chosenFor") ? "  <- chosen for " + text(gid, "chosenFor") : ""));
            }
        }
    }

    private static void section(List<String> lines, String title) {
        dropEmptySection(lines);
        lines.add("");
        lines.add(title);
    }

    private static void dropEmptySection(List<String> lines) {
        if (lines.size() > 2 && lines.get(lines.size() - 2).isEmpty()) {
            lines.subList(lines.size() - 2, lines.size()).clear();
        }
    }

    private static List<Map<?, ?>> rows(Map<?, ?> parent, String key) {
        return parent.get(key) instanceof List<?> list
                ? list.stream().<Map<?, ?>>map(row -> (Map<?, ?>) row).toList()
                : List.of();
    }

    private static String size(Map<?, ?> parent, String key, String absent) {
        if (!(parent.get(key) instanceof Long bytes)) {
            return absent;
        }
        return bytes < 1 << 20 ? bytes / 1024 + " KiB" : String.format(Locale.ROOT, "%.1f MiB", bytes / 1048576.0);
    }

    private static boolean isSet(Map<?, ?> parent, String key) {
        return Boolean.TRUE.equals(parent.get(key));
    }

    private static String text(Map<?, ?> parent, String key) {
        return Text.printable(String.valueOf(parent.get(key)));
    }

    private static String row(int width, String label, String text) {
        return "  " + pad(width, label) + text;
    }

    private static String pad(int width, String text) {
        return text + " ".repeat(Math.max(1, width - text.length()));
    }
}
