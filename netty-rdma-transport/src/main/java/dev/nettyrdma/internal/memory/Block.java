package dev.nettyrdma.internal.memory;

import io.netty.buffer.ByteBuf;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.jspecify.annotations.Nullable;

/** The memory behind one buffer: a run of a slab's pages, a slot in one of its pages, or an ordinary buffer. */
final class Block {
    static final int SMALLEST_BYTES = 64;

    /** Sizes up to half a page are powers of two, and share a page with others of their size. */
    static final int SLOT_CLASSES = Integer.numberOfTrailingZeros(Slab.PAGE_BYTES / SMALLEST_BYTES);

    final long address;
    final long bytes;
    final @Nullable Slab slab;
    final SlabHeap.@Nullable SlotPage page;
    final @Nullable ByteBuf ordinary;

    /** Where the block goes when it is freed: to the thread that allocated it, which will want another. */
    int stripe;

    /** Links the blocks in a stripe, or those that a buffer has outgrown. */
    @Nullable
    Block next;

    private @Nullable ByteBuffer view;

    Block(Slab slab, SlabHeap.@Nullable SlotPage page, long address, long bytes) {
        this.slab = slab;
        this.page = page;
        this.address = address;
        this.bytes = bytes;
        ordinary = null;
    }

    Block(ByteBuf ordinary) {
        this.ordinary = ordinary;
        address = Buffers.address(ordinary);
        bytes = ordinary.capacity();
        slab = null;
        page = null;
    }

    /** Numbers the sizes that blocks come in: the slot sizes, then one for each count of pages. */
    static int sizeClass(long bytes) {
        if (bytes > Slab.PAGE_BYTES / 2) {
            return SLOT_CLASSES + (int) ((bytes - 1) / Slab.PAGE_BYTES);
        }
        return Long.SIZE - Long.numberOfLeadingZeros(Math.max(bytes - 1, 0) / SMALLEST_BYTES);
    }

    /** Returns the block's one reusable view. */
    ByteBuffer view(int index, int length) {
        if (view == null) {
            view = Mem.buffer(address, (int) Math.min(bytes, Integer.MAX_VALUE - 8));
        }
        return view.clear().limit(index + length).position(index).order(ByteOrder.BIG_ENDIAN);
    }
}
