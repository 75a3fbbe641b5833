package dev.nettyrdma.internal.memory;

import dev.nettyrdma.internal.os.Pages;
import java.io.IOException;
import java.util.BitSet;

/** One mapping, handed out in runs of pages, lowest first. Its heap's lock guards it. */
final class Slab {
    /** The unit of allocation, whatever the kernel's page size is. */
    static final int PAGE_BYTES = 4096;

    final Region region;
    final long bytes;

    private final BitSet used = new BitSet();
    private final int pages;
    private int freePages;

    Slab(RegistrationCache cache, Region.Kind kind, long bytes, boolean remoteRead) throws IOException {
        this.bytes = bytes;
        pages = Math.toIntExact(bytes / PAGE_BYTES);
        freePages = pages;
        long address = Pages.map(bytes);
        cache.known.count(MemoryCounter.ALLOCATOR_BYTES, bytes);
        region = Region.open(cache, kind, Mem.segment(address, bytes), remoteRead, () -> {
            Pages.unmap(address, bytes);
            cache.known.count(MemoryCounter.ALLOCATOR_BYTES, -bytes);
        });
        // This reference stands for the slab's buffers, which may outlive the allocator.
        region.retain();
    }

    /** Returns the address of a run, or 0 if none is long enough. */
    long take(int count) {
        if (count > freePages) {
            return 0;
        }
        for (int first = used.nextClearBit(0); first <= pages - count; ) {
            int limit = used.nextSetBit(first);
            if (limit < 0 || limit - first >= count) {
                used.set(first, first + count);
                freePages -= count;
                return region.start + (long) first * PAGE_BYTES;
            }
            first = used.nextClearBit(limit);
        }
        return 0;
    }

    void give(long address, int count) {
        int first = (int) ((address - region.start) / PAGE_BYTES);
        used.clear(first, first + count);
        freePages += count;
    }

    boolean isEmpty() {
        return freePages == pages;
    }

    /** Frees an empty slab, as soon as no device uses it. */
    void discard() {
        region.close();
        region.release();
    }
}
