package dev.nettyrdma.internal.memory;

/** What the process counts about {@link KnownMemory}. */
public enum MemoryCounter {
    CACHE_HITS,
    CACHE_MISSES,
    CACHE_EVICTIONS,
    REGISTRATIONS,
    /** Registrations refused even after eviction, whose bytes were copied. */
    REGISTRATIONS_REFUSED,
    ALLOCATOR_OVERFLOWS,
    /** Gauge: the bytes in the slabs of all allocators. */
    ALLOCATOR_BYTES
}
