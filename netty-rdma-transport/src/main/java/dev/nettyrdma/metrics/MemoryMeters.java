package dev.nettyrdma.metrics;

import static io.micrometer.core.instrument.binder.BaseUnits.BYTES;

import dev.nettyrdma.internal.memory.MemoryCounter;
import dev.nettyrdma.internal.memory.PinnedBudget;

/** The names of what the whole process counts about memory. Dashboards depend on them: add, but never rename. */
final class MemoryMeters {
    private MemoryMeters() {}

    static void register(Meters meters) {
        meters.gauge("pinned.used", BYTES, "Memory registered with adapters", PinnedBudget::pinnedBytes);
        meters.gauge("pinned.limit", BYTES, "The most memory that may be registered", PinnedBudget::limitBytes);
        for (MemoryCounter counter : MemoryCounter.values()) {
            switch (counter) {
                case CACHE_HITS -> lookups(meters, "hit", counter);
                case CACHE_MISSES -> lookups(meters, "miss", counter);
                case CACHE_EVICTIONS ->
                    meters.counter("registration.cache.evictions", null, counter.description(), counter::value);
                case REGISTRATIONS -> registrations(meters, "registered", counter);
                case REGISTRATIONS_REFUSED -> registrations(meters, "refused", counter);
                case ALLOCATOR_OVERFLOWS ->
                    meters.counter("allocator.overflows", null, counter.description(), counter::value);
                case ALLOCATOR_BYTES -> meters.gauge("allocator.slabs", BYTES, counter.description(), counter::value);
            }
        }
    }

    private static void lookups(Meters meters, String result, MemoryCounter counter) {
        meters.with("result", result)
                .counter("registration.cache.gets", null, "Uses of memory that can be registered", counter::value);
    }

    private static void registrations(Meters meters, String outcome, MemoryCounter counter) {
        meters.with("outcome", outcome)
                .counter("registrations", null, "Attempts to register application memory", counter::value);
    }
}
