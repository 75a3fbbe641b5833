package dev.nettyrdma.agent;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** A network namespace and a working directory for an application's processes. Nothing leaves its loopback. */
final class Sandbox implements AutoCloseable {
    final Path directory = Files.createTempDirectory(Path.of("target").toAbsolutePath(), "sandbox");
    final Map<String, String> environment = new HashMap<>();
    private final List<String> jvmFlags = new ArrayList<>(List.of("--enable-native-access=ALL-UNNAMED"));
    private final List<Program> programs = new ArrayList<>();
    private final Program holder;

    /** {@code agentArguments} is null to run without the agent. */
    Sandbox(String agentArguments) throws Exception {
        holder = Program.of(
                        "unshare",
                        "--user",
                        "--map-root-user",
                        "--net",
                        "sh",
                        "-ec",
                        "PATH=$PATH:/usr/sbin:/sbin ip link set lo up; echo ready; exec cat")
                .await("ready");
        if (agentArguments != null) {
            jvmFlags.add("-javaagent:" + Program.AGENT_JAR + "=" + agentArguments);
        }
    }

    List<String> jvmFlags() {
        return jvmFlags;
    }

    Program start(List<String> command) throws IOException {
        ProcessBuilder builder = new ProcessBuilder(
                "nsenter", "--user", "--net", "--preserve-credentials", "--target", "" + holder.process.pid());
        builder.command().addAll(command);
        builder.environment().putAll(environment);
        programs.add(new Program(builder.directory(directory.toFile())));
        return programs.getLast();
    }

    Program start(Application application, String arguments) throws IOException {
        List<String> command = new ArrayList<>(List.of(Program.JAVA, "-Djava.io.tmpdir=" + directory));
        command.addAll(jvmFlags);
        command.addAll(List.of("-cp", application.classPath(), "App"));
        command.addAll(List.of(arguments.split(" ")));
        return start(command);
    }

    long loopbackBytes() throws IOException {
        return Long.parseLong(Files.readString(Path.of("/proc/" + holder.process.pid() + "/net/dev"))
                .replaceAll("(?s).*lo: *(\\d+).*", "$1"));
    }

    @Override
    public void close() throws IOException {
        programs.reversed().forEach(Program::close);
        holder.close();
        try (Stream<Path> files = Files.walk(directory)) {
            files.sorted(Comparator.reverseOrder()).map(Path::toFile).forEach(File::delete);
        }
    }
}
