package dev.nettyrdma.metrics;

import static io.micrometer.core.instrument.binder.BaseUnits.BYTES;

import dev.nettyrdma.internal.memory.KnownMemory;
import dev.nettyrdma.internal.memory.MemoryCounter;
import dev.nettyrdma.internal.memory.PinnedBudget;
import java.util.function.DoubleSupplier;

/** The names of what the whole process counts about memory. Dashboards depend on them: add, but never rename. */
final class MemoryMeters {
    private MemoryMeters() {}

    static void register(Meters meters, PinnedBudget budget, KnownMemory memory) {
        meters.gauge("pinned.used", BYTES, "Memory registered with adapters", budget::pinnedBytes);
        meters.gauge("pinned.limit", BYTES, "The most memory that may be registered", budget::limitBytes);
        for (MemoryCounter counter : MemoryCounter.values()) {
            DoubleSupplier value = () -> memory.counted(counter);
            switch (counter) {
                case CACHE_HITS -> lookups(meters, "hit", value);
                case CACHE_MISSES -> lookups(meters, "miss", value);
                case CACHE_EVICTIONS ->
                    meters.counter(
                            "registration.cache.evictions", null, "Idle registrations dropped to make room", value);
                case REGISTRATIONS -> registrations(meters, "registered", value);
                case REGISTRATIONS_REFUSED -> registrations(meters, "refused", value);
                case ALLOCATOR_OVERFLOWS ->
                    meters.counter(
                            "allocator.overflows",
                            null,
                            "Buffers placed in ordinary memory because their allocator's budget was used up",
                            value);
                case ALLOCATOR_BYTES ->
                    meters.gauge("allocator.slabs", BYTES, "Bytes in the slabs of all allocators", value);
            }
        }
    }

    private static void lookups(Meters meters, String result, DoubleSupplier value) {
        meters.with("result", result)
                .counter("registration.cache.gets", null, "Uses of memory that can be registered", value);
    }

    private static void registrations(Meters meters, String outcome, DoubleSupplier value) {
        meters.with("outcome", outcome)
                .counter("registrations", null, "Attempts to register application memory", value);
    }
}
