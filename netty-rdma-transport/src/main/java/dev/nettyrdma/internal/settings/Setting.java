package dev.nettyrdma.internal.settings;

import java.util.Locale;

/**
 * One named setting.
 *
 * @param name the name after {@code netty.rdma.}
 * @param key the name as {@link Sources#keyOf} reduces it
 * @param property the system property that sets it
 * @param variable the environment variable that sets it
 */
public record Setting<T>(String name, String key, String property, String variable, Syntax<T> syntax, T defaultValue) {
    public static final String PROPERTY_PREFIX = "netty.rdma.";
    public static final String VARIABLE_PREFIX = "NETTY_RDMA_";

    /** Declares a setting whose default is written as a user would type it. */
    public static <T> Setting<T> of(String name, Syntax<T> syntax, String defaultText) {
        String words = name.replaceAll("([a-z])([A-Z])", "$1_$2").replace('.', '_');
        String variable = VARIABLE_PREFIX + words.toUpperCase(Locale.ROOT);
        return new Setting<>(
                name, Sources.keyOf(name), PROPERTY_PREFIX + name, variable, syntax, syntax.parse(defaultText));
    }

    /** Parses text that came from {@code source}, or refuses it with the name, the source and the valid forms. */
    public T parse(String text, String source) {
        try {
            return syntax.parse(Text.tidy(text));
        } catch (IllegalArgumentException | ArithmeticException e) {
            throw refusal(text, source);
        }
    }

    IllegalArgumentException refusal(String text, String source) {
        return new IllegalArgumentException(
                property + ": bad value " + Text.quote(text) + " from " + source + "; expected " + syntax.forms());
    }

    @Override
    public int hashCode() {
        return name.hashCode();
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Setting<?> setting && name.equals(setting.name);
    }
}
