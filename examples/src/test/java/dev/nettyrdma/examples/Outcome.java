package dev.nettyrdma.examples;

import java.io.PrintWriter;
import java.io.StringWriter;

/** What a command, run in this JVM, printed and returned. */
public record Outcome(int exitCode, String out, String err) {
    public static Outcome of(String... args) {
        StringWriter out = new StringWriter();
        StringWriter err = new StringWriter();
        int exitCode = Main.commandLine()
                .setOut(new PrintWriter(out, true))
                .setErr(new PrintWriter(err, true))
                .execute(args);
        return new Outcome(exitCode, out.toString(), err.toString());
    }
}
