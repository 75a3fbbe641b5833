package dev.nettyrdma.internal.memory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.channels.FileChannel.MapMode.PRIVATE;
import static java.nio.channels.FileChannel.MapMode.READ_ONLY;
import static java.nio.channels.FileChannel.MapMode.READ_WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.nettyrdma.RdmaArena;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.util.concurrent.BlockingOperationException;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadFactory;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(60)
class ArenaTest {
    private static final KnownMemory KNOWN = RdmaRuntime.get().knownMemory();
    private final FakeRegistrar device = new FakeRegistrar(KNOWN.cache());
    private final byte[] content = new byte[100_000];
    private Path file;

    @BeforeEach
    void writeFile(@TempDir Path directory) throws IOException {
        new Random(1).nextBytes(content);
        file = Files.write(directory.resolve("blocks"), content).toRealPath();
    }

    @AfterEach
    void nothingIsLeft() {
        assertThat(device.liveCount()).isZero();
        assertThat(FakeRegistrar.isMapped(file)).isFalse();
    }

    private int accessOf(MemorySegment segment) {
        Pin pin = KNOWN.pin(device, segment.address(), segment.byteSize());
        int access = device.use(pin, segment.address()).access;
        pin.release();
        return access;
    }

    @Test
    void segmentsAreZeroedAlignedDisjointAndKnown() {
        Random random = new Random(2);
        try (RdmaArena arena = new RdmaArena()) {
            for (int i = 0; i < 1000; i++) {
                long alignment = 1L << random.nextInt(18);
                int size = random.nextInt(1 << random.nextInt(18));
                MemorySegment segment = arena.allocate(size, alignment);
                assertThat(segment.byteSize()).isEqualTo(size);
                assertThat(segment.address() % alignment).isZero();
                assertThat(segment.scope()).isEqualTo(arena.scope());
                assertThat(segment.mismatch(MemorySegment.ofArray(new byte[size])))
                        .isEqualTo(-1);
                assertThat(size == 0 || KNOWN.contains(segment.address(), size)).isTrue();
                segment.fill((byte) 1);
            }
            assertThat(arena.allocateFrom("text").getString(0)).isEqualTo("text");
        }
    }

    @Test
    void badArgumentsAreRefused() throws IOException {
        RdmaArena arena = new RdmaArena();
        assertThatThrownBy(() -> arena.allocate(-1)).isInstanceOf(IllegalArgumentException.class);
        assertThatThrownBy(() -> arena.allocate(1, 3)).hasMessageContaining("power of two");
        assertThatThrownBy(() -> arena.allocate(Long.MAX_VALUE)).isInstanceOf(OutOfMemoryError.class);
        assertThatThrownBy(() -> arena.allocate(1L << 59)).isInstanceOf(OutOfMemoryError.class);
        assertThatThrownBy(() -> arena.map(file, PRIVATE)).hasMessageContaining("READ_ONLY or READ_WRITE");
        assertThatThrownBy(() -> arena.map(file, READ_ONLY, -1, 1)).isInstanceOf(IllegalArgumentException.class);
        assertThatThrownBy(() -> arena.map(file, READ_WRITE, 1, content.length)).hasMessageContaining("extend");
        assertThatThrownBy(() -> arena.map(file, READ_ONLY, Long.MAX_VALUE, Long.MAX_VALUE))
                .isInstanceOf(IOException.class);
        assertThatThrownBy(() -> arena.map(file.getParent(), READ_ONLY)).hasMessageContaining("not a regular file");
        assertThatThrownBy(() -> arena.map(file.resolveSibling("no"), READ_ONLY))
                .isInstanceOf(NoSuchFileException.class);
        assertThat(arena.map(file, READ_ONLY, content.length, 0).byteSize()).isZero();
        arena.close();
        assertThatThrownBy(() -> arena.allocate(1)).isInstanceOf(IllegalStateException.class);
        assertThatThrownBy(() -> arena.map(file, READ_ONLY)).isInstanceOf(IllegalStateException.class);
        assertThatThrownBy(arena::close).isInstanceOf(IllegalStateException.class);
    }

