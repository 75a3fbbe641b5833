package dev.nettyrdma.internal.runtime;

import dev.nettyrdma.internal.memory.BufferBudget;
import dev.nettyrdma.internal.memory.PinnedBudget;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stats.StatsRegistry;
import org.jspecify.annotations.Nullable;

/**
 * The budgets and counters of {@link RdmaRuntime}. The agent loads a copy of the transport for each Netty in a process,
 * but this class only once, so that the copies share them. Nothing that it refers to may use Netty.
 */
public final class SharedState {
    private static final SharedState INSTANCE = new SharedState();

    private final StatsRegistry stats = new StatsRegistry();
    private final PinnedBudget pinnedBudget = new PinnedBudget();
    private @Nullable BufferBudget bufferBudget;

    private SharedState() {}

    public static SharedState get() {
        return INSTANCE;
    }

    public StatsRegistry stats() {
        return stats;
    }

    public PinnedBudget pinnedBudget() {
        return pinnedBudget;
    }

    /** {@code maxDirectBytes} is the JVM's limit on direct memory. */
    public synchronized BufferBudget bufferBudget(long maxDirectBytes) {
        if (bufferBudget == null) {
            bufferBudget = BufferBudget.of(new Settings(), maxDirectBytes);
        }
        return bufferBudget;
    }
}
