package dev.nettyrdma.examples.cli;

import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;

/** Turns exceptions into the one line that a user sees. */
public final class Errors {
    private Errors() {}

    /** The message of an exception, followed by whatever its causes add. */
    public static String describe(Throwable error) {
        StringBuilder text = new StringBuilder();
        for (Throwable t = error; t != null; t = t.getCause()) {
            boolean wrapper = t instanceof ExecutionException || t instanceof CompletionException;
            String message = t.getMessage() == null ? t.getClass().getSimpleName() : t.getMessage();
            if (!wrapper && text.indexOf(message) < 0) {
                text.append(text.isEmpty() ? "" : ": ").append(message);
            }
        }
        return oneLine(text.toString());
    }

    /** Replaces line breaks and terminal control characters, which may come from a user or a peer. */
    public static String oneLine(String text) {
        return text.replaceAll("\\p{Cc}+", " ").strip();
    }

    /** True after Ctrl-C, when connections fail only because we are closing them. */
    public static boolean jvmIsExiting() {
        try {
            Runtime.getRuntime().removeShutdownHook(Thread.currentThread());
            return false;
        } catch (IllegalStateException exiting) {
            return true;
        }
    }
}
