package dev.nettyrdma.internal.settings;

import java.math.BigDecimal;
import java.time.Duration;
import java.time.format.DateTimeParseException;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * How a kind of value is typed and printed.
 *
 * @param forms the valid forms, worded to follow "expected"
 * @param parser throws {@link IllegalArgumentException} or {@link ArithmeticException} on bad text
 */
public record Syntax<T>(String forms, Function<String, T> parser, Function<T, String> printer) {
    /** The value of {@code auto} in a numeric setting; pass it to {@link #orAuto}. */
    public static final int AUTO = -1;

    private static final Pattern QUANTITY =
            Pattern.compile("\\+?(\\d[\\d_]*(?:\\.\\d+)?|\\.\\d+)\\s*([a-z\u00b5\u03bc]*)");
    private static final Pattern SEPARATOR = Pattern.compile("[,;\\s]+");
    private static final Pattern IPV6_IN_BRACKETS = Pattern.compile("\\[\\p{XDigit}*:[\\p{XDigit}:.]*]");
    private static final List<String> SIZE_UNITS = List.of("", "KiB", "MiB", "GiB", "TiB");
    private static final List<Map.Entry<String, Long>> TIME_UNITS_NS = List.of(
            Map.entry("h", 3_600_000_000_000L),
            Map.entry("min", 60_000_000_000L),
            Map.entry("s", 1_000_000_000L),
            Map.entry("ms", 1_000_000L),
            Map.entry("us", 1_000L),
            Map.entry("ns", 1L));

    public T parse(String text) {
        return parser.apply(text);
    }

    public String print(T value) {
        return printer.apply(value);
    }

    public static Syntax<Boolean> flag() {
        return new Syntax<>("true or false (or yes/no, on/off, 1/0)", Syntax::parseFlag, String::valueOf);
    }

    public static Syntax<Integer> integer(int min, int max) {
        return new Syntax<>(
                "a whole number from " + min + " to " + max + ", decimal or 0x hex",
                text -> (int) within(parseWhole(lower(text)), min, max),
                String::valueOf);
    }

    public static Syntax<Integer> size(int minBytes, int maxBytes) {
        Syntax<Long> wide = longSize(minBytes, maxBytes);
        return new Syntax<>(wide.forms, text -> wide.parse(text).intValue(), bytes -> printSize(bytes));
    }

    public static Syntax<Long> longSize(long minBytes, long maxBytes) {
        return new Syntax<>(
                "a size from " + printSize(minBytes) + " to " + printSize(maxBytes) + ", such as 4096, 64k or 1MiB",
                text -> within(parseSize(lower(text)), minBytes, maxBytes),
                Syntax::printSize);
    }

    public static Syntax<Duration> duration(String min, String max) {
        long minNs = parseNanos(min);
        long maxNs = parseNanos(max);
        return new Syntax<>(
                "a time from " + min + " to " + max + " with its unit (ns, us, ms, s, min, h), such as 50us or 2s",
                text -> Duration.ofNanos(within(parseNanos(lower(text)), minNs, maxNs)),
                Syntax::printDuration);
    }

    /** Returns a syntax that also accepts the word "auto", and reads it as the given value. */
    public Syntax<T> orAuto(T auto) {
        return or("auto", auto);
    }

    /** Returns a syntax that also accepts a word, and reads it as the given value. */
    public Syntax<T> or(String word, T meaning) {
        return new Syntax<>(
                word + ", or " + forms,
                text -> text.equalsIgnoreCase(word) ? meaning : parse(text),
                value -> meaning != null && meaning.equals(value) ? word : print(value));
    }

    /**
     * Splits at commas, semicolons and white space; empty items, as after a trailing comma, are dropped. The list may
     * be in brackets and its items in quotes, as in YAML or JSON.
     */
    public static List<String> items(String text) {
        boolean bracketed = text.startsWith("[")
                && text.endsWith("]")
                && !IPV6_IN_BRACKETS.matcher(text).lookingAt();
        return SEPARATOR
                .splitAsStream(bracketed ? text.substring(1, text.length() - 1) : text)
                .map(Text::tidy)
                .filter(item -> !item.isEmpty())
                .toList();
    }

    public static void require(boolean valid) {
        if (!valid) {
            throw new IllegalArgumentException();
        }
    }

    public static String printSize(long bytes) {
        int unit = bytes == 0 ? 0 : Math.min(Long.numberOfTrailingZeros(bytes) / 10, SIZE_UNITS.size() - 1);
        return (bytes >> (10 * unit)) + SIZE_UNITS.get(unit);
    }

    public static String printDuration(Duration duration) {
        long ns = duration.toNanos();
        for (Map.Entry<String, Long> unit : TIME_UNITS_NS) {
            if (ns != 0 && ns % unit.getValue() == 0) {
                return ns / unit.getValue() + unit.getKey();
            }
        }
        return "0";
    }

    private static boolean parseFlag(String text) {
        return switch (lower(text)) {
            case "true", "yes", "on", "1" -> true;
            case "false", "no", "off", "0" -> false;
            default -> throw new IllegalArgumentException();
        };
    }

    private static long parseWhole(String text) {
        String digits = text.replace("_", "");
        return digits.startsWith("0x") ? Long.parseUnsignedLong(digits.substring(2), 16) : Long.parseLong(digits);
    }

    private static long parseSize(String text) {
        if (text.startsWith("0x")) {
            return parseWhole(text);
        }
        Matcher quantity = quantity(text);
        String unit = quantity.group(2);
        require(unit.matches("b?|bytes?|[kmgt](i|ib|b)?"));
        int power = unit.isEmpty() ? 0 : "bkmgt".indexOf(unit.charAt(0));
        // A fraction needs a unit: a bare 64.000 means 64 to some people and 64,000 to others.
        require(power > 0 || !quantity.group(1).contains("."));
        return scale(quantity, 1L << (10 * power));
    }

    private static long parseNanos(String text) {
        if (text.startsWith("p")) {
            return parseIso(text);
        }
        Matcher quantity = quantity(text);
        String unit = switch (quantity.group(2)) {
            case "nsec", "nanos", "nanosecond", "nanoseconds" -> "ns";
            case "\u00b5s", "\u03bcs", "usec", "micros", "microsecond", "microseconds" -> "us";
            case "msec", "millis", "millisecond", "milliseconds" -> "ms";
            case "sec", "secs", "second", "seconds" -> "s";
            case "m", "mins", "minute", "minutes" -> "min";
            case "hr", "hour", "hours" -> "h";
            default -> quantity.group(2);
        };
        for (Map.Entry<String, Long> known : TIME_UNITS_NS) {
            if (known.getKey().equals(unit)) {
                return scale(quantity, known.getValue());
            }
        }
        // A bare number could mean any unit, so only zero may go without one.
        require(unit.isEmpty() && scale(quantity, 1) == 0);
        return 0;
    }

    /** Reads what {@link Duration#toString} prints. */
    private static long parseIso(String text) {
        try {
            return Duration.parse(text).toNanos();
        } catch (DateTimeParseException e) {
            throw new IllegalArgumentException(e);
        }
    }

    private static Matcher quantity(String text) {
        Matcher matcher = QUANTITY.matcher(text);
        require(matcher.matches());
        return matcher;
    }

    private static long scale(Matcher quantity, long unit) {
        return new BigDecimal(quantity.group(1).replace("_", ""))
                .multiply(BigDecimal.valueOf(unit))
                .longValueExact();
    }

    private static long within(long value, long min, long max) {
        require(value >= min && value <= max);
        return value;
    }

    private static String lower(String text) {
        return text.toLowerCase(Locale.ROOT);
    }
}
