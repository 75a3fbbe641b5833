package dev.nettyrdma.internal.memory;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.management.ThreadMXBean;
import dev.nettyrdma.RdmaByteBufAllocator;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.settings.Settings;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.util.IllegalReferenceCountException;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicReferenceArray;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class AllocatorTest {
    private static final KnownMemory KNOWN = RdmaRuntime.get().knownMemory();
    private static final int MIB = 1 << 20;

    private final RegistrationCache cache = new RegistrationCache(KNOWN, 1, 2 * MIB, MIB, System::nanoTime);
    private final FakeRegistrar device = new FakeRegistrar(cache);
    private final long bytesBefore = KNOWN.counted(MemoryCounter.ALLOCATOR_BYTES);
    private final long overflowsBefore = KNOWN.counted(MemoryCounter.ALLOCATOR_OVERFLOWS);

    @AfterEach
    void nothingIsLeft() {
        assertThat(mappedBytes()).isZero();
        assertThat(device.liveCount()).isZero();
    }

    private long mappedBytes() {
        return KNOWN.counted(MemoryCounter.ALLOCATOR_BYTES) - bytesBefore;
    }

    private long overflows() {
        return KNOWN.counted(MemoryCounter.ALLOCATOR_OVERFLOWS) - overflowsBefore;
    }

    private static boolean isKnown(ByteBuf buffer) {
        return KNOWN.contains(buffer.memoryAddress(), buffer.capacity());
    }

    private static ByteBuf allocate(SlabPool pool, int bytes) {
        return pool.newBuffer(ByteBufAllocator.DEFAULT, bytes, Integer.MAX_VALUE);
    }

    private void send(ByteBuf buffer) {
        long end = buffer.memoryAddress() + buffer.capacity();
        for (long address = buffer.memoryAddress(); address < end; ) {
            Pin pin = KNOWN.pin(device, address, end - address);
            device.use(pin, address);
            address = pin.end();
            pin.release();
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 64, 65, 2048, 2049, 4096, 4097, 256 << 10, (256 << 10) + 1, 16 * MIB + 1, 100 * MIB})
    void everySizeComesFromASlab(int bytes) {
        try (RdmaByteBufAllocator allocator = new RdmaByteBufAllocator(256 * MIB)) {
            ByteBuf first = allocator.buffer(bytes);
            ByteBuf second = allocator.ioBuffer(bytes);
            assertThat(List.of(first, second)).allMatch(AllocatorTest::isKnown);
            assertThat(first.capacity()).isEqualTo(bytes);
            assertThat(first.alloc()).isSameAs(allocator);
            assertThat(Math.abs(first.memoryAddress() - second.memoryAddress())).isGreaterThanOrEqualTo(bytes);
            assertThat(first.setByte(bytes - 1, 7).getByte(bytes - 1)).isEqualTo((byte) 7);
            assertThat(KNOWN.isRemotelyReadable(first.memoryAddress(), 1)).isFalse();
            assertThat(allocator.metric().usedDirectMemory()).isEqualTo(mappedBytes());
            first.release();
            second.release();
        }
    }

    @Test
    void peersMayReadOnlyIfTheApplicationSaysSo() {
        try (RdmaByteBufAllocator allocator = RdmaByteBufAllocator.remotelyReadable(MIB)) {
            ByteBuf buffer = allocator.buffer(10);
            assertThat(KNOWN.isRemotelyReadable(buffer.memoryAddress(), 10)).isTrue();
            buffer.release();
        }
    }

    @Test
    void theDefaultBudgetIsAShareOfThePinnedBudget() {
        assertThat(KNOWN.allocatorBytes(new Settings()))
                .isEqualTo(RdmaRuntime.get().pinnedBudget().limitBytes() / 4);
        assertThat(KNOWN.allocatorBytes(new Settings().parse(MemorySettings.ALLOCATOR_BYTES, "3m")))
                .isEqualTo(3 * MIB);
        assertThatThrownBy(() -> new RdmaByteBufAllocator(-1)).hasMessageContaining("budgetBytes");
    }

    @Test
    void beyondTheBudgetBuffersAreOrdinaryAndCounted() {
        try (RdmaByteBufAllocator allocator = new RdmaByteBufAllocator(2 * MIB)) {
            ByteBuf all = allocator.buffer(2 * MIB);
            ByteBuf over = allocator.buffer(8).writeLong(42);
            assertThat(isKnown(all)).isTrue();
            assertThat(isKnown(over)).isFalse();
            assertThat(overflows()).isOne();

            all.release();
            over.writeLong(43);
            assertThat(isKnown(over)).as("grown back into a slab").isTrue();
            over.capacity(3 * MIB);
            assertThat(isKnown(over)).isFalse();
            assertThat(List.of(over.readLong(), over.readLong())).containsExactly(42L, 43L);
            assertThat(overflows()).isEqualTo(2);
            assertThat(mappedBytes()).isEqualTo(2 * MIB);
            over.release();
        }
    }

    @Test
    void theWholeBudgetPassesFromOneSizeToAnother() {
        SlabPool pool = new SlabPool(cache, 4 * MIB, Long.MAX_VALUE, false);
        for (int bytes : new int[] {64, MIB, 2048, 4 * MIB, 8192, 2 * MIB}) {
            List<ByteBuf> buffers = new ArrayList<>();
            for (int i = 0; i < 4 * MIB / bytes; i++) {
                buffers.add(allocate(pool, bytes));
            }
            assertThat(overflows()).as("at %d", bytes).isZero();
            assertThat(mappedBytes()).isEqualTo(4 * MIB);
            Collections.shuffle(buffers, new Random(bytes));
            CompletableFuture.runAsync(() -> buffers.forEach(ByteBuf::release)).join();
        }
        pool.close();
    }

    @Test
    void slabsAreRegisteredOnFirstUseAndKeptWhateverTheCacheHolds() {
        SlabPool pool = new SlabPool(cache, 4 * MIB, Long.MAX_VALUE, false);
        for (int round = 0; round < 5; round++) {
            List<ByteBuf> buffers = List.of(allocate(pool, MIB), allocate(pool, 100), allocate(pool, 2 * MIB));
            assertThat(device.attempts).hasValue(round == 0 ? 0 : 3);
            buffers.forEach(this::send);
            buffers.forEach(ByteBuf::release);
        }
        assertThat(device.liveCount()).isEqualTo(3);
        pool.close();
    }

    @Test
    void aSlabTooBigToStayPinnedIsRegisteredInPieces() {
        device.limitBytes = 8 * MIB;
        SlabPool pool = new SlabPool(cache, 64 * MIB, 4 * MIB, false);
        ByteBuf buffer = allocate(pool, 64 * MIB);
        send(buffer);
        assertThat(device.attempts).hasValue(64);
        buffer.release();
        pool.close();
    }

    @Test
    void growthDoesNotReuseMemoryThatAWriteInFlightMayRead() {
        SlabPool pool = new SlabPool(cache, 2 * MIB, Long.MAX_VALUE, false);
        ByteBuf buffer = allocate(pool, 64).writeLong(42);
        ByteBuf inFlight = buffer.retainedSlice();
        long address = inFlight.memoryAddress();
        buffer.capacity(1000).capacity(100_000).capacity(8);
        ByteBuf other = allocate(pool, 64).writeLong(43);
        assertThat(other.memoryAddress()).isNotEqualTo(address);
        assertThat(Long.reverseBytes(Mem.getLong(address))).isEqualTo(42);
        List.of(other, buffer, inFlight).forEach(ByteBuf::release);
        pool.close();
    }

    @Test
    void closeWaitsForBuffersAndThenForTheDevice() {
        SlabPool pool = new SlabPool(cache, 2 * MIB, Long.MAX_VALUE, false);
        ByteBuf held = allocate(pool, MIB).writeInt(42);
        allocate(pool, 100).release();
        Pin pin = KNOWN.pin(device, held.memoryAddress(), 4);
        Lease lease = KNOWN.lease(held.memoryAddress(), 4);
        CompletableFuture<Void> told = new CompletableFuture<>();
        lease.onClose(() -> told.complete(null));
        lease.release();
        assertThat(mappedBytes()).isEqualTo(2 * MIB);

        pool.close();
        pool.close();
        assertThat(told).isDone();
        assertThat(mappedBytes()).isEqualTo(MIB);
        ByteBuf late = allocate(pool, 100);
        assertThat(List.of(held, late)).noneMatch(AllocatorTest::isKnown);
        assertThat(held.readInt()).isEqualTo(42);
        late.release();
        held.release();
        assertThat(mappedBytes()).isEqualTo(MIB);
        pin.release();
    }

    @Test
    void aReleasedBufferRefusesAccess() {
        try (RdmaByteBufAllocator allocator = new RdmaByteBufAllocator(MIB)) {
            ByteBuf buffer = allocator.buffer(8);
            buffer.release();
            assertThatThrownBy(() -> buffer.getByte(0)).isInstanceOf(IllegalReferenceCountException.class);
            assertThatThrownBy(buffer::memoryAddress).isInstanceOf(IllegalReferenceCountException.class);
            assertThatThrownBy(buffer::release).isInstanceOf(IllegalReferenceCountException.class);
        }
    }

    @Test
    void lookUpsAndHitsMakeNoGarbage() {
        SlabPool pool = new SlabPool(cache, MIB, Long.MAX_VALUE, false);
        ByteBuf buffer = allocate(pool, 100);
        long address = buffer.memoryAddress();
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        send(buffer);
        long before = threads.getCurrentThreadAllocatedBytes();
        for (int i = 0; i < 100_000; i++) {
            KNOWN.lease(address, 100).release();
            KNOWN.pin(device, address, 100).release();
        }
        assertThat(threads.getCurrentThreadAllocatedBytes() - before).isLessThan(100_000);
        buffer.release();
        pool.close();
    }

    @Test
    void buffersNeverOverlapWhileThreadsAllocateReleaseAndClose() throws Exception {
        SlabPool pool = new SlabPool(cache, 3 * MIB, Long.MAX_VALUE, false);
        AtomicReferenceArray<ByteBuf> shelf = new AtomicReferenceArray<>(64);
        List<Callable<Void>> workers = new ArrayList<>();
        for (int seed = 0; seed < 4; seed++) {
            Random random = new Random(seed);
            workers.add(() -> {
                for (int turn = 0; turn < 5000; turn++) {
                    ByteBuf buffer = allocate(pool, 1 + random.nextInt(1 << random.nextInt(20)));
                    if (random.nextInt(4) == 0) {
                        buffer.capacity(1 + random.nextInt(1 << random.nextInt(20)));
                    }
                    Mem.segment(buffer.memoryAddress(), buffer.capacity()).fill((byte) buffer.capacity());
                    checkAndRelease(shelf.getAndSet(random.nextInt(64), buffer));
                    if (turn == 4900) {
                        pool.close();
                    }
                }
                return null;
            });
        }
        try (ExecutorService threads = Executors.newFixedThreadPool(4)) {
            for (Future<Void> worker : threads.invokeAll(workers)) {
                worker.get();
            }
        }
        for (int i = 0; i < 64; i++) {
            checkAndRelease(shelf.get(i));
        }
        assertThat(overflows()).as("the budget was under pressure").isPositive();
    }

    private static void checkAndRelease(ByteBuf buffer) {
        if (buffer != null) {
            byte mark = (byte) buffer.capacity();
            assertThat(buffer.forEachByte(0, buffer.capacity(), value -> value == mark))
                    .isEqualTo(-1);
            buffer.release();
        }
    }
}
