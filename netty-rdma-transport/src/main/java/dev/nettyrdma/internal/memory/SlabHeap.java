package dev.nettyrdma.internal.memory;

import dev.nettyrdma.internal.os.Pages;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.SequencedSet;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Carves blocks out of slabs that together stay within a budget. Thread-safe; slabs are freed outside the lock. */
final class SlabHeap {
    private static final System.Logger LOGGER = System.getLogger(SlabHeap.class.getName());
    private static final long SMALLEST_SLAB_BYTES = 1 << 20;
    private static final long LARGEST_SLAB_BYTES = 16 << 20;

    final RegistrationCache cache;
    private final long budgetBytes;
    private final long pinnableBytes;
    private final long usualSlabBytes;
    private final boolean remoteRead;

    /** Smallest first, so that small buffers do not keep a huge slab from being used whole. */
    private final List<Slab> slabs = new ArrayList<>();

    private final List<SequencedSet<SlotPage>> pagesWithRoom = Stream.<SequencedSet<SlotPage>>generate(
                    LinkedHashSet::new)
            .limit(Block.SLOT_CLASSES)
            .toList();
    private long slabBytes;
    private boolean closed;

    /** A page cut into equal slots, at most 64. */
    static final class SlotPage {
        final Slab slab;
        final long address;
        final long allSlots;
        long freeSlots;

        SlotPage(Slab slab, long address, int slotBytes) {
            this.slab = slab;
            this.address = address;
            allSlots = -1L >>> (Long.SIZE - Slab.PAGE_BYTES / slotBytes);
            freeSlots = allSlots;
        }
    }

    /** @param pinnableBytes the most that may be pinned for good; slabs beyond it register through the cache */
    SlabHeap(RegistrationCache cache, long budgetBytes, long pinnableBytes, boolean remoteRead) {
        this.cache = cache;
        this.budgetBytes = Pages.roundDown(budgetBytes);
        this.pinnableBytes = pinnableBytes;
        this.remoteRead = remoteRead;
        long shareBytes = Math.min(budgetBytes, pinnableBytes) / 8;
        usualSlabBytes = Math.clamp(Long.highestOneBit(shareBytes), SMALLEST_SLAB_BYTES, LARGEST_SLAB_BYTES);
    }

    synchronized long slabBytes() {
        return slabBytes;
    }

    /** Returns null if there is no room. */
    synchronized @Nullable Block take(int sizeClass) {
        if (closed) {
            return null;
        }
        return sizeClass < Block.SLOT_CLASSES ? takeSlot(sizeClass) : takeRun(sizeClass - Block.SLOT_CLASSES + 1);
    }

    void give(Block block) {
        Slab slab = Objects.requireNonNull(block.slab);
        synchronized (this) {
            if (block.page != null) {
                giveSlot(block, block.page);
            } else {
                slab.give(block.address, (int) (block.bytes / Slab.PAGE_BYTES));
            }
            if (!closed || !slab.isEmpty()) {
                return;
            }
            unlist(slab);
        }
        slab.discard();
    }

    /** Frees empty slabs if that leaves budget for one of {@code bytes}, and no more of them than that takes. */
    void makeRoom(long bytes) {
        long mostBytes = budgetBytes - Pages.roundUp(bytes);
        List<Slab> empty = new ArrayList<>();
        synchronized (this) {
            long leftBytes = slabBytes;
            for (int i = 0; i < slabs.size() && leftBytes > mostBytes; i++) {
                if (slabs.get(i).isEmpty()) {
                    empty.add(slabs.get(i));
                    leftBytes -= slabs.get(i).bytes;
                }
            }
            if (leftBytes > mostBytes) {
                return;
            }
            empty.forEach(this::unlist);
        }
        empty.forEach(Slab::discard);
    }

    void close() {
        List<Slab> all;
        List<Slab> empty;
        synchronized (this) {
            closed = true;
            all = List.copyOf(slabs);
            empty = all.stream().filter(Slab::isEmpty).toList();
            empty.forEach(this::unlist);
        }
        all.forEach(slab -> slab.region.close());
        empty.forEach(Slab::discard);
    }

    private void unlist(Slab slab) {
        slabs.remove(slab);
        slabBytes -= slab.bytes;
    }

    private @Nullable Block takeRun(int pages) {
        long bytes = (long) pages * Slab.PAGE_BYTES;
        for (int i = 0; i < slabs.size(); i++) {
            long address = slabs.get(i).take(pages);
            if (address != 0) {
                return new Block(slabs.get(i), null, address, bytes);
            }
        }
        Slab slab = addSlab(Pages.roundUp(bytes));
        return slab == null ? null : new Block(slab, null, slab.take(pages), bytes);
    }

    private @Nullable Slab addSlab(long neededBytes) {
        long bytes = Math.min(Math.max(neededBytes, usualSlabBytes), budgetBytes - slabBytes);
        if (bytes < neededBytes) {
            return null;
        }
        long keptBytes = slabs.stream()
                .filter(slab -> slab.region.kind == Region.Kind.KEPT)
                .mapToLong(slab -> slab.bytes)
                .sum();
        Region.Kind kind = keptBytes + bytes <= pinnableBytes ? Region.Kind.KEPT : Region.Kind.CACHED;
        Slab slab;
        try {
            slab = new Slab(cache, kind, bytes, remoteRead);
        } catch (IOException e) {
            LOGGER.log(Level.DEBUG, "Using an ordinary buffer, as no slab could be mapped", e);
            return null;
        }
        slabs.add(slab);
        slabs.sort(Comparator.comparingLong(each -> each.bytes));
        slabBytes += bytes;
        return slab;
    }

    private @Nullable Block takeSlot(int sizeClass) {
        int slotBytes = Block.SMALLEST_BYTES << sizeClass;
        SequencedSet<SlotPage> pages = pagesWithRoom.get(sizeClass);
        if (pages.isEmpty()) {
            Block run = takeRun(1);
            if (run == null) {
                return null;
            }
            pages.add(new SlotPage(Objects.requireNonNull(run.slab), run.address, slotBytes));
        }
        SlotPage page = pages.getFirst();
        long slot = Long.numberOfTrailingZeros(page.freeSlots);
        page.freeSlots &= page.freeSlots - 1;
        if (page.freeSlots == 0) {
            pages.removeFirst();
        }
        return new Block(page.slab, page, page.address + slot * slotBytes, slotBytes);
    }

    private void giveSlot(Block block, SlotPage page) {
        SequencedSet<SlotPage> pages = pagesWithRoom.get(Block.sizeClass(block.bytes));
        page.freeSlots |= 1L << (int) ((block.address - page.address) / block.bytes);
        if (page.freeSlots == page.allSlots) {
            pages.remove(page);
            page.slab.give(page.address, 1);
        } else {
            pages.add(page);
        }
    }
}