    @Test
    void aMappingCoversJustWhatWasAskedFor() throws IOException {
        try (RdmaArena arena = RdmaArena.remotelyReadable()) {
            MemorySegment part = arena.map(file, READ_ONLY, 5001, 70_000);
            long address = part.address();
            assertThat(part.isReadOnly()).isTrue();
            assertThat(part.mismatch(MemorySegment.ofArray(content).asSlice(5001, 70_000)))
                    .isEqualTo(-1);
            assertThat(KNOWN.isRemotelyReadable(address, 70_000)).isTrue();
            assertThat(KNOWN.contains(address - 1, 2)).isFalse();
            assertThat(KNOWN.contains(address, 70_001)).isFalse();
            assertThat(KNOWN.contains(address + 1, Long.MAX_VALUE)).isFalse();
            assertThat(KNOWN.contains(address, -1)).isFalse();

            Pin pin = KNOWN.pin(device, address + 10, 10);
            FakeRegistrar.Entry entry = device.use(pin, address);
            pin.release();
            assertThat(List.of(entry.address, entry.length)).containsExactly(address, 70_000L);
            assertThat(entry.access).isEqualTo(Registrar.REMOTE_READ);
        }
    }

    @Test
    void writesReachTheFileAndPeersGetNoAccessByDefault() throws IOException {
        try (RdmaArena arena = new RdmaArena()) {
            MemorySegment whole = arena.map(file, READ_WRITE);
            whole.set(JAVA_BYTE, 99_999, ++content[99_999]);
            assertThat(KNOWN.isRemotelyReadable(whole.address(), 1)).isFalse();
            assertThat(accessOf(whole)).isEqualTo(Registrar.LOCAL_WRITE);
        }
        assertThat(file).hasBinaryContent(content);
    }

    @Test
    void wrappersAreFoundByAddress() throws IOException {
        try (RdmaArena arena = new RdmaArena()) {
            for (MemorySegment segment : List.of(arena.map(file, READ_ONLY), arena.allocate(100))) {
                ByteBuf wrapped = Unpooled.wrappedBuffer(segment.asSlice(3).asByteBuffer());
                assertThat(Buffers.address(wrapped) + 4).isEqualTo(segment.address() + 7);
                assertThat(Buffers.address(wrapped.slice(10, 20).asReadOnly()) + 4)
                        .isEqualTo(segment.address() + 17);
            }
        }
    }

    @Test
    void closeRevokesAtOnceAndUnmapsAfterTheLastPinAndLease() throws IOException {
        RdmaArena arena = new RdmaArena();
        MemorySegment segment = arena.map(file, READ_ONLY);
        long address = segment.address();
        Lease lease = KNOWN.lease(address, 10);
        Pin pin = KNOWN.pin(device, address, 10);
        assertThat(lease.isReadOnly()).isTrue();
        assertThat(lease.isClosed()).isFalse();

        arena.close();
        assertThatThrownBy(() -> segment.get(JAVA_BYTE, 0)).isInstanceOf(IllegalStateException.class);
        assertThat(lease.isClosed()).isTrue();
        assertThat(KNOWN.lease(address, 10)).isNull();
        assertThat(KNOWN.pin(device, address, 10)).isNull();

        lease.release();
        assertThat(FakeRegistrar.isMapped(file)).isTrue();
        assertThat(Mem.getByte(address + 9)).isEqualTo(content[9]);
        device.use(pin, address);
        CompletableFuture.runAsync(pin::release).join();
    }

    @Test
    void closeTellsEachWatcherOnceEvenIfOneThrows() throws IOException {
        RdmaArena arena = new RdmaArena();
        Lease lease = KNOWN.lease(arena.map(file, READ_ONLY).address(), 1);
        List<String> told = new ArrayList<>();
        Runnable twice = () -> told.add("twice");
        lease.onClose(() -> {
            throw new IllegalStateException("thrown by the test");
        });
        lease.onClose(twice);
        lease.onClose(twice);
        lease.onClose(() -> told.add("cancelled")).run();
        assertThat(told).isEmpty();

        arena.close();
        lease.onClose(() -> told.add("late"));
        assertThat(told).containsExactly("twice", "twice", "late");
        assertThat(FakeRegistrar.isMapped(file)).isTrue();
        lease.release();
    }

