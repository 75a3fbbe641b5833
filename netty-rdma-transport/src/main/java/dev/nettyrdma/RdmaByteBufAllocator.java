package dev.nettyrdma;

import dev.nettyrdma.internal.memory.SlabPool;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.settings.Settings;
import io.netty.buffer.AbstractByteBufAllocator;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.ByteBufAllocatorMetric;
import io.netty.buffer.ByteBufAllocatorMetricProvider;

/**
 * Allocates direct buffers that an adapter can send without a copy. They come from slabs, each registered with a device
 * when it is first sent there. Once the slabs have used up the budget, further buffers are ordinary ones, which work
 * alike but are copied.
 *
 * <p>Thread-safe, and tied to no event loop. Each instance has its own budget and keeps its slabs until it is closed,
 * so share one.
 */
public final class RdmaByteBufAllocator extends AbstractByteBufAllocator
        implements ByteBufAllocatorMetricProvider, AutoCloseable {
    private final SlabPool pool;

    /** Creates an allocator whose budget is {@code netty.rdma.memory.allocatorBytes}. */
    public RdmaByteBufAllocator() {
        this(RdmaRuntime.get().knownMemory().allocatorBytes(new Settings()));
    }

    /** Creates an allocator whose slabs hold at most {@code budgetBytes}. */
    public RdmaByteBufAllocator(long budgetBytes) {
        this(budgetBytes, false);
    }

    private RdmaByteBufAllocator(long budgetBytes, boolean remoteRead) {
        super(true);
        pool = new SlabPool(RdmaRuntime.get().knownMemory(), budgetBytes, remoteRead);
    }

    /** Like {@link #remotelyReadable(long)}, with the budget {@code netty.rdma.memory.allocatorBytes}. */
    public static RdmaByteBufAllocator remotelyReadable() {
        return remotelyReadable(RdmaRuntime.get().knownMemory().allocatorBytes(new Settings()));
    }

    /**
     * Creates an allocator whose large buffers the receiver pulls with RDMA READ. A peer can then read whole slabs,
     * including buffers meant for others and released ones: use it only if every peer may see all its data.
     */
    public static RdmaByteBufAllocator remotelyReadable(long budgetBytes) {
        return new RdmaByteBufAllocator(budgetBytes, true);
    }

    @Override
    protected ByteBuf newDirectBuffer(int initialCapacity, int maxCapacity) {
        return pool.newBuffer(this, initialCapacity, maxCapacity);
    }

    @Override
    protected ByteBuf newHeapBuffer(int initialCapacity, int maxCapacity) {
        return ByteBufAllocator.DEFAULT.heapBuffer(initialCapacity, maxCapacity);
    }

    @Override
    public boolean isDirectBufferPooled() {
        return true;
    }

    /** Reports the bytes in slabs. Heap and ordinary buffers count towards {@link ByteBufAllocator#DEFAULT}. */
    @Override
    public ByteBufAllocatorMetric metric() {
        return new ByteBufAllocatorMetric() {
            @Override
            public long usedHeapMemory() {
                return 0;
            }

            @Override
            public long usedDirectMemory() {
                return pool.slabBytes();
            }
        };
    }

    /**
     * Frees each slab as soon as its buffers are released and no adapter uses it, without waiting for that. Existing
     * buffers stay valid and new ones are ordinary; both are copied from now on.
     */
    @Override
    public void close() {
        pool.close();
    }
}
