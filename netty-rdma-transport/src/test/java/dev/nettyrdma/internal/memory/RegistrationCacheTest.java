package dev.nettyrdma.internal.memory;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.internal.runtime.RdmaRuntime;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class RegistrationCacheTest {
    private static final KnownMemory KNOWN = RdmaRuntime.get().knownMemory();
    private static final long CHUNK = 256 << 10;

    private long nowNs = Long.MAX_VALUE - 5;
    private RegistrationCache cache;
    private FakeRegistrar device;
    private ArenaMemory arena;
    private long base;

    private void open(int maxCount, long maxBytes) {
        cache = new RegistrationCache(KNOWN, maxCount, maxBytes, CHUNK, () -> nowNs);
        device = new FakeRegistrar(cache);
        arena = new ArenaMemory(cache, false);
        base = arena.allocate(64 * CHUNK, 1).address();
    }

    @AfterEach
    void nothingStaysRegistered() {
        if (arena.scope().isAlive()) {
            arena.close();
        }
        assertThat(device.liveCount()).isZero();
    }

    private Pin pin(int piece) {
        return KNOWN.pin(device, base + piece * CHUNK, CHUNK);
    }

    private int touch(int piece) {
        Pin pin = pin(piece);
        int key = device.use(pin, base + piece * CHUNK).key;
        pin.release();
        return key;
    }

    @Test
    void registersOnFirstUseOnly() {
        open(8, Long.MAX_VALUE);
        long hits = KNOWN.counted(MemoryCounter.CACHE_HITS);
        long misses = KNOWN.counted(MemoryCounter.CACHE_MISSES);
        long registrations = KNOWN.counted(MemoryCounter.REGISTRATIONS);
        assertThat(device.attempts).hasValue(0);

        assertThat(touch(3)).isEqualTo(touch(3)).isEqualTo(touch(3));

        assertThat(device.attempts).hasValue(1);
        assertThat(KNOWN.counted(MemoryCounter.CACHE_HITS) - hits).isEqualTo(2);
        assertThat(KNOWN.counted(MemoryCounter.CACHE_MISSES) - misses).isEqualTo(1);
        assertThat(KNOWN.counted(MemoryCounter.REGISTRATIONS) - registrations).isEqualTo(1);
    }

    @Test
    void aPinEndsWithItsPiece() {
        open(8, Long.MAX_VALUE);
        Pin first = KNOWN.pin(device, base + CHUNK - 1, 2);
        Pin second = KNOWN.pin(device, base + CHUNK, Long.MAX_VALUE);
        assertThat(first.end()).isEqualTo(base + CHUNK);
        assertThat(second.end()).isEqualTo(base + 2 * CHUNK);
        first.release();
        second.release();
        assertThat(KNOWN.pin(device, base, 0)).isNull();
        assertThat(KNOWN.pin(device, base, -1)).isNull();
        assertThat(KNOWN.pin(device, 0, 1)).isNull();
    }

    @Test
    void theCountBoundEvictsWhatWasNotUsedLately() {
        open(3, Long.MAX_VALUE);
        long evictions = KNOWN.counted(MemoryCounter.CACHE_EVICTIONS);
        int hot = touch(0);
        for (int piece = 1; piece < 20; piece++) {
            touch(piece);
            assertThat(touch(0)).isEqualTo(hot);
            assertThat(device.liveCount()).isLessThanOrEqualTo(3);
        }
        assertThat(KNOWN.counted(MemoryCounter.CACHE_EVICTIONS) - evictions).isEqualTo(17);
    }

    @Test
    void theByteBoundHoldsEvenWhileRegistering() {
        open(1024, 4 * CHUNK);
        device.limitBytes = 4 * CHUNK;
        for (int piece = 0; piece < 20; piece++) {
            touch(piece);
        }
        assertThat(device.attempts).hasValue(20);
        assertThat(device.liveCount()).isEqualTo(4);
    }

    @Test
    void aFullCacheGivesAnUncachedPinAndFreesNoneInUse() {
        open(1, Long.MAX_VALUE);
        Pin cached = pin(0);
        Pin uncached = pin(1);
        Pin again = pin(1);
        assertThat(again).isSameAs(uncached);
        again.release();
        device.use(cached, base);
        device.use(uncached, base + CHUNK);

        uncached.release();
        assertThat(device.liveCount()).isOne();
        cached.release();
        assertThat(touch(0)).isEqualTo(cached.localKey());
        assertThat(touch(1)).isNotEqualTo(uncached.localKey());
    }

    @Test
    void aCacheOfNoSizeKeepsNothing() {
        open(0, 0);
        assertThat(touch(0)).isNotEqualTo(touch(0));
        assertThat(device.liveCount()).isZero();
    }

    @Test
    void aRefusalEvictsWhatIsNeededAndThenAll() {
        open(1024, Long.MAX_VALUE);
        device.limitBytes = 4 * CHUNK;
        for (int piece = 0; piece < 5; piece++) {
            touch(piece);
        }
        assertThat(device.liveCount()).isEqualTo(4);

        device.limitBytes = CHUNK;
        touch(5);
        assertThat(device.liveCount()).isOne();
    }

    @Test
    void aFaultOtherThanALimitDoesNotEmptyTheCache() {
        open(1024, Long.MAX_VALUE);
        for (int piece = 0; piece < 5; piece++) {
            touch(piece);
        }
        device.broken = true;
        assertThat(pin(5)).isNull();
        assertThat(device.liveCount()).isEqualTo(4);
    }

    @Test
    void aRefusalPausesRegisteringButNotHits() {
        open(1024, Long.MAX_VALUE);
        device.limitBytes = CHUNK;
        Pin held = pin(0);
        for (int piece = 1; piece < 64; piece++) {
            assertThat(pin(piece)).isNull();
        }
        assertThat(touch(0)).isEqualTo(held.localKey());
        assertThat(device.attempts).hasValue(2);

        nowNs += PinTable.FIRST_PAUSE_NS;
        assertThat(pin(1)).isNull();
        nowNs += 2 * PinTable.FIRST_PAUSE_NS - 1;
        assertThat(pin(1)).isNull();
        assertThat(device.attempts).hasValue(3);

        held.release();
        nowNs++;
        touch(1);
    }

    @Test
    void aRangeBeyondFourGibibytesPassesThroughAnEightMebibyteLimit() {
        long cacheBytes = (8 << 20) / 4;
        cache = new RegistrationCache(
                KNOWN, 1024, cacheBytes, RegistrationCache.chunkBytesFor(cacheBytes), () -> nowNs);
        device = new FakeRegistrar(cache);
        device.limitBytes = cacheBytes;
        device.checksMappings = false;
        arena = new ArenaMemory(cache, false);
        // Never touched, so it needs no memory behind it.
        MemorySegment huge = Mem.segment(1L << 58, (5L << 30) + 1);
        ForeignMemory handle = new ForeignMemory(cache, huge, false);
        long end = huge.address() + huge.byteSize();
        long address = huge.address();
        while (address < end) {
            Pin pin = KNOWN.pin(device, address, end - address);
            device.use(pin, address);
            address = pin.end();
            pin.release();
        }
        assertThat(address).isEqualTo(end);
        handle.close();
    }

    @Test
    void aReusedAddressGetsAFreshKey() {
        open(8, Long.MAX_VALUE);
        try (Arena own = Arena.ofConfined()) {
            MemorySegment segment = own.allocate(1000);
            ForeignMemory first = new ForeignMemory(cache, segment, true);
            Pin old = KNOWN.pin(device, segment.address(), 1000);
            first.closeAsync();
            assertThat(KNOWN.pin(device, segment.address(), 1000)).isNull();

            ForeignMemory second = new ForeignMemory(cache, segment, false);
            Pin fresh = KNOWN.pin(device, segment.address(), 1000);
            assertThat(device.use(old, segment.address()).access)
                    .isEqualTo(Registrar.LOCAL_WRITE | Registrar.REMOTE_READ);
            assertThat(device.use(fresh, segment.address()).access).isEqualTo(Registrar.LOCAL_WRITE);
            old.release();
            fresh.release();
            second.close();
        }
    }

    @Test
    void eachDeviceHasItsOwnKeysAndDropsThemWhenUnused() {
        open(8, Long.MAX_VALUE);
        FakeRegistrar other = new FakeRegistrar(cache);
        Pin elsewhere = KNOWN.pin(other, base, 1);
        elsewhere.release();
        for (int round = 0; round < 2; round++) {
            touch(0);
            Pin held = pin(1);
            device.fallOutOfUse();
            assertThat(device.liveCount()).isOne();
            device.use(held, base + CHUNK);
            held.release();
            assertThat(device.liveCount()).isZero();
        }
        other.use(elsewhere, base);
    }

    @Test
    void theLoserOfARaceToRegisterGivesUpItsRegistration() {
        open(8, Long.MAX_VALUE);
        int[] winner = new int[1];
        device.duringRegister = () -> {
            device.duringRegister = () -> {};
            winner[0] = CompletableFuture.supplyAsync(() -> touch(0)).join();
        };
        assertThat(touch(0)).isEqualTo(winner[0]);
        assertThat(device.liveCount()).isOne();
    }

    @Test
    void aCloseDuringRegistrationLeavesAValidPinAndCachesNothing() {
        open(8, Long.MAX_VALUE);
        device.duringRegister = arena::close;
        touch(0);
        assertThat(device.liveCount()).isZero();
    }

    @Test
    void pinsStayValidWhileOtherThreadsEvictCloseAndDropTheDevice() throws Exception {
        open(3, Long.MAX_VALUE);
        device.checksMappings = false;
        ForeignMemory[] handles = new ForeignMemory[4];
        List<CompletableFuture<Void>> closes = new ArrayList<>();
        long first = 1L << 58;
        Callable<Integer> user = () -> {
            int pinned = 0;
            while (pinned < 20_000) {
                long address = first + ThreadLocalRandom.current().nextLong(8 * CHUNK);
                Pin pin = KNOWN.pin(device, address, 1);
                if (pin != null) {
                    device.use(pin, address);
                    pin.release();
                    pinned++;
                }
            }
            return pinned;
        };
        try (ExecutorService threads = Executors.newFixedThreadPool(3)) {
            List<Future<Integer>> users = List.of(threads.submit(user), threads.submit(user), threads.submit(user));
            for (int turn = 0; !users.stream().allMatch(Future::isDone); turn++) {
                int slot = turn % 4;
                if (handles[slot] != null) {
                    closes.add(handles[slot].closeAsync());
                }
                handles[slot] = new ForeignMemory(cache, Mem.segment(first + 2 * CHUNK * slot, 2 * CHUNK), false);
                if (turn % 7 == 0) {
                    device.fallOutOfUse();
                }
            }
            for (Future<Integer> each : users) {
                each.get();
            }
        }
        device.fallOutOfUse();
        assertThat(device.liveCount()).isZero();
        assertThat(closes).allSatisfy(close -> assertThat(close).succeedsWithin(Duration.ofSeconds(30)));
        for (int slot = 0; slot < 4; slot++) {
            assertThat(handles[slot].closeAsync()).isDone();
        }
    }
}
