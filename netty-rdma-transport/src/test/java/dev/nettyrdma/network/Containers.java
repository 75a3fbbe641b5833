package dev.nettyrdma.network;

import static dev.nettyrdma.network.Ends.echoed;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Namespace;
import dev.nettyrdma.testing.Rig;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Shared memory with a process that has its own network, PID, IPC and mount namespaces, and sees the directory under
 * another path. If the tests run as root, it also has another user.
 */
class Containers {
    @TempDir
    private Path directory;

    @BeforeEach
    void share() throws Exception {
        Host.here("chmod 1777 " + directory);
    }

    private Host container(String mountOptions, String peers) throws Exception {
        // It may read anything, since the JDK and the class path may be in root's home.
        String user = Namespace.hasManyUsers()
                ? "setpriv --reuid 4242 --regid 4242 --clear-groups --inh-caps +dac_read_search --ambient-caps +dac_read_search --pdeathsig KILL"
                : "";
        String exec = "mount -o " + mountOptions + " " + directory + " /mnt; exec " + user;
        return new Host(
                Namespace.unshare("--ipc --mount --pid --kill-child --mount-proc", exec),
                "peers=" + peers,
                "shm.directory=/mnt");
    }

    private List<String> files() throws IOException {
        try (Stream<Path> all = Files.list(directory)) {
            return all.map(file -> file.getFileName().toString()).toList();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"auto", "all"})
    void eitherEndMayBeTheContainer(String peers) throws Exception {
        try (Host container = container("bind", peers);
                Rig rig = new Rig("peers=" + peers, "shm.directory=" + directory + "/", "auto.udp=false")) {
            InetSocketAddress address = container.listenAndEcho();
            echoed(rig, address).reaches(Lane.SHM);
            echoed(rig, address).reaches(Lane.SHM);

            Ends.Echoed served = new Ends.Echoed();
            CompletableFuture<RdmaSocketChannel> accepted = new CompletableFuture<>();
            rig.server
                    .childHandler(Rig.initializer(child -> {
                        child.pipeline().addLast(served.checker);
                        accepted.complete(child);
                    }))
                    .bind(container.near, 9000)
                    .sync();
            container.peer.tell("call " + container.near + " 9000");
            served.channel = Await.result(accepted);
            served.reaches(Lane.SHM);
        }
        assertThat(files()).isEmpty();
    }

    @Test
    void theFilesOfAKilledProcessHarmNothingAndAreRemoved() throws Exception {
        try (Host killed = container("bind", "auto")) {
            killed.listenAndEcho("host=:: port=9000");
            killed.peer.kill();
        }
        List<String> stale = files();
        assertThat(stale).hasSize(1);
        try (Host container = container("bind", "auto");
                Rig rig = new Rig("peers=auto", "shm.directory=" + directory, "auto.udp=false")) {
            echoed(rig, container.listenAndEcho("host=:: port=9000")).reaches(Lane.SHM);

            Host.here("touch -d '1 minute ago' " + directory.resolve(stale.getFirst()));
            rig.listen(_ -> {});
            assertThat(files()).hasSize(2).doesNotContainAnyElementsOf(stale);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"auto", "all"})
    void aDirectoryThatCannotServeIsNamedAndTheNextLaneIsUsed(String peers) throws Exception {
        try (Host writable = container("bind", peers);
                Host readOnly = container("bind,ro", peers);
                Rig rig = new Rig("peers=" + peers, "shm.directory=" + directory)) {
            echoed(rig, readOnly.listenAndEcho()).reaches(Lane.TCP).staysOn(Lane.TCP, "is read-only");
            InetSocketAddress address = writable.listenAndEcho();
            Map<Path, String> faults = Map.of(
                    directory.resolve("missing"), "does not exist",
                    Files.createDirectory(directory.resolve("x".repeat(100))), "is too long",
                    Files.createFile(directory.resolve("file")), "is not a directory",
                    Files.createDirectory(directory.resolve("other")), "must mount the same directory");
            for (Map.Entry<Path, String> fault : faults.entrySet()) {
                rig.client.option(
                        RdmaChannelOption.SHM_DIRECTORY, fault.getKey().toString());
                echoed(rig, address).reaches(Lane.TCP).staysOn(Lane.TCP, fault.getValue());
            }
            rig.client.option(RdmaChannelOption.SHM_DIRECTORY, "");
            echoed(rig, address).reaches(Lane.TCP).staysOn(Lane.TCP, "need netty.rdma.shm.directory on both");
        }
    }
}