    @Test
    void unusableSegmentsAreRefusedUpFront() {
        assertThatThrownBy(() -> RdmaArena.register(MemorySegment.ofArray(content)))
                .hasMessageContaining("heap");
        assertThatThrownBy(() -> RdmaArena.register(MemorySegment.NULL.reinterpret(10)))
                .hasMessageContaining("0x0");
        assertThatThrownBy(() -> RdmaArena.register(MemorySegment.ofAddress(4096)))
                .hasMessageContaining("0 bytes");
        assertThatThrownBy(
                        () -> RdmaArena.register(MemorySegment.ofAddress(4096).reinterpret(Long.MAX_VALUE)))
                .isInstanceOf(IllegalArgumentException.class);
        MemorySegment segment;
        try (RdmaArena arena = new RdmaArena()) {
            segment = arena.allocate(100);
            assertThatThrownBy(() -> RdmaArena.register(segment)).hasMessageContaining("overlaps");
        }
        assertThatThrownBy(() -> RdmaArena.register(segment)).hasMessageContaining("closed");
    }

    @Test
    void aHandleMakesASegmentKnownUntilItIsClosed() {
        try (Arena own = Arena.ofConfined()) {
            MemorySegment segment = own.allocate(1000);
            MemorySegment right = segment.asSlice(500).asReadOnly();
            assertThat(KNOWN.contains(segment.address(), 1)).isFalse();
            try (var _ = RdmaArena.register(segment.asSlice(0, 500));
                    var _ = RdmaArena.registerRemotelyReadable(right)) {
                assertThat(KNOWN.isEmpty()).isFalse();
                assertThat(accessOf(segment)).isEqualTo(Registrar.LOCAL_WRITE);
                assertThat(accessOf(right)).isEqualTo(Registrar.REMOTE_READ);
                assertThat(KNOWN.isRemotelyReadable(right.address() - 1, 2)).isFalse();
            }
            assertThat(KNOWN.contains(segment.address(), 1)).isFalse();
        }
    }

    @Test
    @SuppressWarnings("MustBeClosedChecker") // closing it out of order is the point
    void anArenaClosedBeforeItsHandleServesNoKey() {
        Arena own = Arena.ofShared();
        try (Arena backing = Arena.ofConfined()) {
            MemorySegment reused = backing.allocate(1000);
            RdmaArena.Handle forgotten = RdmaArena.registerRemotelyReadable(reused.reinterpret(own, null));
            accessOf(reused);
            own.close();
            assertThat(KNOWN.pin(device, reused.address(), 1)).isNull();

            try (var _ = RdmaArena.register(reused)) {
                assertThat(device.liveCount()).isZero();
                forgotten.close();
                assertThat(accessOf(reused)).isEqualTo(Registrar.LOCAL_WRITE);
            }
        }
    }

    @Test
    void closingAHandleWaitsForTheDeviceButNeverOnAnEventLoop() throws InterruptedException {
        try (Arena own = Arena.ofShared()) {
            MemorySegment segment = own.allocate(1000);
            RdmaArena.Handle handle = RdmaArena.register(segment);
            Pin pin = KNOWN.pin(device, segment.address(), 1);
            handle.closeAsync().cancel(false);
            CompletableFuture<Void> closed = handle.closeAsync();

            ThreadFactory netty = new DefaultThreadFactory("loop");
            assertThat(CompletableFuture.runAsync(
                            handle::close, task -> netty.newThread(task).start()))
                    .failsWithin(Duration.ofSeconds(30))
                    .withThrowableThat()
                    .withCauseInstanceOf(BlockingOperationException.class);
            Runnable customLoop = () -> {
                ForeignMemory.neverBlockThisThread();
                handle.close();
            };
            assertThat(CompletableFuture.runAsync(customLoop, Thread.ofPlatform()::start))
                    .failsWithin(Duration.ofSeconds(30));

            Thread closer = Thread.ofPlatform().start(handle::close);
            while (closer.getState() != Thread.State.WAITING) {
                assertThat(closer.isAlive()).isTrue();
                Thread.sleep(1);
            }
            assertThat(closed).isNotDone();
            pin.release();
            closer.join();
            assertThat(closed).succeedsWithin(Duration.ofSeconds(30));
        }
    }

    @Test
    void theCallbackOfACloseNeverRunsInsideTheLastRelease() throws InterruptedException {
        try (Arena own = Arena.ofShared()) {
            MemorySegment segment = own.allocate(1000);
            RdmaArena.Handle handle = RdmaArena.register(segment);
            Pin pin = KNOWN.pin(device, segment.address(), 1);
            BlockingQueue<Thread> ranOn = new LinkedBlockingQueue<>();
            var _ = handle.closeAsync().thenRun(() -> ranOn.add(Thread.currentThread()));
            pin.release();
            assertThat(ranOn.take()).isNotSameAs(Thread.currentThread());
        }
    }
}
