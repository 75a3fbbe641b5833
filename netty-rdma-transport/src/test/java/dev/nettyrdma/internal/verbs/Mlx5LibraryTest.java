package dev.nettyrdma.internal.verbs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.Rdma;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.Traffic;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A process loads a library once and warns once, so each case has a process of its own. */
@Tag("sim")
class Mlx5LibraryTest {
    private static final String BASE = "-Dnetty.rdma.udpSportBase=50000";
    private static final String SIMULATOR = System.getenv("LD_LIBRARY_PATH");
    private static final String LOG = "log: ";
    private static final String FACT = "fact: ";

    @TempDir
    Path directory;

    @Test
    @Tag("full")
    void withoutABaseOnlyTheDoorbellProbeLoadsIt() throws Exception {
        assertThat(run(SIMULATOR))
                .containsExactly(
                        FACT + "ports set by [driver]",
                        FACT + "loaded false",
                        FACT + "doorbell WRITE_COMBINING",
                        FACT + "loaded true");
    }

    @Test
    void aBaseLoadsIt() throws Exception {
        assertThat(run(SIMULATOR, BASE))
                .containsExactly(
                        FACT + "ports set by [mlx5dv]",
                        FACT + "loaded true",
                        FACT + "doorbell WRITE_COMBINING",
                        FACT + "loaded true");
    }

    @Test
    @Tag("full")
    void aLibraryWithoutTheNewerCallsWarnsOnce() throws Exception {
        assertGoesOn(stub("mlx5-old"), true, "lacks mlx5dv_modify_qp_udp_sport", "lacks mlx5dv_devx_alloc_uar");
    }

    @Test
    @Tag("full")
    void aLibraryWithoutAnyCallWarnsOnce() throws Exception {
        assertGoesOn(stub("mlx5-empty"), true, "lacks mlx5dv_is_supported", "lacks mlx5dv_is_supported");
    }

    @Test
    void aLibraryThatCannotBeLoadedWarnsOnce() throws Exception {
        // The loader gives up at a bad file, so neither the simulator's library nor the system's is tried.
        Files.writeString(directory.resolve("libmlx5.so.1"), "not a library");
        assertGoesOn(directory, false, "libmlx5.so.1 cannot be loaded", "libmlx5.so.1 cannot be loaded");
    }

    private void assertGoesOn(Path library, boolean loaded, String portCause, String doorbellCause) throws Exception {
        assertThat(run(library + File.pathSeparator + SIMULATOR, BASE))
                .satisfiesExactly(
                        line -> assertThat(line)
                                .startsWith(LOG + "WARNING mlx5_0: ")
                                .contains(portCause, "flow label"),
                        line -> assertThat(line).isEqualTo(FACT + "ports set by [flow label]"),
                        line -> assertThat(line).isEqualTo(FACT + "loaded " + loaded),
                        line -> assertThat(line)
                                .startsWith(LOG + "WARNING mlx5_0: ")
                                .contains(doorbellCause, "doorbell"),
                        line -> assertThat(line).isEqualTo(FACT + "doorbell UNKNOWN"),
                        line -> assertThat(line).isEqualTo(FACT + "loaded " + loaded));
    }

    private static Path stub(String name) {
        return Stream.of(SIMULATOR.split(File.pathSeparator, -1))
                .map(entry -> Path.of(entry, name))
                .filter(Files::isDirectory)
                .findFirst()
                .orElseThrow(() -> new AssertionError("there is no " + name + "; run `make -C native/simnic`"));
    }

    /** Returns the child's facts and warnings, in order. */
    private List<String> run(String libraryPath, String... flags) throws Exception {
        Path output = directory.resolve("output");
        ProcessBuilder child = new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-ea",
                "--enable-native-access=ALL-UNNAMED",
                "-XX:TieredStopAtLevel=1",
                "-Duser.language=en",
                "-Djava.util.logging.SimpleFormatter.format=" + LOG + "%4$s %5$s%n",
                "-cp",
                System.getProperty("java.class.path"));
        child.command().addAll(List.of(flags));
        child.command().add(Child.class.getName());
        child.environment().put("LD_LIBRARY_PATH", libraryPath);
        Process process =
                child.redirectErrorStream(true).redirectOutput(output.toFile()).start();
        try {
            boolean ended = process.waitFor(2L * Await.LIMIT_SECONDS, TimeUnit.SECONDS);
            assertThat(ended && process.exitValue() == 0)
                    .withFailMessage("the child failed:%n%s", Files.readString(output))
                    .isTrue();
        } finally {
            process.destroyForcibly();
        }
        // A small memlock limit has a warning of its own.
        return Files.readAllLines(output).stream()
                .filter(line ->
                        line.startsWith(FACT) || (line.startsWith(LOG + "WARNING") && !line.contains("memlock")))
                .toList();
    }

    /** Echoes on several RC connections, and then asks twice for the doorbell. */
    static final class Child {
        private static final int BYTES = 100_000;

        private Child() {}

        public static void main(String[] arguments) throws Exception {
            try (Rig rig = new Rig("lanes=rc,tcp")) {
                Stream.Builder<String> setters = Stream.builder();
                for (int i = 0; i < 4; i++) {
                    Checker checker = new Checker(new Traffic(i));
                    Rig.Pair pair = rig.pair(checker, new Echo());
                    Await.result(pair.client()
                            .writeAndFlush(new Traffic(i).buffer(pair.client().alloc(), 0, BYTES)));
                    checker.awaitBytes(BYTES);
                    assertThat(checker.switches).isEmpty();
                    for (RdmaSocketChannel end : List.of(pair.client(), pair.server())) {
                        assertThat(end.lane()).isEqualTo(Lane.RC);
                        setters.add(end.laneDetails().get("udpSourcePortSetBy"));
                    }
                }
                System.out.println(
                        FACT + "ports set by " + setters.build().distinct().toList());
                System.out.println(FACT + "loaded " + SimNic.isMlx5Loaded());
                assertThat(Rdma.doorbellType("mlx5_0")).isEqualTo(Rdma.doorbellType("mlx5_0"));
                System.out.println(FACT + "doorbell " + Rdma.doorbellType("mlx5_0"));
                System.out.println(FACT + "loaded " + SimNic.isMlx5Loaded());
            }
            SimNic.assertNoViolations();
        }
    }
}
