package dev.nettyrdma.internal.settings;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Finds settings in the agent's arguments, system properties and the environment. In a name, letter case and separators do not matter, and the
 * prefix may also be written as a package name, such as {@code io.netty.rdma}.
 */
public final class Sources {
    /** A value as it was typed, and where. */
    record Found(String text, String source) {}

    private static final Pattern PREFIX = Pattern.compile("(io|dev)?netty(transport|channel)?rdma");
    private static final Pattern SEPARATORS = Pattern.compile("[._\\s-]");
    /**
     * Variables that Kubernetes sets for each service. For one named netty-rdma they look like ours: NETTY_RDMA_PORT.
     */
    private static final Pattern SERVICE_LINK = Pattern.compile(
            "\\w+_(SERVICE_(HOST|PORT\\w*)=.*|PORT_\\d+_(TCP|UDP|SCTP)\\w*=.*|PORT=(tcp|udp|sctp)://.*)");

    private static final Source VARIABLES = new Source(
            "environment variable ",
            Setting::variable,
            Sources::variable,
            System.getenv().keySet());
    /** A look-up reads the usual spelling directly. It knows of other spellings only from the last {@link #scan}. */
    private static volatile Source properties = scanProperties();

    private static volatile Agent agent = new Agent(List.of(), Map.of());

    private Sources() {}

    /** Adds the agent's own settings, and its arguments. Their names include the prefix, and they come first. */
    public static void addAgent(List<Setting<?>> settings, Map<String, String> arguments) {
        agent = new Agent(settings, arguments);
    }

    /** Reduces a name, with or without its prefix, to what identifies it. */
    public static String keyOf(String name) {
        String reduced = reduce(name);
        Matcher prefix = PREFIX.matcher(reduced);
        return prefix.lookingAt() ? reduced.substring(prefix.end()) : reduced;
    }

    /** Looks for properties again, and returns a warning for each name that seems meant for us but has no effect. */
    public static List<String> scan(List<Setting<?>> settings) {
        List<Setting<?>> known = new ArrayList<>(settings);
        known.addAll(agent.settings);
        Source scanned = scanProperties();
        properties = scanned;
        List<String> warnings = new ArrayList<>();
        agent.arguments.warn(known, warnings);
        scanned.warn(known, warnings);
        VARIABLES.warn(known, warnings);
        return warnings;
    }

    /** Returns the setting of that name, or refuses the name and suggests the nearest. */
    public static Setting<?> named(List<Setting<?>> known, String name) {
        Setting<?> nearest = nearest(known, keyOf(name));
        if (!nearest.key().equals(keyOf(name))) {
            throw new IllegalArgumentException(unknown(name, nearest.property()));
        }
        return nearest;
    }

    static @Nullable Found find(Setting<?> setting) {
        Found found = agent.arguments.find(setting);
        found = found != null ? found : properties.find(setting);
        return found != null ? found : VARIABLES.find(setting);
    }

    private static Source scanProperties() {
        return new Source(
                "system property ",
                Setting::property,
                System::getProperty,
                System.getProperties().stringPropertyNames());
    }

    private static @Nullable String variable(String name) {
        String text = System.getenv(name);
        return text == null || SERVICE_LINK.matcher(name + '=' + text).matches() ? null : text;
    }

    private static String reduce(String name) {
        return SEPARATORS.matcher(Text.plain(name).toLowerCase(Locale.ROOT)).replaceAll("");
    }

    private static String unknown(String name, String suggestion) {
        return "unknown setting " + Text.quote(name) + "; did you mean " + suggestion + "?";
    }

    private static Setting<?> nearest(List<Setting<?>> known, String key) {
        return known.stream()
                .min(Comparator.comparingInt(setting -> distance(setting.key(), key)))
                .orElseThrow();
    }

