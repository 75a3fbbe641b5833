package dev.nettyrdma.internal.memory;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.util.Recycler;
import java.nio.ByteBuffer;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A recycled buffer over a {@link Block}. */
final class SlabByteBuf extends NativeByteBuf {
    private static final Recycler<SlabByteBuf> RECYCLER = new Recycler<>() {
        @Override
        protected SlabByteBuf newObject(Handle<SlabByteBuf> handle) {
            return new SlabByteBuf(handle);
        }
    };

    private final Recycler.Handle<SlabByteBuf> handle;
    private ByteBufAllocator owner = ByteBufAllocator.DEFAULT;
    private @Nullable SlabPool pool;
    private @Nullable Block block;
    private int capacity;

    private SlabByteBuf(Recycler.Handle<SlabByteBuf> handle) {
        this.handle = handle;
    }

    static SlabByteBuf newInstance(SlabPool pool, ByteBufAllocator owner, int capacity, int maxCapacity) {
        Block block = pool.allocate(capacity);
        SlabByteBuf buffer = RECYCLER.get();
        buffer.owner = owner;
        buffer.pool = pool;
        buffer.block = block;
        buffer.address = block.address;
        buffer.capacity = capacity;
        buffer.maxCapacity(maxCapacity);
        buffer.resetRefCnt();
        buffer.clear().markReaderIndex().markWriterIndex();
        return buffer;
    }

    @Override
    public ByteBufAllocator alloc() {
        return owner;
    }

    @Override
    public int capacity() {
        return capacity;
    }

    @Override
    public int maxFastWritableBytes() {
        return (int) Math.min(block == null ? 0 : block.bytes, maxCapacity()) - writerIndex();
    }

    @Override
    public ByteBuf capacity(int newCapacity) {
        checkNewCapacity(newCapacity);
        trimIndicesToCapacity(newCapacity);
        Block old = Objects.requireNonNull(block);
        // A buffer that shrinks to a fraction moves too, so that it does not sit on scarce memory.
        boolean wasteful = newCapacity < capacity && old.bytes > Slab.PAGE_BYTES && newCapacity <= old.bytes / 2;
        if (newCapacity > old.bytes || (wasteful && refCnt() == 1)) {
            move(old, newCapacity);
        }
        capacity = newCapacity;
        return this;
    }

    private void move(Block old, int newCapacity) {
        SlabPool from = Objects.requireNonNull(pool);
        Block fresh = from.allocate(newCapacity);
        Mem.copy(old.address, fresh.address, Math.min(capacity, newCapacity));
        block = fresh;
        address = fresh.address;
        if (refCnt() == 1) {
            from.free(old);
        } else {
            // The other reference may be a write in flight, and the device reads from the old address.
            fresh.next = old;
        }
    }

    @Override
    public ByteBuffer internalNioBuffer(int index, int length) {
        checkIndex(index, length);
        return Objects.requireNonNull(block).view(index, length);
    }

    @Override
    protected void deallocate() {
        Objects.requireNonNull(pool).free(block);
        pool = null;
        block = null;
        handle.recycle(this);
    }
}
