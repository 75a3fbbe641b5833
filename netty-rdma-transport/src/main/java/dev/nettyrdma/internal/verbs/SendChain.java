package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.internal.bindings.verbs.LibVerbs;
import dev.nettyrdma.internal.bindings.verbs.ibv_context_ops;
import dev.nettyrdma.internal.bindings.verbs.ibv_send_wr;
import dev.nettyrdma.internal.bindings.verbs.ibv_sge;
import dev.nettyrdma.internal.memory.Mem;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Builds a linked list of send work requests for one {@code ibv_post_send}. Reused, by one thread. */
public final class SendChain {
    public static final int CAPACITY = 64;
    public static final int MAX_SEGMENTS = 2;

    public static final int SEND = LibVerbs.IBV_WR_SEND();
    public static final int RDMA_READ = LibVerbs.IBV_WR_RDMA_READ();
    public static final int RDMA_WRITE = LibVerbs.IBV_WR_RDMA_WRITE();

    public static final int SIGNALED = LibVerbs.IBV_SEND_SIGNALED();
    /** The post copies the data, which need not be registered. */
    public static final int INLINE = LibVerbs.IBV_SEND_INLINE();

    private static final long ID = ibv_send_wr.wr_id$offset();
    private static final long NEXT = ibv_send_wr.next$offset();
    private static final long SEGMENT_COUNT = ibv_send_wr.num_sge$offset();
    private static final long OPCODE = ibv_send_wr.opcode$offset();
    private static final long FLAGS = ibv_send_wr.send_flags$offset();
    private static final long REMOTE_ADDRESS = ibv_send_wr.wr$offset() + ibv_send_wr.wr.rdma.remote_addr$offset();
    private static final long REMOTE_KEY = ibv_send_wr.wr$offset() + ibv_send_wr.wr.rdma.rkey$offset();
    private static final long ADDRESS_HANDLE = ibv_send_wr.wr$offset() + ibv_send_wr.wr.ud.ah$offset();
    private static final long REMOTE_QPN = ibv_send_wr.wr$offset() + ibv_send_wr.wr.ud.remote_qpn$offset();
    private static final long REMOTE_QKEY = ibv_send_wr.wr$offset() + ibv_send_wr.wr.ud.remote_qkey$offset();
    private static final long SEGMENTS = ibv_send_wr.sizeof();
    /** Each request is followed by its segments. */
    private static final long STRIDE = SEGMENTS + MAX_SEGMENTS * Segments.BYTES;

    private final MemorySegment memory = Arena.ofAuto().allocate(CAPACITY * STRIDE + Long.BYTES, Long.BYTES);
    private final MemorySegment post;
    private long last;
    private int size;
    private int accepted;

    public SendChain(Device device) {
        post = device.operation(ibv_context_ops.post_send$offset());
        for (int i = 0; i < CAPACITY; i++) {
            Mem.putLong(request(i) + ibv_send_wr.sg_list$offset(), request(i) + SEGMENTS);
        }
    }

    public int size() {
        return size;
    }

    public boolean isFull() {
        return size == CAPACITY;
    }

    /** Appends a request with no segments yet. The calls below apply to it. */
    public void add(long id, int opcode, int flags) {
        if (isFull()) {
            throw new IllegalStateException("the chain is full");
        }
        long request = request(size);
        if (size++ > 0) {
            Mem.putLong(last + NEXT, request);
        }
        last = request;
        Mem.putLong(request + ID, id);
        Mem.putLong(request + NEXT, 0);
        Mem.putInt(request + SEGMENT_COUNT, 0);
        Mem.putInt(request + OPCODE, opcode);
        Mem.putInt(request + FLAGS, flags);
    }

    /** Adds local memory. An empty segment is left out, because some adapters read its length as 2 GiB. */
    public void segment(long address, int length, int localKey) {
        if (length > 0) {
            int count = Mem.getInt(last + SEGMENT_COUNT);
            assert count < MAX_SEGMENTS;
            Segments.write(last + SEGMENTS + count * Segments.BYTES, address, length, localKey);
            Mem.putInt(last + SEGMENT_COUNT, count + 1);
        }
    }

    public void remoteMemory(long address, int key) {
        Mem.putLong(last + REMOTE_ADDRESS, address);
        Mem.putInt(last + REMOTE_KEY, key);
    }

    public void destination(long addressHandle, int queuePair, int queueKey) {
        Mem.putLong(last + ADDRESS_HANDLE, addressHandle);
        Mem.putInt(last + REMOTE_QPN, queuePair);
        Mem.putInt(last + REMOTE_QKEY, queueKey);
    }

    public void signal() {
        Mem.putInt(last + FLAGS, Mem.getInt(last + FLAGS) | SIGNALED);
    }

    /** Posts and empties the chain, which is not empty. Returns 0 or an error number. */
    public int post(QueuePair queuePair) {
        long firstRefused = request(CAPACITY);
        Mem.putLong(firstRefused, request(0));
        int error = Abi.call(post, queuePair.handle(), request(0), firstRefused);
        accepted = error == 0 ? size : Math.clamp((Mem.getLong(firstRefused) - request(0)) / STRIDE, 0, size);
        size = 0;
        return Math.abs(error);
    }

    /** Returns how many requests the last post handed to the adapter. After an error they are still in flight. */
    public int accepted() {
        return accepted;
    }

    public void clear() {
        size = 0;
    }

    private long request(int index) {
        return memory.address() + index * STRIDE;
    }

    /** Writes an {@code ibv_sge}. */
    static final class Segments {
        static final long BYTES = ibv_sge.sizeof();

        private static final long ADDRESS = ibv_sge.addr$offset();
        private static final long LENGTH = ibv_sge.length$offset();
        private static final long KEY = ibv_sge.lkey$offset();

        private Segments() {}

        static void write(long segment, long address, int length, int localKey) {
            Mem.putLong(segment + ADDRESS, address);
            Mem.putInt(segment + LENGTH, length);
            Mem.putInt(segment + KEY, localKey);
        }
    }
}
