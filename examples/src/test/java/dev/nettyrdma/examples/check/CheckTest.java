package dev.nettyrdma.examples.check;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.fasterxml.jackson.databind.JsonNode;
import dev.nettyrdma.examples.Main;
import dev.nettyrdma.examples.Outcome;
import dev.nettyrdma.examples.Program;
import dev.nettyrdma.examples.check.PairCheck.Speed;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PipedReader;
import java.io.PipedWriter;
import java.io.PrintWriter;
import java.io.Writer;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.SymbolLookup;
import java.lang.foreign.ValueLayout;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import picocli.CommandLine;

@Timeout(120)
class CheckTest {
    @TempDir
    Path directory;

    @Test
    void withoutAPairOfPortsItSaysSoAndStillWritesItsReport() throws Exception {
        assumeTrue(new Host().ports("").isEmpty(), "this machine has an adapter");
        try (Program server = new Program("check", "server", "0")) {
            Outcome outcome = check(server.awaitAddress());

            assertThat(outcome.out()).containsPattern("TCP +yes +[\\d.]+ us").contains("connections will use TCP");
            assertThat(outcome.exitCode()).isEqualTo(1);
            assertThat(Host.JSON.readTree(directory.resolve("report").toFile()).at("/server/lanes"))
                    .isNotEmpty();
        }
    }

    @Test
    void aServerThatStopsAfterItsGreetingStillGetsAVerdictAndAReport() throws Exception {
        try (ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            CheckServer.Reply reply = new CheckServer.Reply(Host.JSON.createObjectNode(), List.of(), Map.of(), 0);
            Thread server = Thread.ofPlatform().start(new FutureTask<>(() -> {
                try (Socket socket = listener.accept()) {
                    new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8)).readLine();
                    socket.getOutputStream().write((Host.JSON.writeValueAsString(reply) + "\n").getBytes(UTF_8));
                    return socket.getInputStream().read();
                }
            }));
            Outcome outcome = check("127.0.0.1:" + listener.getLocalPort());
            server.join();

            assertThat(outcome.out()).containsPattern("TCP +no").contains("- TCP failed, which every lane needs");
            assertThat(outcome.exitCode()).isEqualTo(1);
            assertThat(Host.JSON
                            .readTree(directory.resolve("report").toFile())
                            .at("/verdict/remedies/0")
                            .asText())
                    .startsWith("TCP failed");
        }
    }

    @Test
    void anotherKindOfServerIsNamed() throws Exception {
        try (Program server = new Program("echo", "server", "0")) {
            assertThat(check(server.awaitAddress()).err()).contains("did not answer as './run check server' does");
        }
    }

    /** The simulated NIC reaches no other process, so a lane cannot be built between the two. */
    @Test
    @Tag("sim")
    void aPathThatPassesNothingIsNamed() throws Exception {
        try (Program server = new Program("check", "server", "0", "--device", "mlx5_0")) {
            Outcome outcome = check(server.awaitAddress());

            assertThat(outcome.out())
                    .contains("works on 0 of 2 pairs", "mlx5_1:1 to mlx5_0:1: no packet passes", "UDP port 4791");
            assertThat(outcome.exitCode()).isEqualTo(1);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"server", "client"})
    void aDeviceThatIsNotThereIsRefused(String end) {
        Outcome outcome = Outcome.of("check", end, "1", "--device=absent0");
        assertThat(outcome.err()).contains("--device is 'absent0', which has no active port");
        assertThat(outcome.exitCode()).isEqualTo(1);
    }

    @ParameterizedTest
    @Tag("sim")
    @CsvSource({"device, mlx5_1, 1", "device, MLX5_1:1, 1", "rails, 'mlx5_0,mlx5_1', 2"})
    void itWorksWithTheServicesSettings(String setting, String value, int pairs) throws Exception {
        System.setProperty("netty.rdma." + setting, value);
        try {
            assertThat(checkInThisProcess().out()).contains("works on " + pairs + " of " + pairs + " pairs");
        } finally {
            System.clearProperty("netty.rdma." + setting);
        }
    }

    @Test
    @Tag("sim")
    void aFailureThatPassesIsNotTakenForASmallMtu() throws Throwable {
        try (Arena arena = Arena.ofConfined()) {
            int timedOut = 110;
            Linker.nativeLinker()
                    .downcallHandle(
                            SymbolLookup.libraryLookup("libibverbs.so.1", Arena.global())
                                    .findOrThrow("simnic_fail_call"),
                            FunctionDescriptor.ofVoid(
                                    ValueLayout.ADDRESS,
                                    ValueLayout.JAVA_LONG,
                                    ValueLayout.JAVA_LONG,
                                    ValueLayout.JAVA_INT))
                    .invoke(arena.allocateFrom("ibv_modify_qp"), 3L, 1L, timedOut);
        }
        assertThat(checkInThisProcess().out())
                .contains("works on 2 of 2 pairs", "only at the second try", "timed out")
                .doesNotContain("MTU is smaller");
    }

    /** Only so can the simulated NIC join the two ends. */
    private Outcome checkInThisProcess() throws Exception {
        PipedReader output = new PipedReader();
        CommandLine command = Main.commandLine()
                .setOut(new PrintWriter(new PipedWriter(output), true))
                .setErr(new PrintWriter(Writer.nullWriter()));
        Thread server = Thread.ofPlatform().start(() -> command.execute("check", "server", "0", "--device=mlx5_1:1"));
        try {
            return check(new BufferedReader(output).readLine().split(" ", -1)[2]);
        } finally {
            server.interrupt();
            server.join();
        }
    }

    @ParameterizedTest
    @CsvSource({"65536, false, 1", "65536, true, 0", "null, false, 0"})
    void aLowMemlockLimitIsNamedUnlessItDoesNotApply(String bytes, boolean capability, int remedies) throws Exception {
        JsonNode server = Host.JSON.readTree(
                "{\"memory\": {\"memlockBytes\": %s, \"capIpcLock\": %s}}".formatted(bytes, capability));

        assertThat(Verdict.of(Host.JSON.createObjectNode(), server, new Speed(1, 1), null, List.of())
                        .remedies())
                .hasSize(remedies)
                .allMatch(remedy -> remedy.startsWith("the server's memlock limit is only 64 KiB"));
    }

    private Outcome check(String address) {
        return Outcome.of("check", "client", address, "--duration=10ms", "--report=" + directory.resolve("report"));
    }
}
