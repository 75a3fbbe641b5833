package dev.nettyrdma.internal.lane.nic;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.nettyrdma.Lane;
import dev.nettyrdma.Rdma;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.os.CFunction;
import dev.nettyrdma.internal.os.Pages;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Baseline;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.LinkRig;
import dev.nettyrdma.testing.Peer;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.StreamOwner;
import java.io.FileInputStream;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Limits that hold for a whole process, so each case has a process of its own. */
@Tag("sim")
class NicProcessTest {
    @TempDir
    Path directory;

    @ParameterizedTest
    @Tag("full")
    @CsvSource({
        "RC, DESCRIPTORS, ulimit -n", "SRD, DESCRIPTORS, ulimit -n",
        "RC, MAPPINGS, vm.max_map_count", "SRD, MAPPINGS, vm.max_map_count",
        "RC, DIRECT_MEMORY, MaxDirectMemorySize", "SRD, DIRECT_MEMORY, MaxDirectMemorySize"
    })
    void aShortageAtAnyStepIsNamedAndLeavesNothingBehind(Lane lane, Resource resource, String remedy) throws Exception {
        List<String> refusals = run(Starved.class, lane.name(), resource.name())
                .lines()
                .filter(line -> line.startsWith("refused: "))
                .toList();

        assertThat(refusals).isNotEmpty().allMatch(line -> line.contains(remedy));
        if (resource == Resource.DESCRIPTORS) {
            assertThat(refusals.getFirst()).contains("libibverbs.so.1 cannot be loaded now");
        }
    }

    @ParameterizedTest
    @CsvSource({"64k, 2m", "2m, 64k"})
    @Tag("full")
    void theLargerPinnedMemoryOfTwoGroupsHolds(String first, String second) throws Exception {
        assertThat(run(TwoGroups.class, first, second))
                .contains("budget 2097152", "netty.rdma.pinnedMemory is", "64KiB", "2MiB", "the larger holds");
    }

    private String run(Class<?> main, String... arguments) throws Exception {
        Path log = directory.resolve("log");
        ProcessBuilder builder = Peer.java(main, List.of(arguments));
        // A JVM that compiles nothing and grows no heap needs no new address space.
        builder.command()
                .addAll(
                        1,
                        List.of(
                                "-Xint",
                                "-Xms64m",
                                "-Xmx64m",
                                "-XX:MaxDirectMemorySize=" + (main == Starved.class ? "1m" : "64m"),
                                "-XX:-UseContainerSupport"));
        builder.command().addAll(0, List.of("prlimit", "--nofile=400"));
        Process child =
                builder.redirectErrorStream(true).redirectOutput(log.toFile()).start();
        try {
            int status = Await.result(child.onExit()).exitValue();
            assertThat(status).as(Files.readString(log)).isZero();
            return Files.readString(log);
        } finally {
            child.destroyForcibly();
        }
    }

    enum Resource {
        DESCRIPTORS,
        MAPPINGS,
        DIRECT_MEMORY
    }

    /** Takes all of a resource, and gives it back bit by bit until a link can be opened. */
    static final class Starved {
        private static final int RLIMIT_AS = 9;
        private static final Deque<AutoCloseable> HOARD = new ArrayDeque<>();

        private Starved() {}

        public static void main(String[] arguments) throws Exception {
            LaneProvider lane = RdmaRuntime.get().lanes().get(Lane.valueOf(arguments[0]));
            Resource resource = Resource.valueOf(arguments[1]);
            loadEveryClass();
            assertTrue(HOARD.isEmpty(), "loads the assertions");
            if (resource == Resource.MAPPINGS) {
                // The JVM itself maps memory when code first runs.
                try (LinkRig warmUp = new LinkRig(lane)) {
                    warmUp.transfer(warmUp.connect().client(), 10);
                }
            }
            Baseline baseline = Baseline.now();
            try (LinkRig rig = new LinkRig(lane)) {
                Loop loop = rig.newLoop();
                // Loads the classes that turn the loop.
                rig.idle();
                hoard(resource);
                while (!opens(rig, loop)) {
                    HOARD.pop().close();
                }
                while (!HOARD.isEmpty()) {
                    HOARD.pop().close();
                }
                rig.transfer(rig.connect(loop, loop).client(), 10);
            }
            assertThat(SimNic.liveObjects()).isEmpty();
            SimNic.assertNoViolations();
            baseline.awaitReturn();
        }

        private static boolean opens(LinkRig rig, Loop loop) {
            try {
                rig.open(loop, LinkRig.FIRST, null);
                return true;
            } catch (LaneException e) {
                System.out.println("refused: " + e.getMessage());
                assertTrue(e.reason().retryable());
                return false;
            }
        }

        private static void hoard(Resource resource) throws IOException {
            switch (resource) {
                case DESCRIPTORS -> takeAll(() -> new FileInputStream("/dev/null"));
                case DIRECT_MEMORY ->
                    takeAll(() -> {
                        AtomicReference<ByteBuffer> held = new AtomicReference<>(ByteBuffer.allocateDirect(4096));
                        return () -> held.set(null);
                    });
                case MAPPINGS -> {
                    // At vm.max_map_count the JVM itself dies. This limit fails mmap alike, and spares it.
                    String pages = Files.readString(Path.of("/proc/self/statm")).split(" ", 2)[0];
                    long usedBytes = Long.parseLong(pages) * Pages.PAGE_BYTES;
                    HOARD.push(() -> limitAddressSpace(-1));
                    for (long spare = 4 << 20; spare > 0; spare -= 128 << 10) {
                        long bytes = usedBytes + spare;
                        HOARD.push(() -> limitAddressSpace(bytes));
                    }
                    limitAddressSpace(usedBytes);
                }
            }
        }

        private static void takeAll(Callable<AutoCloseable> one) {
            try {
                while (true) {
                    HOARD.push(one.call());
                }
            } catch (Exception | OutOfMemoryError full) {
                assertFalse(HOARD.isEmpty());
            }
        }

        private static void limitAddressSpace(long bytes) throws IOException {
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment limits = arena.allocateFrom(ValueLayout.JAVA_LONG, bytes, -1);
                MemorySegment setrlimit = Linker.nativeLinker().defaultLookup().findOrThrow("setrlimit");
                CFunction.call(setrlimit, RLIMIT_AS, limits.address()).orThrow("setrlimit");
            }
        }

        /** From a directory that takes a descriptor; from a jar, as in a deployed program, it takes none. */
        private static void loadEveryClass() throws Exception {
            Path root = Path.of(Lane.class
                    .getProtectionDomain()
                    .getCodeSource()
                    .getLocation()
                    .toURI());
            try (Stream<Path> files = Files.walk(root.resolve("dev/nettyrdma"))) {
                for (Path file : files.filter(Files::isRegularFile).toList()) {
                    String name =
                            root.relativize(file).toString().replace('/', '.').replaceFirst(".class$", "");
                    Class.forName(name, false, Lane.class.getClassLoader());
                }
            }
            Class.forName(StreamOwner.class.getName());
        }
    }

    static final class TwoGroups {
        private TwoGroups() {}

        public static void main(String[] budgets) throws Exception {
            try (Rig rig = new Rig(
                    List.of("lanes=rc,tcp", "pinnedMemory=" + budgets[0]),
                    List.of("lanes=rc,tcp", "pinnedMemory=" + budgets[1]))) {
                assertThat(rig.pair(new Echo(), new Echo()).client().lane()).isEqualTo(Lane.RC);
                System.out.println(
                        "budget " + ((Map<?, ?>) Rdma.report().asMap().get("memory")).get("budgetBytes"));
            }
        }
    }
}
