package dev.nettyrdma.testing;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Starts JVMs that load every class from a jar, as a deployed program does: that takes no descriptor, and can be cached. */
public final class ChildJvm {
    private static final List<String> CLASS_PATH = pack();

    private ChildJvm() {}

    /** {@code wrapper} is a command that runs its arguments, such as {@code prlimit}. */
    public static ProcessBuilder of(List<String> wrapper, List<String> flags, Class<?> main, String... arguments) {
        List<String> command = new ArrayList<>(wrapper);
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(List.of(
                "-ea",
                "--enable-native-access=ALL-UNNAMED",
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                "-XX:-UsePerfData"));
        command.addAll(List.of("-cp", String.join(File.pathSeparator, CLASS_PATH)));
        command.add("-Dtest.patience=" + Await.LIMIT_SECONDS);
        command.addAll(flags);
        command.add(main.getName());
        command.addAll(List.of(arguments));
        return new ProcessBuilder(command).redirectErrorStream(true);
    }

    /** Returns the flag that replaces the class path with only this project and Netty's transport. */
    public static List<String> withNettyOnly() {
        return List.of(
                "-cp",
                CLASS_PATH.stream()
                        .filter(jar -> Path.of(jar)
                                .getFileName()
                                .toString()
                                .matches("netty-(rdma|common|buffer|resolver-\\d|transport).*"))
                        .collect(Collectors.joining(File.pathSeparator)));
    }

    /** Runs a child to its end, fails with its output unless it succeeded, and returns that output. */
    public static String run(ProcessBuilder child) throws Exception {
        Path log = Files.createTempFile("child", ".log");
        Process process = child.redirectOutput(log.toFile()).start();
        try {
            boolean ended = process.waitFor(4L * Await.LIMIT_SECONDS, TimeUnit.SECONDS);
            String output = Files.readString(log);
            assertThat(ended && process.exitValue() == 0)
                    .withFailMessage("%s failed:%n%s", child.command().getFirst(), output)
                    .isTrue();
            return output;
        } finally {
            // Once it has ended, its id may be another process's.
            if (process.isAlive()) {
                process.descendants().forEach(ProcessHandle::destroyForcibly);
            }
            process.destroyForcibly();
            Files.delete(log);
        }
    }

    /** In a child: makes a failure of the main thread end the process, although loops still run. */
    public static void exitOnFailure() {
        Thread.currentThread().setUncaughtExceptionHandler((_, failure) -> {
            System.getLogger(ChildJvm.class.getName()).log(System.Logger.Level.ERROR, "The child failed", failure);
            System.exit(1);
        });
    }

    private static List<String> pack() {
        List<String> jars = new ArrayList<>();
        try {
            for (String entry : System.getProperty("java.class.path").split(File.pathSeparator, -1)) {
                if (!entry.isBlank()) {
                    jars.add(Files.isDirectory(Path.of(entry)) ? jarOf(Path.of(entry)) : entry);
                }
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return jars;
    }

    private static String jarOf(Path directory) throws IOException {
        Path jar = Files.createTempFile("netty-rdma", ".jar");
        jar.toFile().deleteOnExit();
        try (JarOutputStream out = new JarOutputStream(Files.newOutputStream(jar));
                Stream<Path> files = Files.walk(directory)) {
            for (Path file : files.filter(Files::isRegularFile).toList()) {
                out.putNextEntry(new JarEntry(directory.relativize(file).toString()));
                Files.copy(file, out);
            }
        }
        return jar.toString();
    }
}
