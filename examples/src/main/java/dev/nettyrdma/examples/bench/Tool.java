package dev.nettyrdma.examples.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** A benchmark program that is not ours to change, from whose short output we take one number. */
record Tool(Path program, Map<String, String> environment) {
    private static final int CONNECT_ATTEMPTS = 50;
    private static final Pattern NOT_LISTENING_YET = Pattern.compile("refused|Couldn't connect");

    static Tool onPath(String name, String debianPackage, Map<String, String> environment) throws IOException {
        return Stream.of(System.getenv().getOrDefault("PATH", "").split(File.pathSeparator))
                .map(directory -> Path.of(directory, name))
                .filter(Files::isExecutable)
                .findFirst()
                .map(program -> new Tool(program, environment))
                .orElseThrow(() -> new IOException(name + " is not installed (Debian: " + debianPackage + ")"));
    }

    /** Returns the number that the pattern's first group finds in the output. */
    double run(String arguments, Duration expected, Pattern result) throws IOException, InterruptedException {
        return parse(outputOf(arguments, expected), result);
    }

    /** Runs a server and a client, each with {@code -p} and a free port. The number is the client's. */
    double runPair(String serverArguments, String clientArguments, Duration expected, Pattern result)
            throws IOException, InterruptedException {
        String port;
        try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            port = "-p " + free.getLocalPort() + " ";
        }
        Process server = start(port + serverArguments);
        try {
            for (int attempt = 1; ; attempt++) {
                Thread.sleep(20L * attempt);
                String output = outputOf(port + clientArguments, expected);
                if (!NOT_LISTENING_YET.matcher(output).find() || !server.isAlive() || attempt == CONNECT_ATTEMPTS) {
                    return parse(output, result);
                }
            }
        } finally {
            server.waitFor(1, TimeUnit.SECONDS);
            server.destroyForcibly();
        }
    }

    private double parse(String output, Pattern result) throws IOException {
        Matcher number = result.matcher(output);
        if (!number.find()) {
            throw new IOException(program.getFileName() + " gave no result: " + output);
        }
        return Double.parseDouble(number.group(1));
    }

    private String outputOf(String arguments, Duration expected) throws IOException, InterruptedException {
        Process process = start(arguments);
        try {
            if (!process.waitFor(expected.multipliedBy(10).plusSeconds(30))) {
                throw new IOException(program.getFileName() + " did not finish");
            }
            return new String(process.getInputStream().readAllBytes(), UTF_8);
        } finally {
            process.destroyForcibly();
        }
    }

    private Process start(String arguments) throws IOException {
        List<String> command = new ArrayList<>(List.of(program.toString()));
        command.addAll(List.of(arguments.strip().split(" ", -1)));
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