    /**
     * Ranks typos of up to two letters first, then names of which one contains the other (gid, gidIndex), then the
     * rest.
     */
    private static int distance(String a, String b) {
        int edits = editDistance(a, b);
        return edits <= 2 || a.contains(b) || b.contains(a) ? edits : edits + 100;
    }

    /** Whether this is the setting's name behind a prefix that is nearly ours, as in rdma.lanes or netty.rmda.lanes. */
    private static boolean hasWrongPrefix(String reducedName, Setting<?> setting) {
        if (!reducedName.endsWith(setting.key())) {
            return false;
        }
        String prefix =
                reducedName.substring(0, reducedName.length() - setting.key().length());
        return prefix.endsWith("rdma") || editDistance(prefix.replaceFirst("^io", ""), "nettyrdma") <= 2;
    }

    private static int editDistance(String a, String b) {
        int[] row = new int[b.length() + 1];
        for (int j = 0; j < row.length; j++) {
            row[j] = j;
        }
        for (int i = 0; i < a.length(); i++) {
            int diagonal = row[0]++;
            for (int j = 0; j < b.length(); j++) {
                int replaced = diagonal + (a.charAt(i) == b.charAt(j) ? 0 : 1);
                diagonal = row[j + 1];
                row[j + 1] = Math.min(replaced, Math.min(row[j], row[j + 1]) + 1);
            }
        }
        return row[b.length()];
    }

    private record Agent(List<Setting<?>> settings, Source arguments) {
        Agent(List<Setting<?>> settings, Map<String, String> arguments) {
            this(settings, new Source("agent argument ", Setting::property, arguments::get, arguments.keySet()));
        }
    }

    /** The agent's arguments, the system properties, or the environment. */
    private static final class Source {
        private final String kind;
        private final Function<Setting<?>, String> usualName;
        private final Function<String, @Nullable String> values;
        private final Map<String, List<String>> namesByKey = new TreeMap<>();
        private final List<String> otherNames = new ArrayList<>();

        Source(
                String kind,
                Function<Setting<?>, String> usualName,
                Function<String, @Nullable String> values,
                Collection<String> names) {
            this.kind = kind;
            this.usualName = usualName;
            this.values = values;
            for (String name : new TreeSet<>(names)) {
                if (PREFIX.matcher(reduce(name)).lookingAt()) {
                    namesByKey
                            .computeIfAbsent(keyOf(name), _ -> new ArrayList<>())
                            .add(name);
                } else {
                    otherNames.add(name);
                }
            }
        }

        /** The usual spelling wins over any other. */
        @Nullable
        Found find(Setting<?> setting) {
            Found found = read(usualName.apply(setting));
            for (String name : namesByKey.getOrDefault(setting.key(), List.of())) {
                found = found != null ? found : read(name);
            }
            return found;
        }

        void warn(List<Setting<?>> known, List<String> warnings) {
            namesByKey.forEach((key, names) -> {
                Setting<?> nearest = nearest(known, key);
                Found used = nearest.key().equals(key) ? find(nearest) : null;
                for (String name : names) {
                    Found found = read(name);
                    if (found != null && used == null) {
                        warnings.add(unknown(name, usualName.apply(nearest)));
                    } else if (found != null && used != null && !found.text().equals(used.text())) {
                        warnings.add(found.source() + ", because " + used.source() + " is the same setting");
                    }
                }
            });
            for (String name : otherNames) {
                String reduced = reduce(name);
                for (Setting<?> setting : known) {
                    // The name may belong to another program, so it is not obeyed, and setting ours ends the warning.
                    if (hasWrongPrefix(reduced, setting) && read(name) != null && Sources.find(setting) == null) {
                        warnings.add(unknown(name, usualName.apply(setting)));
                    }
                }
            }
        }

        private @Nullable Found read(String name) {
            String text = values.apply(name);
            return text == null || Text.tidy(text).isEmpty() ? null : new Found(text, kind + Text.printable(name));
        }
    }
}
