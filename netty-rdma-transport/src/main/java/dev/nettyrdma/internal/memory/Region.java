package dev.nettyrdma.internal.memory;

import java.lang.System.Logger.Level;
import java.lang.foreign.MemorySegment;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * One contiguous range of known memory. Its owner holds a reference until {@link #close()}, and every lease and
 * registration holds another; the last to go frees the memory.
 */
final class Region extends AtomicRefCounted implements Lease {
    private static final System.Logger LOGGER = System.getLogger(Region.class.getName());

    enum Kind {
        /** Registered whole and never evicted: the allocator's budget bounds it. */
        KEPT,
        /** Registered in chunks, within the cache's bounds. */
        CACHED,
        /** Like {@link #CACHED}, but the application frees it. */
        FOREIGN
    }

    final RegistrationCache cache;
    final Kind kind;
    final long start;
    final long end;
    final int access;

    /** One for each device that has used the region. Only the cache changes it. */
    volatile PinTable[] tables = {};

    // Holding the scope also keeps the collector from freeing an automatic arena.
    private final MemorySegment.Scope scope;
    private final Runnable free;
    private final Set<CloseListener> listeners = new LinkedHashSet<>();
    private volatile boolean closed;

    private Region(RegistrationCache cache, Kind kind, MemorySegment memory, boolean remoteRead, Runnable free) {
        this.cache = cache;
        this.kind = kind;
        this.free = free;
        start = memory.address();
        end = start + memory.byteSize();
        scope = memory.scope();
        access = (memory.isReadOnly() ? Registrar.LOCAL_READ : Registrar.LOCAL_WRITE)
                | (remoteRead ? Registrar.REMOTE_READ : 0);
    }

    /** Makes {@code memory} known. {@code free} runs once it is closed and nothing uses it, on any thread. */
    static Region open(RegistrationCache cache, Kind kind, MemorySegment memory, boolean remoteRead, Runnable free) {
        if (!memory.isNative()) {
            throw new IllegalArgumentException(
                    "a heap segment can move, so a device cannot use it; allocate from an RdmaArena");
        }
        if (memory.address() <= 0 || memory.byteSize() == 0 || memory.address() + memory.byteSize() < 0) {
            throw new IllegalArgumentException(
                    "a device cannot use %d bytes at address 0x%x; give a segment with a real address and size"
                            .formatted(memory.byteSize(), memory.address()));
        }
        if (!memory.scope().isAlive()) {
            throw new IllegalStateException("the segment's arena is already closed");
        }
        Region region = new Region(cache, kind, memory, remoteRead, free);
        cache.known.add(region);
        return region;
    }

    boolean isForeign() {
        return kind == Kind.FOREIGN;
    }

    /** The scope catches an application that closed its own arena before the handle. */
    boolean isUsable() {
        return !closed && scope.isAlive();
    }

    @Override
    public boolean isReadOnly() {
        return (access & Registrar.LOCAL_WRITE) == 0;
    }

    @Override
    public boolean isClosed() {
        return closed;
    }

    @Override
    public Runnable onClose(Runnable action) {
        CloseListener listener = new CloseListener(action);
        synchronized (listeners) {
            if (!closed) {
                listeners.add(listener);
                return listener;
            }
        }
        action.run();
        return listener;
    }

    /** Gives up the owner's reference. Never waits, and may be repeated. */
    void close() {
        List<CloseListener> due;
        synchronized (listeners) {
            if (closed) {
                return;
            }
            closed = true;
            due = List.copyOf(listeners);
            listeners.clear();
        }
        cache.known.remove(this);
        for (CloseListener listener : due) {
            try {
                listener.action.run();
            } catch (RuntimeException e) {
                LOGGER.log(Level.WARNING, "A user of closed memory could not be told", e);
            }
        }
        cache.forget(this);
        release();
    }

    @Override
    void deallocate() {
        free.run();
    }

    /** Running it cancels its action. */
    private final class CloseListener implements Runnable {
        final Runnable action;

        CloseListener(Runnable action) {
            this.action = action;
        }

        @Override
        public void run() {
            synchronized (listeners) {
                listeners.remove(this);
            }
        }
    }
}
