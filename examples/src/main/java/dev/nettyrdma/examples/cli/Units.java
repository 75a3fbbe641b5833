package dev.nettyrdma.examples.cli;

import java.math.BigDecimal;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/** Sizes, times and counts as people type and read them. */
public final class Units {
    private static final int KIB = 1 << 10;
    private static final int MIB = 1 << 20;
    private static final int GIB = 1 << 30;
    private static final Pattern QUANTITY = Pattern.compile("(\\d{1,12}(?:\\.\\d{1,9})?)\\s*([a-z]*)");
    private static final Map<String, Long> NANOS = Map.of(
            "us", 1_000L,
            "ms", 1_000_000L,
            "", 1_000_000_000L,
            "s", 1_000_000_000L,
            "m", 60_000_000_000L,
            "min", 60_000_000_000L,
            "h", 3_600_000_000_000L);

    private Units() {}

    /** A size from 1 byte to 1 GiB. All prefixes are binary: 64k, 64KB and 64KiB are the same. */
    public static final class Size implements ITypeConverter<Integer> {
        @Override
        public Integer convert(String text) {
            Matcher quantity = QUANTITY.matcher(text.strip().toLowerCase(Locale.ROOT));
            if (quantity.matches()) {
                int unit = switch (quantity.group(2)) {
                    case "", "b" -> 1;
                    case "k", "kb", "kib" -> KIB;
                    case "m", "mb", "mib" -> MIB;
                    case "g", "gb", "gib" -> GIB;
                    default -> 0;
                };
                double bytes = Double.parseDouble(quantity.group(1)) * unit;
                if (bytes >= 1 && bytes <= GIB && bytes == Math.rint(bytes)) {
                    return (int) bytes;
                }
            }
            throw new TypeConversionException(
                    "'" + text + "' is not a size from 1 byte to 1 GiB, such as 512, 64k or 1MiB");
        }
    }

    /** A whole number, at least 1. */
    public static final class Count implements ITypeConverter<Integer> {
        @Override
        public Integer convert(String text) {
            if (!text.strip().matches("0*[1-9]\\d{0,8}")) {
                throw new TypeConversionException("'" + text + "' is not a whole number from 1 to 999999999");
            }
            return Integer.valueOf(text.strip());
        }
    }

    /** A time of up to a year. A bare number means seconds. */
    public static Duration parseDuration(String text) {
        Matcher quantity = QUANTITY.matcher(text.strip().toLowerCase(Locale.ROOT));
        Long unit = quantity.matches() ? NANOS.get(quantity.group(2)) : null;
        if (unit != null) {
            BigDecimal nanos = new BigDecimal(quantity.group(1)).multiply(BigDecimal.valueOf(unit));
            if (nanos.doubleValue() <= (double) Duration.ofDays(365).toNanos()) {
                return Duration.ofNanos(nanos.longValue());
            }
        }
        throw new TypeConversionException("'" + text + "' is not a time of up to a year, such as 500ms, 10s or 2min");
    }

    public static String formatSize(long bytes) {
        if (bytes >= MIB && bytes % MIB == 0) {
            return bytes / MIB + " MiB";
        }
        return bytes >= KIB && bytes % KIB == 0 ? bytes / KIB + " KiB" : bytes + " B";
    }

    /** Three significant digits, or all of the whole part; never an exponent. */
    public static String formatNumber(double value) {
        double magnitude = Math.abs(value);
        int decimals = magnitude == 0 ? 0 : Math.clamp(2 - (long) Math.floor(Math.log10(magnitude)), 0, 4);
        return String.format(Locale.ROOT, "%." + decimals + "f", value);
    }
}
