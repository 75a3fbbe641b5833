package dev.nettyrdma.release;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.Rdma;
import dev.nettyrdma.release.Exchange.Scenario;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Guest;
import dev.nettyrdma.testing.Peer;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Scale;
import io.netty.channel.Channel;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The last release and this build talk to each other, each in a JVM of its own. */
class ReleaseInteropTest {
    @TempDir
    Path logs;

    @ParameterizedTest(name = "the release is the {0}")
    @ValueSource(strings = {"server", "client"})
    void onSharedMemoryAndTcp(String releaseRole) throws Exception {
        exchange(releaseRole, List.of(), Scale.of(16, 64), Lane.SHM, Lane.TCP);
    }

    @Test
    void theReleaseIsServedByAListenerWithPeersAuto() throws Exception {
        exchange("client", List.of("-Dnetty.rdma.peers=auto"), 4, Lane.SHM);
    }

    @Tag("guest")
    @Tag("full")
    @ExtendWith(Guest.class)
    @ParameterizedTest(name = "the release is the {0}")
    @ValueSource(strings = {"server", "client"})
    void onSoftRoce(String releaseRole) throws Exception {
        Guest.requireGuest();
        exchange(releaseRole, List.of(), 4, Lane.RC);
    }

    private void exchange(String releaseRole, List<String> serverFlags, int mebibytes, Lane... lanes) throws Exception {
        List<ProcessBuilder> ends = new ArrayList<>();
        for (String role : List.of("server", "client")) {
            List<String> arguments =
                    new ArrayList<>(List.of(role, Rig.serverAddress().getHostAddress(), "" + mebibytes));
            Stream.of(lanes).map(Lane::name).forEach(arguments::add);
            ProcessBuilder end = Peer.java(Exchange.class, arguments);
            String transport = role.equals(releaseRole) ? releaseJar() : locationOf(Rdma.class);
            end.command().set(end.command().lastIndexOf("-cp") + 1, classPathWith(transport));
            end.command().addAll(1, role.equals("server") ? serverFlags : List.of());
            ends.add(end.redirectError(logs.resolve(role).toFile()));
        }
        List<Process> processes = ProcessBuilder.startPipeline(ends);
        try {
            List<String> passed = processes.getLast().inputReader(UTF_8).lines().toList();
            List<String> expected = Stream.of(lanes)
                    .flatMap(lane -> Stream.of(Scenario.values())
                            .filter(scenario -> scenario.appliesTo(lane))
                            .map(scenario -> lane + " " + scenario))
                    .toList();
            assertThat(passed).as(errors()).isEqualTo(expected);
            for (Process process : processes) {
                assertThat(Await.result(process.onExit()).exitValue())
                        .as(errors())
                        .isZero();
            }
            assertThat(errors()).doesNotContain("LEAK");
        } finally {
            processes.forEach(Process::destroyForcibly);
        }
    }

    private String errors() throws Exception {
        return "server: " + Files.readString(logs.resolve("server")) + "\nclient: "
                + Files.readString(logs.resolve("client"));
    }

    /** Holds one version of the transport and no other. */
    private static String classPathWith(String transport) throws Exception {
        Path netty = Path.of(locationOf(Channel.class)).getParent().getParent().getParent();
        List<String> entries = new ArrayList<>(List.of(transport, locationOf(Exchange.class)));
        Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
                .filter(entry -> Path.of(entry).startsWith(netty))
                .forEach(entries::add);
        return String.join(File.pathSeparator, entries);
    }

    private static String locationOf(Class<?> type) throws Exception {
        return Path.of(type.getProtectionDomain().getCodeSource().getLocation().toURI())
                .toString();
    }

    private String releaseJar() throws Exception {
        Path root = Path.of("").toAbsolutePath();
        while (!Files.isDirectory(root.resolve("scripts"))) {
            root = root.getParent();
        }
        ProcessBuilder builder =
                new ProcessBuilder(root.resolve("scripts/build-release").toString());
        builder.environment().put("JAVA_HOME", System.getProperty("java.home"));
        Process build = builder.redirectError(logs.resolve("build").toFile()).start();
        String jar = new String(build.getInputStream().readAllBytes(), UTF_8).strip();
        assertThat(build.waitFor()).as(Files.readString(logs.resolve("build"))).isZero();
        return jar;
    }
}
