package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.internal.bindings.verbs.ibv_context_ops;
import dev.nettyrdma.internal.bindings.verbs.ibv_recv_wr;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.verbs.SendChain.Segments;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Builds a linked list of receive work requests, of one segment each, for one queue. Reused, by one thread. */
public final class ReceiveChain {
    private static final int CAPACITY = CompletionQueue.BATCH;
    private static final long ID = ibv_recv_wr.wr_id$offset();
    private static final long NEXT = ibv_recv_wr.next$offset();
    private static final long SEGMENT = ibv_recv_wr.sizeof();
    private static final long STRIDE = SEGMENT + Segments.BYTES;

    private final MemorySegment memory = Arena.ofAuto().allocate(CAPACITY * STRIDE + Long.BYTES, Long.BYTES);
    private MemorySegment post = MemorySegment.NULL;
    private long queue;
    private int size;

    public ReceiveChain() {
        for (int i = 0; i < CAPACITY; i++) {
            Mem.putLong(request(i) + ibv_recv_wr.sg_list$offset(), request(i) + SEGMENT);
            Mem.putInt(request(i) + ibv_recv_wr.num_sge$offset(), 1);
        }
    }

    public void postTo(Device device, SharedReceiveQueue shared) {
        post = device.operation(ibv_context_ops.post_srq_recv$offset());
        queue = shared.handle();
    }

    public void postTo(Device device, QueuePair queuePair) {
        post = device.operation(ibv_context_ops.post_recv$offset());
        queue = queuePair.handle();
    }

    public int size() {
        return size;
    }

    public boolean isFull() {
        return size == CAPACITY;
    }

    public void add(long id, long address, int length, int localKey) {
        if (isFull()) {
            throw new IllegalStateException("the chain is full");
        }
        long request = request(size++);
        Mem.putLong(request + ID, id);
        Mem.putLong(request + NEXT, request + STRIDE);
        Segments.write(request + SEGMENT, address, length, localKey);
    }

    /** Posts and empties the chain. Returns 0 or an error number. */
    public int post() {
        if (size == 0) {
            return 0;
        }
        Mem.putLong(request(size - 1) + NEXT, 0);
        size = 0;
        return Math.abs(Abi.call(post, queue, request(0), request(CAPACITY)));
    }

    private long request(int index) {
        return memory.address() + index * STRIDE;
    }
}
