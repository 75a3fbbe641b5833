package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.internal.bindings.verbs.ibv_wc;
import dev.nettyrdma.internal.memory.Mem;
import java.util.List;

/** Reads an {@code ibv_wc}. One that failed has only its id, status, queue pair number and vendor error. */
public final class WorkCompletion {
    public static final int SUCCESS = 0;

    /** {@code enum ibv_wc_status}, whose values are the kernel's ABI. */
    private static final List<String> STATUSES = List.of(
            "SUCCESS",
            "LOC_LEN_ERR",
            "LOC_QP_OP_ERR",
            "LOC_EEC_OP_ERR",
            "LOC_PROT_ERR",
            "WR_FLUSH_ERR",
            "MW_BIND_ERR",
            "BAD_RESP_ERR",
            "LOC_ACCESS_ERR",
            "REM_INV_REQ_ERR",
            "REM_ACCESS_ERR",
            "REM_OP_ERR",
            "RETRY_EXC_ERR",
            "RNR_RETRY_EXC_ERR",
            "LOC_RDD_VIOL_ERR",
            "REM_INV_RD_REQ_ERR",
            "REM_ABORT_ERR",
            "INV_EECN_ERR",
            "INV_EEC_STATE_ERR",
            "FATAL_ERR",
            "RESP_TIMEOUT_ERR",
            "GENERAL_ERR");

    private static final long ID = ibv_wc.wr_id$offset();
    private static final long STATUS = ibv_wc.status$offset();
    private static final long VENDOR_ERROR = ibv_wc.vendor_err$offset();
    private static final long LENGTH = ibv_wc.byte_len$offset();
    private static final long QUEUE_PAIR = ibv_wc.qp_num$offset();

    private WorkCompletion() {}

    public static long id(long completion) {
        return Mem.getLong(completion + ID);
    }

    public static int status(long completion) {
        return Mem.getInt(completion + STATUS);
    }

    public static int vendorError(long completion) {
        return Mem.getInt(completion + VENDOR_ERROR);
    }

    public static int length(long completion) {
        return Mem.getInt(completion + LENGTH);
    }

    public static int queuePair(long completion) {
        return Mem.getInt(completion + QUEUE_PAIR);
    }

    /** Returns the name that follows {@code IBV_WC_}. */
    public static String statusName(int status) {
        return status >= 0 && status < STATUSES.size() ? STATUSES.get(status) : "UNKNOWN";
    }
}
