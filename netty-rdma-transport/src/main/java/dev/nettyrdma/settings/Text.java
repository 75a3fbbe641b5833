package dev.nettyrdma.settings;

/** Makes text from a user or a peer safe to put in a message. */
public final class Text {
    private static final int MAX_CHARS = 1024;

    private Text() {}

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
