package dev.nettyrdma.examples;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.netty.channel.uring.IoUring;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The server is always another process. */
@Timeout(120)
class EchoAndBwTest {
    private static final int KILLED_BY_SIGINT = 130;

    @ParameterizedTest
    @CsvSource({
        "--transport=rdma, SHM",
        "--lanes=TCP, TCP",
        "--transport=epoll, TCP socket",
        "--transport=io_uring, TCP socket",
        "--transport=nio, TCP socket"
    })
    void echoPrintsLaneAndPercentiles(String option, String lane) throws Exception {
        assumeTrue(!option.endsWith("io_uring") || IoUring.isAvailable(), "io_uring is not available");
        try (Program server = new Program("echo", "server", "0", option)) {
            String address = server.awaitAddress();
            assertThat(address).startsWith("127.0.0.1:");
            for (String size : List.of("1 B", "8 MiB")) {
                assertThat(succeed("echo client --warmup=0 -d=100ms", address, option, "--size=" + size))
                        .containsPattern("[1-9]\\d* round trips of " + size + " on lane " + lane + "\n")
                        .containsPattern("p99.9 +[\\d.]+ us");
            }
            server.awaitLine("connected, lane " + lane + "$");
        }
    }

    @ParameterizedTest
    @CsvSource({
        "--transport=rdma, SHM",
        "--lanes=TCP, TCP",
        "--transport=epoll, TCP socket",
        "--transport=io_uring, TCP socket",
        "--transport=nio, TCP socket"
    })
    void bwSweepsAndVerifies(String option, String lane) throws Exception {
        assumeTrue(!option.endsWith("io_uring") || IoUring.isAvailable(), "io_uring is not available");
        try (Program server = new Program("bw", "server", "0", option)) {
            assertThat(succeed("bw client --verify -d=100ms --sizes=3,64k,4MiB,", server.awaitAddress(), option))
                    .containsPattern("3 B .* " + lane + "\n")
                    .containsPattern("64 KiB .* " + lane + "\n")
                    .containsPattern("4 MiB .* " + lane + "\n")
                    .containsPattern("verified [1-9]\\d{6,} bytes");
        }
    }

    @Test
    @Tag("full")
    void aClientOfTheWrongKindIsToldSo() throws Exception {
        try (Program echo = new Program("echo", "server", "0");
                Program bw = new Program("bw", "server", "0")) {
            Outcome bwToEcho = Outcome.of("bw", "client", echo.awaitAddress());
            assertThat(bwToEcho.err()).contains("not a bw server").hasLineCount(1);
            assertThat(bwToEcho.exitCode()).isOne();

            Outcome echoToBw = Outcome.of("echo", "client", bw.awaitAddress());
            assertThat(echoToBw.err()).contains("is it an echo server").hasLineCount(1);
            assertThat(echoToBw.exitCode()).isOne();
            bw.awaitLine("failed: not a bw client");
        }
    }

    @Test
    @Tag("full")
    void ctrlCStopsEitherEndQuietly() throws Exception {
        try (Program server = new Program("bw", "server", "0")) {
            String address = server.awaitAddress();
            try (Program interrupted = new Program("bw", "client", "-d=1h", "-s=64k", address);
                    Program abandoned = new Program("bw", "client", "-d=1h", "-s=64k", address)) {
                interrupted.awaitLine("\\.\\.\\. .* SHM");
                abandoned.awaitLine("\\.\\.\\. .* SHM");
                interrupted.pressCtrlC();
                assertQuietStop(interrupted.awaitExit());

                server.pressCtrlC();
                assertQuietStop(server.awaitExit());
                Outcome outcome = abandoned.awaitExit();
                assertThat(outcome.out()).containsOnlyOnce("error: ").doesNotContain("\tat ");
                assertThat(outcome.exitCode()).isOne();
            }
        }
    }

    @Test
    void demoShowsSharedMemoryBesideEpoll() {
        assertThat(succeed("demo -d=100ms"))
                .containsPattern("rdma +SHM +[\\d.]+ us +[\\d.]+ us +[\\d.]+ MB/s")
                .containsPattern("epoll +TCP socket +[\\d.]+ us");
    }

    @Test
    @Tag("guest")
    @Timeout(600)
    @Tag("full")
    void demoRunsOverRcInTheGuest() throws Exception {
        try {
            assertThat(succeed("demo --soft-roce -d=100ms"))
                    .containsPattern("rdma +RC +[\\d.]+ us")
                    .containsPattern(" 0.0 MB/s +[1-9][\\d.]+ MB/s")
                    .containsSubsequence("cable 0 is cut", "cable 0 is mended", "arrived, in order, on lane RC");
        } finally {
            // Later tests share this guest.
            new ProcessBuilder("cable", "remove").inheritIO().start().waitFor();
        }
    }

    private static void assertQuietStop(Outcome outcome) {
        assertThat(outcome.out()).doesNotContain("error", "\tat ");
        assertThat(outcome.exitCode()).isEqualTo(KILLED_BY_SIGINT);
    }

    private static String succeed(String words, String... more) {
        List<String> args = new ArrayList<>(List.of(words.split(" ", -1)));
        args.addAll(List.of(more));
        Outcome outcome = Outcome.of(args.toArray(String[]::new));
        assertThat(outcome.exitCode()).as("%s", outcome).isZero();
        return outcome.out();
    }
}
