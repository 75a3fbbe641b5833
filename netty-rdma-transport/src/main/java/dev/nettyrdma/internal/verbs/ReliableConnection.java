package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.internal.bindings.verbs.LibVerbs;
import dev.nettyrdma.internal.bindings.verbs.ibv_ah_attr;
import dev.nettyrdma.internal.bindings.verbs.ibv_global_route;
import dev.nettyrdma.internal.bindings.verbs.ibv_qp_attr;
import dev.nettyrdma.internal.bindings.verbs.ibv_qp_cap;
import dev.nettyrdma.internal.bindings.verbs.ibv_qp_init_attr;
import dev.nettyrdma.internal.os.CFunction;
import dev.nettyrdma.internal.os.ErrnoException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Creates and connects RC queue pairs. */
public final class ReliableConnection {
    private static final byte HOP_LIMIT = 64;
    /** 0.64 ms: how long a sender waits after finding no receive posted. */
    private static final byte RNR_TIMER = 12;

    private ReliableConnection() {}

    /** The way to the peer's port. With {@code global} false, only the LID and the service level count. */
    public record Route(
            int port,
            int gidIndex,
            boolean global,
            Gid peerGid,
            int peerLid,
            int serviceLevel,
            int trafficClass,
            int flowLabel) {}

    /** What the receiving half needs to know. */
    public record Responder(int peerQueuePair, int peerPsn, int mtuCode, int readDepth) {}

    /** What the sending half needs to know. */
    public record Requester(int psn, int readDepth, int timeout, int retryCount, int rnrRetryCount) {}

    /** The size of a queue pair. With a {@code receiveDepth} of 0, it draws on a shared receive queue. */
    public record Capacity(int sendDepth, int receiveDepth, int inlineBytes) {}

    /** Returns a queue pair in INIT. */
    public static QueuePair create(
            Device device,
            ThreadDomain domain,
            int port,
            int partitionIndex,
            CompletionQueue completions,
            @Nullable SharedReceiveQueue receives,
            Capacity wanted)
            throws ErrnoException {
        QueuePair queuePair;
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment init = ibv_qp_init_attr.allocate(arena);
            ibv_qp_init_attr.qp_type(init, LibVerbs.IBV_QPT_RC());
            ibv_qp_init_attr.send_cq(init, MemorySegment.ofAddress(completions.handle()));
            ibv_qp_init_attr.recv_cq(init, MemorySegment.ofAddress(completions.handle()));
            ibv_qp_init_attr.srq(init, MemorySegment.ofAddress(receives == null ? 0 : receives.handle()));
            MemorySegment capacity = ibv_qp_init_attr.cap(init);
            ibv_qp_cap.max_send_wr(capacity, wanted.sendDepth);
            ibv_qp_cap.max_recv_wr(capacity, wanted.receiveDepth);
            ibv_qp_cap.max_recv_sge(capacity, Math.min(1, wanted.receiveDepth));
            ibv_qp_cap.max_send_sge(capacity, SendChain.MAX_SEGMENTS);
            ibv_qp_cap.max_inline_data(capacity, wanted.inlineBytes);
            long handle = CFunction.call(LibVerbs.ibv_create_qp$address(), domain.protectionDomain(), init.address())
                    .pointerOrThrow("ibv_create_qp");
            queuePair = new QueuePair(device, handle, ibv_qp_cap.max_inline_data(capacity));
        }
        try {
            int mask = LibVerbs.IBV_QP_PKEY_INDEX() | LibVerbs.IBV_QP_PORT() | LibVerbs.IBV_QP_ACCESS_FLAGS();
            // These flags expose nothing by themselves: each registration says what a peer may do with its memory.
            int access = LibVerbs.IBV_ACCESS_REMOTE_READ() | LibVerbs.IBV_ACCESS_REMOTE_WRITE();
            queuePair.modify("INIT", LibVerbs.IBV_QPS_INIT(), mask, attributes -> {
                ibv_qp_attr.port_num(attributes, (byte) port);
                ibv_qp_attr.pkey_index(attributes, (short) partitionIndex);
                ibv_qp_attr.qp_access_flags(attributes, access);
            });
            return queuePair;
        } catch (ErrnoException e) {
            queuePair.close();
            throw e;
        }
    }

    /** Moves through RTR to RTS. On RoCE this blocks, for up to a second, while the kernel finds the peer's MAC. */
    public static void connect(QueuePair queuePair, Route route, Responder responder, Requester requester)
            throws ErrnoException {
        int receiveMask = LibVerbs.IBV_QP_AV()
                | LibVerbs.IBV_QP_PATH_MTU()
                | LibVerbs.IBV_QP_DEST_QPN()
                | LibVerbs.IBV_QP_RQ_PSN()
                | LibVerbs.IBV_QP_MAX_DEST_RD_ATOMIC()
                | LibVerbs.IBV_QP_MIN_RNR_TIMER();
        queuePair.modify("RTR", LibVerbs.IBV_QPS_RTR(), receiveMask, attributes -> {
            fill(ibv_qp_attr.ah_attr(attributes), route);
            ibv_qp_attr.path_mtu(attributes, responder.mtuCode);
            ibv_qp_attr.dest_qp_num(attributes, responder.peerQueuePair);
            ibv_qp_attr.rq_psn(attributes, responder.peerPsn);
            ibv_qp_attr.max_dest_rd_atomic(attributes, (byte) responder.readDepth);
            ibv_qp_attr.min_rnr_timer(attributes, RNR_TIMER);
        });
        int sendMask = LibVerbs.IBV_QP_SQ_PSN()
                | LibVerbs.IBV_QP_MAX_QP_RD_ATOMIC()
                | LibVerbs.IBV_QP_TIMEOUT()
                | LibVerbs.IBV_QP_RETRY_CNT()
                | LibVerbs.IBV_QP_RNR_RETRY();
        queuePair.modify("RTS", LibVerbs.IBV_QPS_RTS(), sendMask, attributes -> {
            ibv_qp_attr.sq_psn(attributes, requester.psn);
            ibv_qp_attr.max_rd_atomic(attributes, (byte) requester.readDepth);
            ibv_qp_attr.timeout(attributes, (byte) requester.timeout);
            ibv_qp_attr.retry_cnt(attributes, (byte) requester.retryCount);
            ibv_qp_attr.rnr_retry(attributes, (byte) requester.rnrRetryCount);
        });
    }

    private static void fill(MemorySegment address, Route route) {
        ibv_ah_attr.port_num(address, (byte) route.port);
        ibv_ah_attr.dlid(address, (short) route.peerLid);
        ibv_ah_attr.sl(address, (byte) route.serviceLevel);
        if (route.global) {
            ibv_ah_attr.is_global(address, (byte) 1);
            MemorySegment header = ibv_ah_attr.grh(address);
            ibv_global_route.dgid(header).copyFrom(MemorySegment.ofArray(route.peerGid.toBytes()));
            ibv_global_route.sgid_index(header, (byte) route.gidIndex);
            ibv_global_route.hop_limit(header, HOP_LIMIT);
            ibv_global_route.traffic_class(header, (byte) route.trafficClass);
            ibv_global_route.flow_label(header, route.flowLabel);
        }
    }
}
