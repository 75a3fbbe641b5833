package dev.nettyrdma.internal.memory;

import java.util.concurrent.atomic.AtomicReferenceArray;
import org.jspecify.annotations.Nullable;

/** One region's registrations with one device. Pieces lie on a fixed grid, so a look-up is one division. */
final class PieceTable {
    static final long FIRST_PAUSE_NS = 10_000_000;
    static final long LONGEST_PAUSE_NS = 10_000_000_000L;

    /** Well inside the 32-bit length of a scatter-gather entry. */
    private static final long LARGEST_PIECE_BYTES = 1 << 30;

    /** Bounds the table of a mapping of many terabytes, whose pieces grow instead. */
    private static final int MOST_PIECES = 1 << 20;

    final Region region;
    final Registrar registrar;
    final AtomicReferenceArray<@Nullable Piece> pieces;

    /** Set, under the cache's lock, when the region closes or the device falls out of use. */
    boolean dropped;

    private final long pieceBytes;
    private volatile long pauseNs;
    private volatile long retryAtNs;

    PieceTable(Region region, Registrar registrar, long cachedPieceBytes) {
        this.region = region;
        this.registrar = registrar;
        long length = region.end - region.start;
        long wanted = region.kind == Region.Kind.KEPT ? length : cachedPieceBytes;
        pieceBytes = Math.min(Math.max(wanted, Math.ceilDiv(length, MOST_PIECES)), LARGEST_PIECE_BYTES);
        pieces = new AtomicReferenceArray<>(Math.toIntExact(Math.ceilDiv(length, pieceBytes)));
    }

    int indexOf(long address) {
        return (int) ((address - region.start) / pieceBytes);
    }

    long start(int index) {
        return region.start + index * pieceBytes;
    }

    long length(int index) {
        return Math.min(pieceBytes, region.end - start(index));
    }

    boolean isPaused(long nowNs) {
        return pauseNs != 0 && nowNs - retryAtNs < 0;
    }

    /** Threads may race here; the worst outcome is one attempt too many. */
    void refused(long nowNs) {
        long nextNs = Math.clamp(pauseNs * 2, FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
        retryAtNs = nowNs + nextNs;
        pauseNs = nextNs;
    }

    void accepted() {
        pauseNs = 0;
    }
}
