package dev.nettyrdma.examples.net;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;

/**
 * The guest's two cables: 0 from rxe0 to rxe1, and 1 from rxe2 to rxe3. TCP crosses neither. The command behind this
 * refuses to run outside the guest.
 */
public final class Cables {
    public static final List<String> CLIENT_DEVICES = List.of("rxe0", "rxe2");
    public static final List<String> SERVER_DEVICES = List.of("rxe1", "rxe3");

    private Cables() {}

    /** Adds the second cable, unless it is there. */
    public static void add() throws IOException, InterruptedException {
        run("add");
    }

    /** Lets a cable carry so much in each direction. */
    public static void limit(int cable, int megabitsPerSecond) throws IOException, InterruptedException {
        run("set", Integer.toString(cable), "rate", megabitsPerSecond + "mbit");
    }

    /** From now on a cable drops every packet, and no device notices. */
    public static void cut(int cable) throws IOException, InterruptedException {
        run("set", Integer.toString(cable), "loss", "100%");
    }

    /** Ends a cut or a limit. */
    public static void mend(int cable) throws IOException, InterruptedException {
        run("set", Integer.toString(cable));
    }

    private static void run(String... arguments) throws IOException, InterruptedException {
        List<String> command =
                Stream.concat(Stream.of("cable"), Stream.of(arguments)).toList();
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        if (process.waitFor() != 0) {
            throw new IOException(String.join(" ", command) + " failed: " + output.strip());
        }
    }
}
