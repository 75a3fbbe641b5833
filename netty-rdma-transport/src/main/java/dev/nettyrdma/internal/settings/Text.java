package dev.nettyrdma.internal.settings;

import java.text.Normalizer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Cleans up text that a user typed, and makes text from a user or a peer safe to put in a message. */
public final class Text {
    private static final int MAX_CHARS = 1024;
    private static final String QUOTES = "\"'\u2018\u2019\u201c\u201d\u201e";
    private static final Pattern INVISIBLE = Pattern.compile("\\p{Cf}");
    /** Spaces and full-width ASCII. Normalizing all of Unicode would also turn a superscript into a digit. */
    private static final Pattern ODD_FORMS = Pattern.compile("[\\p{Zs}\\uff01-\\uff5e]");

    private Text() {}

    /**
     * Removes what editors, web pages and env files leave around a value: byte order marks, odd spaces, quotes, and a
     * trailing comma or semicolon.
     */
    public static String tidy(String typed) {
        String text = withoutTail(plain(typed));
        int last = text.length() - 1;
        boolean quoted = last > 0 && isQuote(text.charAt(0)) && isQuote(text.charAt(last));
        // In "a","b" the outer quotes are not a pair.
        return quoted && text.substring(1, last).chars().noneMatch(Text::isQuote)
                ? withoutTail(text.substring(1, last))
                : text;
    }

    /** Drops invisible characters, and makes non-breaking spaces and full-width characters ordinary. */
    static String plain(String typed) {
        if (typed.chars().allMatch(c -> c < 0x80)) {
            return typed;
        }
        return ODD_FORMS
                .matcher(INVISIBLE.matcher(typed).replaceAll(""))
                .replaceAll(odd -> Matcher.quoteReplacement(Normalizer.normalize(odd.group(), Normalizer.Form.NFKC)));
    }

    private static String withoutTail(String text) {
        String stripped = text.strip();
        // A lone comma stays, so that it is refused as an empty list and not taken for an unset value.
        boolean tail = stripped.length() > 1 && (stripped.endsWith(",") || stripped.endsWith(";"));
        return tail ? stripped.substring(0, stripped.length() - 1).strip() : stripped;
    }

    private static boolean isQuote(int c) {
        return QUOTES.indexOf(c) >= 0;
    }

    public static String quote(String text) {
        return '"' + printable(text) + '"';
    }

    /** Escapes all but printable ASCII, so that the text cannot forge a log line or drive a terminal. */
    public static String printable(String text) {
        StringBuilder out = new StringBuilder();
        for (int i = 0; i < Math.min(text.length(), MAX_CHARS); i++) {
            char c = text.charAt(i);
            out.append(c >= ' ' && c <= '~' ? String.valueOf(c) : String.format("\\u%04x", (int) c));
        }
        return text.length() > MAX_CHARS ? out + "..." : out.toString();
    }
}
