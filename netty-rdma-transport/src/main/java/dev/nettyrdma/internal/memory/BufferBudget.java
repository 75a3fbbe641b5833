package dev.nettyrdma.internal.memory;

import dev.nettyrdma.internal.netty.NettyInternals;
import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.settings.Syntax;
import java.util.concurrent.atomic.AtomicLong;

/**
 * The direct memory that the process's connections may claim for windows and send buffers.
 * Thread-safe.
 *
 * <p>Each claim may take only a fraction of what is free, so claims get smaller as the budget fills and none is ever
 * refused. The upper half is kept for readers that keep up.
 */
public final class BufferBudget {
    /** {@code auto} is a quarter of the JVM's limit on direct memory. */
    public static final Setting<Long> BUFFER_MEMORY =
            Setting.of("memory.bufferBytes", Syntax.longSize(0, 1L << 50).orAuto((long) Syntax.AUTO), "auto");

    private final long limitBytes;
    private final AtomicLong usedBytes = new AtomicLong();

    public BufferBudget(long limitBytes) {
        this.limitBytes = limitBytes;
    }

    public static BufferBudget of(Settings settings) {
        long bytes = settings.get(BUFFER_MEMORY);
        return new BufferBudget(bytes == Syntax.AUTO ? NettyInternals.maxDirectMemoryBytes() / 4 : bytes);
    }

    public long usedBytes() {
        return usedBytes.get();
    }

    /** Returns what is not claimed, which is negative if fixed and minimal windows have overdrawn the budget. */
    public long freeBytes() {
        return limitBytes - usedBytes.get();
    }

    /** Returns what is free in the lower half, from which first windows and send buffers are taken. */
    public long spareBytes() {
        return freeBytes() - limitBytes / 2;
    }

    /** Changes one connection's claim, and returns the new one. */
    public long changeClaim(long oldBytes, long newBytes) {
        if (newBytes != oldBytes) {
            usedBytes.addAndGet(newBytes - oldBytes);
        }
        return newBytes;
    }
}
