package dev.nettyrdma.internal.settings;

import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * The values in force for one channel or loop: those set in code here, then those of the fallback, then system
 * properties, then the environment, then defaults. Thread-safe. Look-ups are not for hot paths.
 */
public final class Settings {
    private final Map<Setting<?>, Object> values = new ConcurrentHashMap<>();
    private volatile @Nullable Settings fallback;

    /** Sets a value in code. Printing and parsing it applies the same range check as typed values get. */
    public <T> Settings set(Setting<T> setting, T value) {
        Objects.requireNonNull(value, setting.property());
        try {
            values.put(setting, setting.parse(setting.syntax().print(value), "code"));
        } catch (ArithmeticException | ClassCastException e) {
            // A duration too long to print, or a value of the wrong type from a framework's map of options.
            throw setting.refusal(
                    value.toString(), "code, as a " + value.getClass().getName());
        }
        return this;
    }

    /** Sets a value in code from text. Empty text unsets it, as an empty variable does. */
    public Settings parse(Setting<?> setting, String text) {
        if (Text.tidy(text).isEmpty()) {
            values.remove(setting);
        } else {
            values.put(setting, setting.parse(text, "code"));
        }
        return this;
    }

    /** Copies the values set in code on {@code other}, but not its fallback. */
    public Settings copyFrom(Settings other) {
        values.putAll(other.values);
        return this;
    }

    public Settings fallBackOn(Settings other) {
        fallback = other;
        return this;
    }

    public <T> T get(Setting<T> setting) {
        T value = fromCode(setting);
        if (value != null) {
            return value;
        }
        Sources.Found found = Sources.find(setting);
        return found != null ? setting.parse(found.text(), found.source()) : setting.defaultValue();
    }

    public long nanos(Setting<Duration> setting) {
        return get(setting).toNanos();
    }

    /** Returns the value in force as a user would type it. */
    public <T> String print(Setting<T> setting) {
        return setting.syntax().print(get(setting));
    }

    /** Whether the user has chosen the value, even if it equals the default. */
    public boolean isSet(Setting<?> setting) {
        return fromCode(setting) != null || Sources.find(setting) != null;
    }

    /** Whether the value was set in code on this very object, not on its fallback. */
    public boolean hasOwn(Setting<?> setting) {
        return values.containsKey(setting);
    }

    /** Names where the value in force comes from. */
    public String source(Setting<?> setting) {
        if (fromCode(setting) != null) {
            return "code";
        }
        Sources.Found found = Sources.find(setting);
        return found != null ? found.source() : "default";
    }

    @SuppressWarnings("unchecked") // parse() stores only what the setting's own syntax returned
    private <T> @Nullable T fromCode(Setting<T> setting) {
        T value = (T) values.get(setting);
        Settings next = fallback;
        return value != null || next == null ? value : next.fromCode(setting);
    }
}
