package dev.nettyrdma.internal.memory;

import java.util.concurrent.atomic.LongAdder;

/** Process-wide counts, readable from any thread. */
public enum MemoryCounter {
    CACHE_HITS("Uses of memory that was already registered"),
    CACHE_MISSES("Uses of known memory that was not registered"),
    CACHE_EVICTIONS("Idle registrations dropped to make room"),
    REGISTRATIONS("Slabs and pieces of application memory registered"),
    REGISTRATIONS_REFUSED("Registrations refused even after eviction, whose bytes were copied"),
    ALLOCATOR_OVERFLOWS("Buffers placed in ordinary memory because their allocator's budget was used up"),
    ALLOCATOR_BYTES("Bytes in the slabs of all allocators");

    private final String description;

    @SuppressWarnings("ImmutableEnumChecker") // counting is this enum's job
    private final LongAdder value = new LongAdder();

    MemoryCounter(String description) {
        this.description = description;
    }

    public String description() {
        return description;
    }

    /** Whether the value also falls. */
    public boolean isGauge() {
        return this == ALLOCATOR_BYTES;
    }

    public long value() {
        return value.sum();
    }

    void add(long amount) {
        value.add(amount);
    }
}
