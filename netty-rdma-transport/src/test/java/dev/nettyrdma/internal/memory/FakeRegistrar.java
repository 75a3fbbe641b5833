package dev.nettyrdma.internal.memory;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.internal.runtime.RdmaRuntime;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;

/** A device that refuses what a real one would, and fails the test for what a real one would silently suffer. */
final class FakeRegistrar implements Registrar {
    private static final AtomicInteger KEYS = new AtomicInteger();

    final AtomicInteger attempts = new AtomicInteger();
    volatile long limitBytes = Long.MAX_VALUE;
    volatile boolean broken;
    volatile boolean checksMappings = true;
    volatile Runnable duringRegister = () -> {};

    private final RegistrationCache cache;
    private final Map<Integer, Entry> live = new ConcurrentHashMap<>();
    private final List<Runnable> whenUnused = new CopyOnWriteArrayList<>();

    FakeRegistrar(RegistrationCache cache) {
        this.cache = cache;
    }

    final class Entry implements Registration {
        final int key = KEYS.addAndGet(2);
        final long address;
        final long length;
        final int access;

        Entry(long address, long length, int access) {
            this.address = address;
            this.length = length;
            this.access = access;
        }

        @Override
        public int localKey() {
            return key;
        }

        @Override
        public int remoteKey() {
            return key + 1;
        }

        @Override
        public void close() {
            check(this);
            assertThat(live.remove(key)).as("deregistered once").isNotNull();
        }
    }

    @Override
    public String device() {
        return "fake0";
    }

    @Override
    public Registration register(long address, long length, int access) throws IOException {
        attempts.incrementAndGet();
        assertThat(length).isBetween(1L, (long) Integer.MAX_VALUE);
        assertThat(access & REMOTE_WRITE).as("remote write").isZero();
        duringRegister.run();
        Entry entry = new Entry(address, length, access);
        check(entry);
        if (broken) {
            throw new IOException("Bad address");
        }
        synchronized (this) {
            if (length > limitBytes - pinnedBytes()) {
                throw RdmaRuntime.get().pinnedBudget().overMemlock(length);
            }
            live.put(entry.key, entry);
        }
        return entry;
    }

    @Override
    public void whenUnused(Runnable action) {
        whenUnused.add(action);
    }

    void fallOutOfUse() {
        List<Runnable> due = new ArrayList<>(whenUnused);
        whenUnused.removeAll(due);
        due.forEach(Runnable::run);
    }

    int liveCount() {
        return live.size();
    }

    long pinnedBytes() {
        return live.values().stream().mapToLong(entry -> entry.length).sum();
    }

    /** Checks a pin as the device would when it is posted. */
    Entry use(Pin pin, long address) {
        Entry entry = live.get(pin.localKey());
        assertThat(entry).as("a live key").isNotNull();
        assertThat(pin.remoteKey()).isEqualTo(entry.remoteKey());
        assertThat(pin.end()).isEqualTo(entry.address + entry.length);
        assertThat(address).isBetween(entry.address, pin.end() - 1);
        return entry;
    }

    private void check(Entry entry) {
        assertThat(Thread.holdsLock(cache.lock)).as("under the cache's lock").isFalse();
        if (checksMappings) {
            String needed = (entry.access & LOCAL_WRITE) != 0 ? "rw" : "r";
            assertThat(permissions(entry.address)).startsWith(needed);
            assertThat(permissions(entry.address + entry.length - 1)).startsWith(needed);
        }
    }

    static boolean isMapped(Path file) {
        return mappings().stream().anyMatch(line -> line.endsWith(file.toString()));
    }

    private static String permissions(long address) {
        for (String line : mappings()) {
            String[] fields = line.split("[- ]", 3);
            if (Long.compareUnsigned(address, Long.parseUnsignedLong(fields[0], 16)) >= 0
                    && Long.compareUnsigned(address, Long.parseUnsignedLong(fields[1], 16)) < 0) {
                return fields[2];
            }
        }
        return "unmapped";
    }

    private static List<String> mappings() {
        try {
            return Files.readAllLines(Path.of("/proc/self/maps"));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
