package dev.nettyrdma.internal.memory;

import org.jspecify.annotations.Nullable;

/** One registration. It holds a reference to its region. */
final class Piece extends Shared implements Pin {
    final PieceTable table;
    final int index;
    final long length;

    /** Set by a hit, and spares the piece from one round of eviction. A lost update only makes for a worse choice. */
    boolean recentlyUsed;

    /** Whether the cache holds a reference. Under the cache's lock. */
    boolean cached;

    // The eviction queue, under the cache's lock.
    @Nullable
    Piece older;

    @Nullable
    Piece newer;

    private final Registrar.Registration registration;
    private final int localKey;
    private final int remoteKey;
    private final long end;

    Piece(PieceTable table, int index, Registrar.Registration registration) {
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

    @Override
    public int localKey() {
        return localKey;
    }

    @Override
    public int remoteKey() {
        return remoteKey;
    }

    @Override
    public long end() {
        return end;
    }

    @Override
    void deallocate() {
        table.pieces.compareAndSet(index, this, null);
        registration.deregister().thenRun(table.region::release);
    }
}
