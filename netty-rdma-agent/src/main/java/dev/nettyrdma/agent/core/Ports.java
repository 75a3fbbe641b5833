package dev.nettyrdma.agent.core;

import dev.nettyrdma.internal.settings.Syntax;
import java.util.List;
import java.util.Locale;

/** A set of TCP ports. */
record Ports(String text, List<Range> ranges) {
    private static final int MAX_PORT = 65535;

    static final Syntax<Ports> SYNTAX = new Syntax<>(
            "all, none, or a list of ports and ranges without hosts, such as 6379,9000-9010",
            Ports::parse,
            Ports::text);

    record Range(int first, int last) {}

    boolean contains(int port) {
        return ranges.stream().anyMatch(range -> range.first <= port && port <= range.last);
    }

    private static Ports parse(String text) {
        List<String> items = Syntax.items(text.toLowerCase(Locale.ROOT).replaceAll("\\s*(-|\u2013|\\.\\.)\\s*", "-"));
        Syntax.require(!items.isEmpty());
        return new Ports(text, items.stream().map(Ports::parseRange).toList());
    }

    private static Range parseRange(String item) {
        if (item.equals("all") || item.equals("*") || item.equals("none")) {
            return new Range(0, item.equals("none") ? -1 : MAX_PORT);
        }
        String[] ends = item.replaceFirst("^\\*?:", "").split("-", 2);
        int first = Integer.parseInt(ends[0]);
        int last = Integer.parseInt(ends[ends.length - 1]);
        Syntax.require(first >= 0 && first <= last && last <= MAX_PORT);
        return new Range(first, last);
    }
}
