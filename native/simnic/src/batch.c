/* The ibv_wr_* calls, after ibv_wr_post(3). A batch is built without the lock, and posted whole or not at all. */
#include "sim.h"

struct draft {
    struct request request;
    bool has_data;
    struct ibv_sge sges[]; /* inline data follows the first */
};

struct batch {
    bool open, overflowed;
    const char *mistake;
    uint32_t count;
    size_t stride;
    _Alignas(struct draft) char drafts[];
};

static struct qp *qp_of(struct ibv_qp_ex *ibv) {
    return CONTAINER(ibv, struct qp, ibv);
}

static struct draft *draft_at(struct batch *batch, uint32_t index) {
    return (struct draft *) (batch->drafts + index * batch->stride);
}

bool batch_is_open(const struct qp *qp) {
    return qp->batch && qp->batch->open;
}

static void report(const char *message) {
    LOCK_SCOPE;
    violation("%s", message);
}

/* The open batch, unless it has already failed. */
static struct batch *building(struct ibv_qp_ex *ibv) {
    struct qp *qp = qp_of(ibv);
    if (!batch_is_open(qp)) {
        report("an ibv_wr_* call came without ibv_wr_start");
        return NULL;
    }
    return qp->batch->mistake || qp->batch->overflowed ? NULL : qp->batch;
}

static struct draft *current(struct ibv_qp_ex *ibv) {
    struct batch *batch = building(ibv);
    if (batch && batch->count == 0) {
        batch->mistake = "a setter came before the operation";
        return NULL;
    }
    return batch ? draft_at(batch, batch->count - 1) : NULL;
}

static void begin(struct ibv_qp_ex *ibv, uint64_t op, struct request request) {
    struct batch *batch = building(ibv);
    if (!batch) {
        return;
    }
    if (!(qp_of(ibv)->send_ops & op)) {
        batch->mistake = "the operation is not among the QP's send_ops_flags";
    } else if (batch->count == qp_of(ibv)->attr.cap.max_send_wr) {
        batch->overflowed = true;
    } else {
        struct draft *draft = draft_at(batch, batch->count++);
        request.wr_id = ibv->wr_id;
        request.flags = ibv->wr_flags & ~IBV_SEND_INLINE; /* the data setter decides that */
        request.sges = draft->sges;
        *draft = (struct draft) {.request = request};
    }
}

static void wr_send(struct ibv_qp_ex *ibv) {
    begin(ibv, IBV_QP_EX_WITH_SEND, (struct request) {.opcode = IBV_WR_SEND});
}

static void wr_send_imm(struct ibv_qp_ex *ibv, __be32 imm) {
    begin(ibv, IBV_QP_EX_WITH_SEND_WITH_IMM, (struct request) {.opcode = IBV_WR_SEND_WITH_IMM, .imm = imm});
}

static void wr_rdma_read(struct ibv_qp_ex *ibv, uint32_t rkey, uint64_t address) {
    begin(ibv, IBV_QP_EX_WITH_RDMA_READ,
          (struct request) {.opcode = IBV_WR_RDMA_READ, .rkey = rkey, .remote_addr = address});
}

static void wr_rdma_write(struct ibv_qp_ex *ibv, uint32_t rkey, uint64_t address) {
    begin(ibv, IBV_QP_EX_WITH_RDMA_WRITE,
          (struct request) {.opcode = IBV_WR_RDMA_WRITE, .rkey = rkey, .remote_addr = address});
}

static void wr_set_ud_addr(struct ibv_qp_ex *ibv, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey) {
    struct draft *draft = current(ibv);
    if (draft && !qp_of(ibv)->srd) {
        qp_of(ibv)->batch->mistake = "an RC QP takes no address";
    } else if (draft) {
        draft->request.ah = ah;
        draft->request.remote_qpn = qpn;
        draft->request.remote_qkey = qkey;
    }
}

static struct draft *give_data(struct ibv_qp_ex *ibv, bool fits) {
    struct draft *draft = current(ibv);
    if (draft && (draft->has_data || !fits)) {
        qp_of(ibv)->batch->mistake = fits ? "a request got two data setters" : "too many SGEs or inline bytes";
        return NULL;
    }
    if (draft) {
        draft->has_data = true;
    }
    return draft;
}

static void wr_set_sge_list(struct ibv_qp_ex *ibv, size_t count, const struct ibv_sge *sges) {
    struct draft *draft = give_data(ibv, count <= qp_of(ibv)->attr.cap.max_send_sge);
    for (size_t i = 0; draft && i < count; i++) {
        draft->sges[draft->request.sge_count++] = sges[i];
    }
}

