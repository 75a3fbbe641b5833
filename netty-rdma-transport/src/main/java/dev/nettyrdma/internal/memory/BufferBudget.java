package dev.nettyrdma.internal.memory;

import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.settings.Syntax;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/**
 * The direct memory that the process's connections may claim. Thread-safe. Each claim may take only a fraction of what
 * is free, so claims get smaller as the budget fills and none is ever refused.
 *
 * <p>It has two equal pools, because credit stays claimed while a connection is idle and must not crowd out real bytes.
 */
public final class BufferBudget {
    /** Backs the credit of receive windows. */
    public final Pool windows;
    /** Holds bytes for readers that have paused: in send buffers, and beyond the window once the sender closes. */
    public final Pool backlogs;

    public BufferBudget(long limitBytes) {
        windows = new Pool(limitBytes / 2);
        backlogs = new Pool(limitBytes / 2);
    }

    public static BufferBudget of(Settings settings, long maxDirectBytes) {
        long bytes = settings.get(MemorySettings.BUFFER_BYTES);
        return new BufferBudget(bytes == Syntax.AUTO ? maxDirectBytes / 3 : bytes);
    }

    public long usedBytes() {
        return windows.usedBytes.get() + backlogs.usedBytes.get();
    }

    /** One half of the budget. */
    public static final class Pool {
        public final long limitBytes;

        private final AtomicLong usedBytes = new AtomicLong();
        private final AtomicInteger claims = new AtomicInteger();

        private Pool(long limitBytes) {
            this.limitBytes = limitBytes;
        }

        /** Returns what is not claimed, which is negative if fixed and minimal claims have overdrawn the pool. */
        public long freeBytes() {
            return limitBytes - usedBytes.get();
        }

        /** Returns what each connection with a claim would get if all got the same. */
        public long equalShareBytes() {
            return limitBytes / Math.max(1, claims.get());
        }

        /** Changes one connection's claim, and returns the new one. */
        public long changeClaim(long oldBytes, long newBytes) {
            if (newBytes != oldBytes) {
                usedBytes.addAndGet(newBytes - oldBytes);
                claims.addAndGet(Long.signum(newBytes) - Long.signum(oldBytes));
            }
            return newBytes;
        }
    }
}
