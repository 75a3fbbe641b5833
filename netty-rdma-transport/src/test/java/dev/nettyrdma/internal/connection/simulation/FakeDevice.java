package dev.nettyrdma.internal.connection.simulation;

import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.memory.Registrar.Registration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** An adapter whose keys are good only for itself, and whose cable may carry nothing for a while. */
final class FakeDevice implements Registrar {
    private record Range(long address, long length, int access) {}

    long darkUntilNs;

    private final FakeFabric fabric;
    private final String name;
    private final Map<Integer, Range> registered = new HashMap<>();
    private final List<Runnable> whenUnused = new ArrayList<>();

    FakeDevice(FakeFabric fabric, String name) {
        this.fabric = fabric;
        this.name = name;
    }

    boolean admits(int key, long address, long length, int access) {
        Range range = registered.get(key);
        return range != null
                && (range.access & access) == access
                && address >= range.address
                && address - range.address <= range.length - length;
    }

    /** Returns the number of registrations that are left once the caches have let go. */
    int close() {
        whenUnused.forEach(Runnable::run);
        return registered.size();
    }

    @Override
    public String device() {
        return name;
    }

    @Override
    public Registration register(long address, long length, int access) {
        int key = ++fabric.lastKey;
        registered.put(key, new Range(address, length, access));
        return new Registration() {
            @Override
            public int localKey() {
                return key;
            }

            @Override
            public int remoteKey() {
                return key;
            }

            @Override
            public void close() {
                registered.remove(key);
            }
        };
    }

    @Override
    public void whenUnused(Runnable action) {
        whenUnused.add(action);
    }
}
