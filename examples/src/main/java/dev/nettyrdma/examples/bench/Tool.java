package dev.nettyrdma.examples.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.nettyrdma.examples.cli.Programs;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A benchmark program that is not ours to change, from whose short output we take one number. */
record Tool(Path program, Map<String, String> environment) {
    /** A network with nothing but loopback, for a server that insists on listening on every interface. */
    static final List<String> OWN_NETWORK = List.of("--map-root-user", "--net");

    /** $0 is the program, $1 the server's arguments and $2 the client's. */
    private static final String SERVER_THEN_CLIENT = """
            PATH=$PATH:/usr/sbin:/sbin
            ip link set lo up || exit
            "$0" -p 18515 $1 >/dev/null &
            until ss -Hltn sport = :18515 | grep -q .; do kill -0 $! && sleep 0.02 || exit; done
            "$0" -p 18515 $2 && wait
            """;

    static Tool onPath(String name, String debianPackage, Map<String, String> environment) throws IOException {
        return Programs.onPath(name)
                .map(program -> new Tool(program, environment))
                .orElseThrow(() -> new IOException(name + " is not installed (Debian: " + debianPackage + ")"));
    }

    /** Returns the number that the pattern's first group finds in the output. */
    double run(String arguments, Duration expected, Pattern result) throws IOException, InterruptedException {
        List<String> command = new ArrayList<>(List.of(program.toString()));
        command.addAll(List.of(arguments.split(" ", -1)));
        return parse(outputOf(command, expected), result);
    }

    /** Runs a server and a client in the given namespaces of unshare's. The number is the client's. */
    double runPair(
            List<String> namespaces, String serverArguments, String clientArguments, Duration expected, Pattern result)
            throws IOException, InterruptedException {
        List<String> command = unshare(namespaces, SERVER_THEN_CLIENT);
        command.addAll(List.of(program.toString(), serverArguments, clientArguments));
        return parse(outputOf(command, expected), result);
    }

    /** Fails with the reason where this user may not make such namespaces. */
    void require(List<String> namespaces) throws IOException {
        String script = "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && ss -Hltn";
        Process probe = start(unshare(namespaces, script));
        String complaint = new String(probe.getInputStream().readAllBytes(), UTF_8);
        if (probe.onExit().join().exitValue() != 0) {
            throw new IOException(program.getFileName() + " needs a network namespace and iproute2: " + complaint);
        }
    }

    private static List<String> unshare(List<String> namespaces, String script) {
        // In a PID namespace of its own, the server ends when the script does.
        List<String> command = new ArrayList<>(List.of("unshare", "--pid", "--kill-child", "--mount-proc"));
        command.addAll(namespaces);
        command.addAll(List.of("sh", "-c", script));
        return command;
    }

    private double parse(String output, Pattern result) throws IOException {
        Matcher number = result.matcher(output);
        if (!number.find()) {
            throw new IOException(program.getFileName() + " gave no result: " + output);
        }
        return Double.parseDouble(number.group(1));
    }

    private String outputOf(List<String> command, Duration expected) throws IOException, InterruptedException {
        Process process = start(command);
        try {
            if (!process.waitFor(expected.multipliedBy(10).plusSeconds(30))) {
                throw new IOException(program.getFileName() + " did not finish");
            }
            return new String(process.getInputStream().readAllBytes(), UTF_8);
        } finally {
            process.destroyForcibly();
        }
    }

    private Process start(List<String> command) throws IOException {
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
        builder.environment().put("LC_ALL", "C");
        builder.environment().putAll(environment);
        return builder.start();
    }

    /** These programs run for a count, not a time. */
    static long countFor(Duration duration, double typicalPerSecond) {
        return Math.max(100, (long) (typicalPerSecond * duration.toNanos() / 1e9));
    }
}
