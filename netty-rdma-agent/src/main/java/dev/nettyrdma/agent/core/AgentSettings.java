package dev.nettyrdma.agent.core;

import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.settings.Sources;
import dev.nettyrdma.internal.settings.Syntax;
import dev.nettyrdma.internal.settings.Text;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** What the agent converts. */
public record AgentSettings(
        boolean nio, ThreadNames includeGroups, ThreadNames excludeGroups, Ports includePorts, Ports excludePorts) {
    public static final Setting<Boolean> NIO = Setting.of("agent.nio", Syntax.flag(), "false");
    static final Setting<ThreadNames> INCLUDE_GROUPS = Setting.of("agent.includeGroups", ThreadNames.SYNTAX, "all");
    static final Setting<ThreadNames> EXCLUDE_GROUPS = Setting.of("agent.excludeGroups", ThreadNames.SYNTAX, "none");
    static final Setting<Ports> INCLUDE_PORTS = Setting.of("agent.includePorts", Ports.SYNTAX, "all");
    static final Setting<Ports> EXCLUDE_PORTS = Setting.of("agent.excludePorts", Ports.SYNTAX, "none");
    static final List<Setting<?>> ALL = List.of(NIO, INCLUDE_GROUPS, EXCLUDE_GROUPS, INCLUDE_PORTS, EXCLUDE_PORTS);

    /** A comma or semicolon, or the space before the next name. */
    private static final String SEPARATOR = "[,;]|(?<!=)\\s+(?=[\\w.-]+=)";

    /**
     * Makes the agent's arguments a source of all settings, and reads its own.
     *
     * @throws IllegalArgumentException if an argument or a value is bad
     */
    static AgentSettings read(String arguments) {
        Sources.addAgent(ALL, parseArguments(arguments));
        Settings settings = new Settings();
        return new AgentSettings(
                settings.get(NIO),
                settings.get(INCLUDE_GROUPS),
                settings.get(EXCLUDE_GROUPS),
                settings.get(INCLUDE_PORTS),
                settings.get(EXCLUDE_PORTS));
    }

    public boolean filtersGroups() {
        return !includeGroups.equals(INCLUDE_GROUPS.defaultValue())
                || !excludeGroups.equals(EXCLUDE_GROUPS.defaultValue());
    }

    public boolean allowsThread(String name) {
        return includeGroups.contains(name) && !excludeGroups.contains(name);
    }

    public boolean allowsPort(int port) {
        return includePorts.contains(port) && !excludePorts.contains(port);
    }

    /** Reads {@code nio,lanes=shm,tcp,spin=0}. An item without a name continues the list before it. */
    static Map<String, String> parseArguments(String text) {
        Map<String, String> arguments = new LinkedHashMap<>();
        String current = null;
        for (String item : Text.tidy(text).split(SEPARATOR, -1)) {
            String[] parts = item.strip().split("=", 2);
            String name = propertyOf(parts[0].strip());
            if (parts.length == 2 || name.equals(NIO.property())) {
                if (arguments.put(name, parts.length == 2 ? parts[1] : "true") != null) {
                    throw new IllegalArgumentException("the argument " + Text.quote(parts[0]) + " is given twice");
                }
                current = parts.length == 2 ? name : null;
            } else if (current != null) {
                arguments.merge(current, item, (list, next) -> list + "," + next);
            } else if (!item.isBlank()) {
                throw new IllegalArgumentException("bad argument " + Text.quote(item)
                        + "; expected name=value, with commas between, such as nio=true,excludePorts=6379");
            }
        }
        return arguments;
    }

    /** The prefixes {@code netty.rdma.} and {@code agent.} may be left out. */
    private static String propertyOf(String typed) {
        String name = typed.replaceFirst("^(-D|--)", "");
        String key = Sources.keyOf(name);
        for (Setting<?> own : ALL) {
            if (own.key().equals(key) || own.key().equals("agent" + key)) {
                return own.property();
            }
        }
        String prefixed = Setting.PROPERTY_PREFIX + name;
        return Sources.keyOf(prefixed).equals(key) ? prefixed : name;
    }
}
