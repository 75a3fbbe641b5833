package dev.nettyrdma.internal.memory;

import dev.nettyrdma.internal.settings.Settings;

/** The direct memory that the process's connections may claim for windows and send buffers. Thread-safe. */
public final class BufferBudget {
    private final long limitBytes;

    public BufferBudget(long limitBytes) {
        this.limitBytes = limitBytes;
    }

    public static BufferBudget of(Settings settings) {
        return new BufferBudget(Runtime.getRuntime().maxMemory() / 4);
    }

    public long limitBytes() {
        return limitBytes;
    }
}
