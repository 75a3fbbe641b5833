package dev.nettyrdma.settings;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** Finds settings in system properties and the environment. In a name, letter case and separators do not matter. */
public final class Sources {
    /** A value as it was typed, and where. */
    record Found(String text, String source) {}

    private static final Map<String, String> VARIABLES = byKey(System.getenv().keySet(), Setting.VARIABLE_PREFIX);
    /** Properties can change, and are too many to search at each look-up, so other spellings are found by a scan. */
    private static volatile Map<String, String> properties = Map.of();

    private Sources() {}

    /** Reduces a name, with or without its prefix, to what identifies it. */
    public static String keyOf(String name) {
        return name.toLowerCase(Locale.ROOT).replaceAll("[._\\s-]", "").replaceFirst("^nettyrdma", "");
    }

    /** Looks for properties again, and returns a warning for each name of ours that is not in {@code known}. */
    public static List<String> scan(List<Setting<?>> known) {
        properties = byKey(System.getProperties().stringPropertyNames(), Setting.PROPERTY_PREFIX);
        List<String> warnings = new ArrayList<>();
        properties.forEach((key, name) -> {
            Setting<?> nearest = nearest(known, key);
            if (!nearest.key().equals(key)) {
                warnings.add(unknown(name, nearest.property()));
            }
        });
        VARIABLES.forEach((key, name) -> {
            Setting<?> nearest = nearest(known, key);
            if (!nearest.key().equals(key)) {
                warnings.add(unknown(name, nearest.variable()));
            }
        });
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
        Found found = property(setting.property());
        if (found == null) {
            found = property(properties.get(setting.key()));
        }
        String variable = found == null ? VARIABLES.get(setting.key()) : null;
        return variable == null ? found : typed(System.getenv(variable), "environment variable ", variable);
    }

    private static @Nullable Found property(@Nullable String name) {
        return name == null ? null : typed(System.getProperty(name), "system property ", name);
    }

    private static @Nullable Found typed(@Nullable String text, String kind, String name) {
        return text == null || text.isBlank() ? null : new Found(text, kind + Text.printable(name));
    }

    private static String unknown(String name, String suggestion) {
        return "unknown setting " + Text.quote(name) + "; did you mean " + suggestion + "?";
    }

    private static Map<String, String> byKey(Collection<String> names, String prefix) {
        Map<String, String> found = new HashMap<>();
        for (String name : new TreeSet<>(names)) {
            if (name.regionMatches(true, 0, prefix, 0, prefix.length())) {
                found.put(keyOf(name), name);
            }
        }
        return found;
    }

    private static Setting<?> nearest(List<Setting<?>> known, String key) {
        return known.stream()
                .min(Comparator.comparingInt(setting -> editDistance(setting.key(), key)))
                .orElseThrow();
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
}
