package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.internal.bindings.efa.LibEfa;
import dev.nettyrdma.internal.bindings.efa.efadv_qp_init_attr;
import dev.nettyrdma.internal.bindings.verbs.LibVerbs;
import dev.nettyrdma.internal.bindings.verbs.ibv_qp_attr;
import dev.nettyrdma.internal.bindings.verbs.ibv_qp_cap;
import dev.nettyrdma.internal.bindings.verbs.ibv_qp_ex;
import dev.nettyrdma.internal.bindings.verbs.ibv_qp_init_attr_ex;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.os.CFunction;
import dev.nettyrdma.internal.os.ErrnoException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** An SRD queue pair in RTS. Sends go through a {@link SendChain}; EFA takes RDMA only through {@code ibv_wr_*}. */
public final class EfaQueuePair extends QueuePair {
    static final byte PORT = 1;

    /** Few, so that a receiver that has stopped gives the shared send queue's slots back. */
    private static final byte RNR_RETRIES = 3;

    private final long extended;
    private final MemorySegment start;
    private final MemorySegment read;
    private final MemorySegment write;
    private final MemorySegment setSegment;
    private final MemorySegment setAddress;
    private final MemorySegment complete;

    public EfaQueuePair(
            Device device, EfaLimits limits, CompletionQueue completions, int sendDepth, int receiveDepth, int queueKey)
            throws ErrnoException {
        super(device, create(device, limits, completions, sendDepth, receiveDepth), 0);
        try {
            makeReady(limits, queueKey);
            extended =
                    CFunction.call(LibVerbs.ibv_qp_to_qp_ex$address(), handle()).pointerOrThrow("ibv_qp_to_qp_ex");
        } catch (ErrnoException e) {
            close();
            throw e;
        }
        long fields = extended + Abi.BEHIND_MUTEX;
        start = Abi.function(fields + ibv_qp_ex.wr_start$offset());
        read = Abi.function(fields + ibv_qp_ex.wr_rdma_read$offset());
        write = Abi.function(fields + ibv_qp_ex.wr_rdma_write$offset());
        setSegment = Abi.function(fields + ibv_qp_ex.wr_set_sge$offset());
        setAddress = Abi.function(fields + ibv_qp_ex.wr_set_ud_addr$offset());
        complete = Abi.function(fields + ibv_qp_ex.wr_complete$offset());
    }

    /** Starts one RDMA READ or WRITE, which the device's limits must allow. {@link #finishRdma} follows at once. */
    public void beginRdma(long id, boolean isWrite, long remoteAddress, int remoteKey) {
        Abi.call(start, extended, 0, 0, 0);
        Mem.putLong(extended + Abi.BEHIND_MUTEX + ibv_qp_ex.wr_id$offset(), id);
        Mem.putInt(extended + Abi.BEHIND_MUTEX + ibv_qp_ex.wr_flags$offset(), SendChain.SIGNALED);
        Abi.call(isWrite ? write : read, extended, Integer.toUnsignedLong(remoteKey), remoteAddress, 0);
    }

    /** Posts the request that was begun. Returns 0 or an error number. */
    public int finishRdma(long address, int length, int localKey, long addressHandle, int peerQpn, int peerKey) {
        Abi.call(setSegment, extended, Integer.toUnsignedLong(localKey), address, length);
        Abi.call(setAddress, extended, addressHandle, peerQpn, Integer.toUnsignedLong(peerKey));
        return Math.abs(Abi.call(complete, extended, 0, 0));
    }

    private static long create(
            Device device, EfaLimits limits, CompletionQueue completions, int sendDepth, int receiveDepth)
            throws ErrnoException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment init = ibv_qp_init_attr_ex.allocate(arena);
            ibv_qp_init_attr_ex.qp_type(init, LibVerbs.IBV_QPT_DRIVER());
            ibv_qp_init_attr_ex.comp_mask(
                    init, LibVerbs.IBV_QP_INIT_ATTR_PD() | LibVerbs.IBV_QP_INIT_ATTR_SEND_OPS_FLAGS());
            ibv_qp_init_attr_ex.pd(init, MemorySegment.ofAddress(device.protectionDomain()));
            ibv_qp_init_attr_ex.send_cq(init, MemorySegment.ofAddress(completions.handle()));
            ibv_qp_init_attr_ex.recv_cq(init, MemorySegment.ofAddress(completions.handle()));
            ibv_qp_init_attr_ex.send_ops_flags(
                    init,
                    LibVerbs.IBV_QP_EX_WITH_SEND()
                            | (limits.canRead() ? LibVerbs.IBV_QP_EX_WITH_RDMA_READ() : 0)
                            | (limits.canWrite() ? LibVerbs.IBV_QP_EX_WITH_RDMA_WRITE() : 0));
            MemorySegment capacity = ibv_qp_init_attr_ex.cap(init);
            ibv_qp_cap.max_send_wr(capacity, sendDepth);
            ibv_qp_cap.max_send_sge(capacity, SendChain.MAX_SEGMENTS);
            ibv_qp_cap.max_recv_wr(capacity, receiveDepth);
            ibv_qp_cap.max_recv_sge(capacity, 1);
            MemorySegment efa = efadv_qp_init_attr.allocate(arena);
            efadv_qp_init_attr.driver_qp_type(efa, LibEfa.EFADV_QP_DRIVER_TYPE_SRD());
            return CFunction.call(
                            LibEfa.efadv_create_qp_ex$address(),
                            device.context(),
                            init.address(),
                            efa.address(),
                            efa.byteSize())
                    .pointerOrThrow("efadv_create_qp_ex");
        }
    }

    private void makeReady(EfaLimits limits, int queueKey) throws ErrnoException {
        int initMask = LibVerbs.IBV_QP_PKEY_INDEX() | LibVerbs.IBV_QP_PORT() | LibVerbs.IBV_QP_QKEY();
        modify("INIT", LibVerbs.IBV_QPS_INIT(), initMask, attributes -> {
            ibv_qp_attr.port_num(attributes, PORT);
            ibv_qp_attr.qkey(attributes, queueKey);
        });
        modify("RTR", LibVerbs.IBV_QPS_RTR(), 0, attributes -> {});
        int sendMask = LibVerbs.IBV_QP_SQ_PSN() | (limits.canLimitRnrRetries() ? LibVerbs.IBV_QP_RNR_RETRY() : 0);
        modify("RTS", LibVerbs.IBV_QPS_RTS(), sendMask, attributes -> ibv_qp_attr.rnr_retry(attributes, RNR_RETRIES));
    }
}
