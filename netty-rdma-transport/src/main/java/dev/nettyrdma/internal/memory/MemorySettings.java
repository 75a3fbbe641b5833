package dev.nettyrdma.internal.memory;

import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Syntax;
import java.util.List;

/**
 * Process-wide bounds on memory. The {@code auto} shares of pinned memory leave half the pinned budget to the loops.
 */
public final class MemorySettings {

    private static final Syntax<Long> BYTES_OR_AUTO =
            Syntax.longSize(0, 1L << 50).orAuto((long) Syntax.AUTO);

    /** The slabs of an allocator that was given no budget in code; {@code auto} is a quarter of the pinned budget. */
    public static final Setting<Long> ALLOCATOR_BYTES = Setting.of("memory.allocatorBytes", BYTES_OR_AUTO, "auto");

    /** The bytes in cached registrations; {@code auto} is a quarter of the pinned budget. */
    public static final Setting<Long> CACHE_BYTES = Setting.of("memory.cacheBytes", BYTES_OR_AUTO, "auto");

    /** The number of cached registrations. */
    public static final Setting<Integer> CACHE_ENTRIES =
            Setting.of("memory.cacheEntries", Syntax.integer(0, 1 << 20), "1024");

    /** See {@link BufferBudget}; {@code auto} is a third of the JVM's limit on direct memory. */
    public static final Setting<Long> BUFFER_BYTES = Setting.of("memory.bufferBytes", BYTES_OR_AUTO, "auto");

    public static final List<Setting<?>> ALL = List.of(BUFFER_BYTES, ALLOCATOR_BYTES, CACHE_BYTES, CACHE_ENTRIES);

    private MemorySettings() {}
}
