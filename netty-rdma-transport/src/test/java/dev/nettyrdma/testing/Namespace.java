package dev.nettyrdma.testing;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Network namespaces of a test's own. They need root or unprivileged user namespaces. */
public final class Namespace {
    /** Names the namespace that the test run began in, which nothing here may touch. */
    private static final String OUTER = "TEST_OUTER_NAMESPACE";

    private Namespace() {}

    /** Describes a JVM in a new network namespace, where it is root. */
    public static ProcessBuilder isolated(List<String> flags, Class<?> main, String... arguments) throws IOException {
        List<String> unshare = unshare(hasManyUsers() ? "" : "--user --map-root-user", "exec");
        ProcessBuilder builder = ChildJvm.of(unshare, flags, main, arguments);
        builder.environment().put(OUTER, of(ProcessHandle.current()));
        builder.environment().merge("PATH", "/usr/sbin:/sbin", (path, more) -> path + ":" + more);
        return builder;
    }

    /**
     * Returns a command that runs its arguments in a new network namespace, whose loopback is up.
     *
     * @param options more of {@code unshare}'s
     * @param exec the shell text before the arguments
     */
    public static List<String> unshare(String options, String exec) {
        List<String> command = new ArrayList<>(List.of(("unshare --net " + options).split(" ")));
        command.addAll(List.of("sh", "-ec", "ip link set lo up; " + exec + " \"$@\"", "sh"));
        return command;
    }

    /** Whether this process can start one as another user. */
    public static boolean hasManyUsers() throws IOException {
        return Files.getAttribute(Path.of("/proc/self"), "unix:uid").equals(0)
                && !Files.readString(Path.of("/proc/self/uid_map")).strip().endsWith(" 1");
    }

    /** Runs a shell command in the network namespace of a process, which a test must have made. */
    public static String run(ProcessHandle in, String script) throws Exception {
        assertThat(System.getenv(OUTER))
                .as("this runs only in a namespace that a test has made")
                .isNotNull()
                .isNotEqualTo(of(in));
        return ChildJvm.run(new ProcessBuilder("nsenter", "--net", "--target", "" + in.pid(), "sh", "-ec", script)
                .redirectErrorStream(true));
    }

    public static void ip(ProcessHandle in, String... commands) throws Exception {
        run(in, "ip " + String.join("\nip ", commands));
    }

    private static String of(ProcessHandle process) throws IOException {
        return Files.readSymbolicLink(Path.of("/proc/" + process.pid() + "/ns/net"))
                .toString();
    }
}
