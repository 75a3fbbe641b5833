package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.settings.Syntax;
import java.util.List;

/**
 * The value of the setting {@code rails}: which ports a trunk may use, and how many of them.
 *
 * @param names devices, each with a port after a colon if one was given; empty for any
 * @param count the most ports, or {@link Syntax#AUTO}
 */
record RailList(List<String> names, int count) {
    static final int MAX_PORTS = 32;
    static final String FORMS = "auto, a number of adapter ports from 1 to " + MAX_PORTS
            + ", or a list of devices such as mlx5_0,mlx5_1:1 (an exclusion with ^ is not supported)";

    static RailList of(Settings settings) {
        return parse(settings.get(NicSettings.RAILS));
    }

    static RailList parse(String text) {
        if (text.matches("(?i)|auto|all|true|on|yes")) {
            return new RailList(List.of(), Syntax.AUTO);
        }
        if (text.matches("(?i)false|off|no|none")) {
            return new RailList(List.of(), 1);
        }
        if (text.matches("[-+]?[\\d.].*")) {
            return new RailList(List.of(), Syntax.integer(1, MAX_PORTS).parse(text));
        }
        List<String> names = Syntax.items(text).stream()
                .map(NicSettings.DEVICE.syntax()::parse)
                .distinct()
                .toList();
        Syntax.require(!names.isEmpty() && names.stream().allMatch(name -> name.matches("[a-zA-Z].*")));
        return new RailList(names, MAX_PORTS);
    }

    boolean allows(String device) {
        return names.isEmpty() || names.stream().anyMatch(name -> name.split(":", -1)[0].equalsIgnoreCase(device));
    }

    boolean allows(String device, int port) {
        return names.isEmpty()
                || names.stream()
                        .anyMatch(name -> name.equalsIgnoreCase(device) || name.equalsIgnoreCase(device + ":" + port));
    }

    /** Returns how many ports the user expects a trunk to have; 1 if that was left open. */
    int expected() {
        return names.isEmpty() ? Math.max(1, count) : names.size();
    }

    @Override
    public String toString() {
        return !names.isEmpty() ? String.join(",", names) : count == Syntax.AUTO ? "auto" : Integer.toString(count);
    }
}
