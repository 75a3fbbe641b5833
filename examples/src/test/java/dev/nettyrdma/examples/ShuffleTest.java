package dev.nettyrdma.examples;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The server runs on a thread of this process, since the simulated NIC joins no two. */
@Timeout(120)
class ShuffleTest {
    private static final int FILE_BYTES = 15 * 65_536 + 77;

    @TempDir
    Path directory;

    private Thread server;

    @AfterEach
    void stopServer() throws InterruptedException {
        if (server != null) {
            server.interrupt();
            server.join();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"SHM", "TCP"})
    void blocksComeAsMessagesWithoutAnAdapter(Lane lane) throws IOException {
        assertFetches(lane, Counter.EMULATED_BYTES);
    }

    @Tag("sim")
    @ParameterizedTest
    @EnumSource(names = {"RC", "SRD"})
    void blocksComeByRdmaReadOnTheSimulatedNic(Lane lane) throws IOException {
        assertFetches(lane, Counter.RDMA_BYTES);
    }

    @Tag("guest")
    @Test
    @Tag("full")
    void blocksComeByRdmaReadOnSoftRoce() throws IOException {
        assertThat(System.getenv("RXE_GUEST"))
                .as("this runs only in the Soft-RoCE guest")
                .isEqualTo("1");
        assertFetches(Lane.RC, Counter.RDMA_BYTES);
    }

    @Test
    void errorsNameTheirCause() throws IOException {
        String address = serve(FILE_BYTES);
        assertThat(fetch(address, "--blocks=16").err()).contains("no block 16; the file has 16");
        assertThat(fetch(address, "--transport=nio").err()).contains("need --transport rdma");
        assertThat(Outcome.of("shuffle", "server", "0", "--file=" + directory).err())
                .contains("is not a file");

        Files.write(directory.resolve("file"), new byte[100], StandardOpenOption.WRITE);
        assertThat(fetch(address).err()).contains("block 0 has the wrong checksum");
    }

    @Test
    void anEmptyFileHasNoBlocks() throws IOException {
        assertThat(fetch(serve(0)).out()).isEqualTo("fetched and verified 0 blocks, 0 bytes on lane SHM\n");
    }

    private void assertFetches(Lane lane, Counter how) throws IOException {
        String address = serve(FILE_BYTES);
        long before = RdmaRuntime.get().stats().total(lane, how);

        assertThat(fetch(address, "--lanes=" + lane))
                .isEqualTo(new Outcome(
                        0, "fetched and verified 16 blocks, " + FILE_BYTES + " bytes on lane " + lane + "\n", ""));
        assertThat(fetch(address, "--lanes=" + lane, "--blocks=15,3").out())
                .isEqualTo("fetched and verified 2 blocks, 65613 bytes on lane " + lane + "\n");

        assertThat(RdmaRuntime.get().stats().total(lane, how) - before).isEqualTo(FILE_BYTES + 65_613);
    }

    private String serve(int bytes) throws IOException {
        byte[] content = new byte[bytes];
        new Random(1).nextBytes(content);
        Path file = Files.write(directory.resolve("file"), content);
        CompletableFuture<String> firstLine = new CompletableFuture<>();
        PrintWriter out = new PrintWriter(Writer.nullWriter()) {
            @Override
            public void println(String line) {
                firstLine.complete(line);
            }
        };
        server = Thread.ofPlatform()
                .start(() -> Main.commandLine()
                        .setOut(out)
                        .setErr(out)
                        .execute("shuffle", "server", "0", "--block-size=64k", "--file=" + file));
        assertThat(firstLine.join()).startsWith("listening on ");
        return firstLine.join().split(" ", -1)[2];
    }

    private static Outcome fetch(String... arguments) {
        return Outcome.of(Stream.concat(Stream.of("shuffle", "fetch"), Stream.of(arguments))
                .toArray(String[]::new));
    }
}
