package dev.nettyrdma.internal.memory;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.nettyrdma.RdmaByteBufAllocator;
import dev.nettyrdma.internal.memory.BufferModel.Call;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.ReadOnlyBufferException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.Tag;
import net.jqwik.api.constraints.IntRange;

/** Netty publishes no test jar for its buffer contract, so its own buffers are the reference. */
class BufferContractTest {
    @Property(tries = 300)
    void behavesLikeNettysBuffer(
            @ForAll @IntRange(max = 10_000) int capacity, @ForAll boolean inSlabs, @ForAll("calls") List<Call> calls)
            throws Exception {
        assertThat(nettyUsesUnsafe()).isFalse();
        try (RdmaByteBufAllocator allocator = new RdmaByteBufAllocator(inSlabs ? 1 << 20 : 0)) {
            BufferModel.check(allocator, capacity, calls);
        }
    }

    @Provide
    Arbitrary<List<Call>> calls() {
        return Combinators.combine(Arbitraries.of(BufferModel.METHODS), Arbitraries.longs())
                .as(Call::new)
                .list()
                .ofMaxSize(100);
    }

    @Example
    @Tag("full")
    void behavesLikeNettysBufferWithUnsafe() throws Exception {
        runAlone(WithUnsafe.class, "--sun-misc-unsafe-memory-access=allow", "-Dio.netty.noUnsafe=false");
    }

    @Example
    void copiesIntoCompositesButNotIntoReadOnlyBuffers() {
        try (RdmaByteBufAllocator allocator = new RdmaByteBufAllocator(1 << 20)) {
            ByteBuf source = allocator.directBuffer().writeLong(0x0102030405060708L);
            ByteBuf direct = allocator.directBuffer().writeZero(4);
            ByteBuf composite = Unpooled.wrappedBuffer(Unpooled.buffer().writeZero(4), direct);
            source.getBytes(0, composite, 0, 8).getBytes(0, composite.slice(3, 4), 0, 2);
            assertThatThrownBy(() -> source.getBytes(0, direct.asReadOnly(), 0, 4))
                    .isInstanceOf(ReadOnlyBufferException.class);
            assertThat(composite.getLong(0)).isEqualTo(0x0102030102060708L);
            source.release();
            composite.release();
        }
    }

    @Example
    void aLeakIsReported() throws Exception {
        assertThat(runAlone(Leak.class, "-Dio.netty.leakDetection.level=paranoid"))
                .contains("LEAK: ByteBuf.release()", "RdmaByteBufAllocator.newDirectBuffer");
    }

    /** Netty decides about Unsafe once in each JVM. */
    static final class WithUnsafe {
        public static void main(String[] args) throws Exception {
            assertThat(nettyUsesUnsafe()).isTrue();
            Random random = new Random(1);
            List<Method> methods = BufferModel.METHODS;
            try (RdmaByteBufAllocator allocator = new RdmaByteBufAllocator(1 << 20)) {
                for (int round = 0; round < 400; round++) {
                    List<Call> calls = Stream.generate(
                                    () -> new Call(methods.get(random.nextInt(methods.size())), random.nextLong()))
                            .limit(50)
                            .toList();
                    BufferModel.check(allocator, random.nextInt(1 << random.nextInt(14)), calls);
                }
            }
        }
    }

    /** In a JVM of its own, because other tests fail on any leak. */
    static final class Leak {
        public static void main(String[] args) throws InterruptedException {
            RdmaByteBufAllocator allocator = new RdmaByteBufAllocator(1 << 20);
            allocator.directBuffer(8);
            for (int i = 0; i < 20; i++) {
                System.gc();
                Thread.sleep(20);
                allocator.directBuffer(8).release();
            }
        }
    }

    private static boolean nettyUsesUnsafe() {
        ByteBuf buffer = Unpooled.wrappedBuffer(ByteBuffer.allocateDirect(1));
        return buffer.getClass().getSimpleName().contains("Unsafe");
    }

    private static String runAlone(Class<?> main, String... flags) throws Exception {
        List<String> command = new ArrayList<>(List.of(flags));
        command.addFirst(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(List.of(
                "--enable-native-access=ALL-UNNAMED", "-cp", System.getProperty("java.class.path"), main.getName()));
        Path log = Files.createTempFile("netty-rdma", ".log");
        Process process = new ProcessBuilder(command)
                .redirectErrorStream(true)
                .redirectOutput(log.toFile())
                .start();
        try {
            assertThat(process.waitFor(2, TimeUnit.MINUTES)).isTrue();
            String output = Files.readString(log);
            assertThat(process.exitValue()).as("%s", output).isZero();
            return output;
        } finally {
            process.destroyForcibly();
            Files.delete(log);
        }
    }
}