static void wr_set_sge(struct ibv_qp_ex *ibv, uint32_t lkey, uint64_t address, uint32_t length) {
    wr_set_sge_list(ibv, 1, &(struct ibv_sge) {address, length, lkey});
}

static void wr_set_inline_data_list(struct ibv_qp_ex *ibv, size_t count, const struct ibv_data_buf *buffers) {
    size_t length = 0;
    for (size_t i = 0; i < count; i++) {
        length += MIN(buffers[i].length, UINT32_MAX);
    }
    struct draft *draft = give_data(ibv, length <= qp_of(ibv)->attr.cap.max_inline_data);
    if (!draft) {
        return;
    }
    char *data = (char *) &draft->sges[1];
    draft->sges[0] = (struct ibv_sge) {.addr = (uintptr_t) data, .length = length};
    draft->request.sge_count = 1;
    draft->request.flags |= IBV_SEND_INLINE;
    for (size_t i = 0; i < count; i++) {
        if (buffers[i].length > 0) {
            data = mempcpy(data, buffers[i].addr, buffers[i].length);
        }
    }
}

static void wr_set_inline_data(struct ibv_qp_ex *ibv, void *address, size_t length) {
    wr_set_inline_data_list(ibv, 1, &(struct ibv_data_buf) {address, length});
}

static void wr_start(struct ibv_qp_ex *ibv) {
    struct batch *batch = qp_of(ibv)->batch;
    if (!batch) {
        report("ibv_wr_start: the QP is already destroyed");
        return;
    }
    if (batch->open) {
        report("ibv_wr_start: the last batch was neither completed nor aborted, which deadlocks");
    }
    *batch = (struct batch) {.open = true, .stride = batch->stride};
}

static void wr_abort(struct ibv_qp_ex *ibv) {
    if (batch_is_open(qp_of(ibv))) {
        qp_of(ibv)->batch->open = false;
    } else {
        report("ibv_wr_abort: no batch is open");
    }
}

static int check(struct qp *qp, struct batch *batch) {
    if (batch->mistake) {
        return violation("ibv_wr_complete: %s", batch->mistake);
    }
    if (batch->overflowed) {
        tally->count.queue_full++;
        return ENOMEM;
    }
    for (uint32_t i = 0; i < batch->count; i++) {
        const struct draft *draft = draft_at(batch, i);
        if (!draft->has_data) {
            return violation("ibv_wr_complete: a request got no data setter");
        }
        int error = chain_error(V_ibv_wr_complete, i + 1);
        if (error || (error = request_check(qp, &draft->request, i, V_ibv_wr_complete))) {
            return error;
        }
    }
    return 0;
}

static int wr_complete(struct ibv_qp_ex *ibv) {
    LOCK_SCOPE;
    struct qp *qp = qp_of(ibv);
    struct batch *batch = qp->batch;
    int error = enter(V_ibv_wr_complete, qp);
    if (!batch_is_open(qp)) {
        return error ? error : violation("ibv_wr_complete: no batch is open");
    }
    batch->open = false;
    if (error || (error = check(qp, batch))) {
        return error;
    }
    tally->count.send_posts++;
    for (uint32_t i = 0; i < batch->count; i++) {
        request_post(qp, &draft_at(batch, i)->request);
    }
    return 0;
}

void batch_attach(struct qp *qp) {
    const struct ibv_qp_cap *cap = &qp->attr.cap;
    size_t payload = MAX(cap->max_send_sge * sizeof(struct ibv_sge), sizeof(struct ibv_sge) + cap->max_inline_data);
    size_t stride = roundup(sizeof(struct draft) + payload, _Alignof(struct draft));
    qp->batch = must_allocate(sizeof *qp->batch + cap->max_send_wr * stride);
    qp->batch->stride = stride;
    qp->ibv.wr_start = wr_start;
    qp->ibv.wr_complete = wr_complete;
    qp->ibv.wr_abort = wr_abort;
    qp->ibv.wr_send = wr_send;
    qp->ibv.wr_send_imm = wr_send_imm;
    qp->ibv.wr_rdma_read = wr_rdma_read;
    qp->ibv.wr_rdma_write = wr_rdma_write;
    qp->ibv.wr_set_ud_addr = wr_set_ud_addr;
    qp->ibv.wr_set_sge = wr_set_sge;
    qp->ibv.wr_set_sge_list = wr_set_sge_list;
    qp->ibv.wr_set_inline_data = wr_set_inline_data;
    qp->ibv.wr_set_inline_data_list = wr_set_inline_data_list;
}
