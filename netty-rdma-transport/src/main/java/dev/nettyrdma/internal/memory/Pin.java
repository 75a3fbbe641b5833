package dev.nettyrdma.internal.memory;

/** Keeps a chunk of a region mapped, and registered with one device. Thread-safe; holders share one instance. */
public final class Pin extends AtomicRefCounted {
    final PinTable table;
    final int index;
    final long length;

    /** Set by a hit, and spares the pin from one round of eviction. A lost update only makes for a worse choice. */
    boolean recentlyUsed;

    /** Whether it was made ahead of its first use, which is then no hit. */
    boolean unused;
    /** Whether the cache holds a reference. Under the cache's lock. */
    boolean cached;

    private final Registrar.Registration registration;
    private final int localKey;
    private final int remoteKey;
    private final long end;

    Pin(PinTable table, int index, Registrar.Registration registration) {
        this.table = table;
        this.index = index;
        this.registration = registration;
        length = table.length(index);
        end = table.start(index) + length;
        localKey = registration.localKey();
        remoteKey = registration.remoteKey();
        table.region.retain();
    }

    boolean isEvictable() {
        return table.region.kind != Region.Kind.KEPT;
    }

    public int localKey() {
        return localKey;
    }

    public int remoteKey() {
        return remoteKey;
    }

    /** Returns the address just past what the keys cover. */
    public long end() {
        return end;
    }

    @Override
    void deallocate() {
        table.pins.compareAndSet(index, this, null);
        registration.deregister().thenRun(table.region::release);
    }
}
