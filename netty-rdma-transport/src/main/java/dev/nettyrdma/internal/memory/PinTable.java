package dev.nettyrdma.internal.memory;

import java.util.concurrent.atomic.AtomicReferenceArray;
import org.jspecify.annotations.Nullable;

/** One region's registrations with one device. Chunks lie on a fixed grid, so a look-up is one division. */
final class PinTable {
    static final long FIRST_PAUSE_NS = 10_000_000;
    static final long LONGEST_PAUSE_NS = 10_000_000_000L;

    /** Well inside the 32-bit length of a scatter-gather entry. */
    private static final long LARGEST_CHUNK_BYTES = 1 << 30;

    /** Bounds the table of a mapping of many terabytes, whose chunks grow instead. */
    private static final int MOST_CHUNKS = 1 << 20;

    final Region region;
    final Registrar registrar;
    final AtomicReferenceArray<@Nullable Pin> pins;

    /** Set, under the cache's lock, when the region closes or the device falls out of use. */
    boolean dropped;

    private final long chunkBytes;
    private volatile long pauseNs;
    private volatile long retryAtNs;

    PinTable(Region region, Registrar registrar, long cachedChunkBytes) {
        this.region = region;
        this.registrar = registrar;
        long length = region.end - region.start;
        long wanted = region.kind == Region.Kind.KEPT ? length : cachedChunkBytes;
        chunkBytes = Math.min(Math.max(wanted, Math.ceilDiv(length, MOST_CHUNKS)), LARGEST_CHUNK_BYTES);
        pins = new AtomicReferenceArray<>(Math.toIntExact(Math.ceilDiv(length, chunkBytes)));
    }

    int indexOf(long address) {
        return (int) ((address - region.start) / chunkBytes);
    }

    long start(int index) {
        return region.start + index * chunkBytes;
    }

    long length(int index) {
        return Math.min(chunkBytes, region.end - start(index));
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
