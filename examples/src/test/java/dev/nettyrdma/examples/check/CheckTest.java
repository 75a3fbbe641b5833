package dev.nettyrdma.examples.check;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.nettyrdma.examples.Outcome;
import dev.nettyrdma.examples.Program;
import dev.nettyrdma.examples.check.PairCheck.Speed;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@Timeout(120)
class CheckTest {
    @TempDir
    Path directory;

    @Test
    void withoutAPairOfPortsItSaysSoAndStillWritesItsReport() throws Exception {
        try (Program server = new Program("check", "server", "0", "--device", "absent0")) {
            Outcome outcome = check(server.awaitAddress());

            assertThat(outcome.out()).containsPattern("TCP +yes +[\\d.]+ us").contains("connections will use TCP");
            assertThat(outcome.exitCode()).isEqualTo(1);
            assertThat(Host.JSON.readTree(directory.resolve("report").toFile()).at("/server/lanes"))
                    .isNotEmpty();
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
    @CsvSource({"65536, false, 1", "65536, true, 0", "null, false, 0"})
    void aLowMemlockLimitIsNamedUnlessItDoesNotApply(String bytes, boolean capability, int remedies) throws Exception {
        JsonNode server = Host.JSON.readTree(
                "{\"memory\": {\"memlockBytes\": %s, \"capIpcLock\": %s}}".formatted(bytes, capability));

        assertThat(Verdict.of(Host.JSON.createObjectNode(), server, new Speed(1, 1), List.of())
                        .remedies())
                .hasSize(remedies)
                .allMatch(remedy -> remedy.startsWith("the server's memlock limit is only 64 KiB"));
    }

    private Outcome check(String address) {
        return Outcome.of("check", "client", address, "--duration=10ms", "--report=" + directory.resolve("report"));
    }
}
