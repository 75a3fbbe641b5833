/* Checks send work requests and turns them into sends. */
#include <inttypes.h>

#include "sim.h"

static uint64_t length_of(const struct request *request) {
    uint64_t length = 0;
    for (int i = 0; i < request->sge_count; i++) {
        length += request->sges[i].length;
    }
    return length;
}

static int check_srd(const struct qp *qp, const struct request *request, enum verb verb) {
    const char *name = verb_name(verb);
    const struct ah *ah = AS(ah, request->ah);
    if (!(request->flags & IBV_SEND_SIGNALED) && !qp->signal_all) {
        return violation("%s: SRD takes only signalled sends", name);
    }
    if (request->flags & ~(IBV_SEND_SIGNALED | IBV_SEND_INLINE)) {
        return violation("%s: SRD does not know the flags %#x", name, request->flags);
    }
    if (!is_send(request->opcode) && verb == V_ibv_post_send) {
        return violation("%s: RDMA on SRD needs the ibv_wr_* calls", name);
    }
    if (!is_send(request->opcode) && (request->sge_count != 1 || request->flags & IBV_SEND_INLINE)) {
        return violation("%s: RDMA on SRD takes exactly one SGE and no inline data", name);
    }
    if (!object_usable(ah, verb)) {
        return EINVAL;
    }
    return ah->ibv.pd == qp->ibv.qp_base.pd ? 0 : violation("%s: the AH belongs to another PD", name);
}

int request_check(struct qp *qp, const struct request *request, uint32_t ahead, enum verb verb) {
    const char *name = verb_name(verb);
    const struct ibv_qp_cap *cap = &qp->attr.cap;
    bool read = request->opcode == IBV_WR_RDMA_READ;
    bool is_inline = request->flags & IBV_SEND_INLINE;
    if (qp->state != IBV_QPS_RTS && qp->state != IBV_QPS_ERR) {
        return violation("%s: QP %u is not in RTS", name, QPN(qp));
    }
    if (qp->srd && qp->ibv.qp_base.state == IBV_QPS_ERR) {
        return EINVAL;
    }
    if (!is_send(request->opcode) && !read && request->opcode != IBV_WR_RDMA_WRITE) {
        return violation("%s: opcode %d is not simulated", name, request->opcode);
    }
    if (request->sge_count < 0 || (uint32_t) request->sge_count > MAX(cap->max_send_sge, (uint32_t) is_inline)) {
        return violation("%s: %d SGEs, but QP %u takes %u", name, request->sge_count, QPN(qp), cap->max_send_sge);
    }
    if (is_inline && read) {
        return violation("%s: an RDMA READ cannot be inline", name);
    }
    if (is_inline && length_of(request) > cap->max_inline_data) {
        return violation("%s: %" PRIu64 " bytes inline, but QP %u takes %u", name, length_of(request), QPN(qp),
                         cap->max_inline_data);
    }
    if (!qp->srd && read && qp->state == IBV_QPS_RTS && qp->attr.max_rd_atomic == 0) {
        return violation("%s: with max_rd_atomic 0 an RDMA READ never starts", name);
    }
    int error = qp->srd ? check_srd(qp, request, verb) : 0;
    if (!error && qp->slots_used + ahead >= cap->max_send_wr) {
        tally->count.queue_full++;
        return ENOMEM;
    }
    return error;
}

static struct send *allocate(struct qp *qp) {
    if (list_empty(&qp->free_sends)) {
        return (struct send *) (qp->send_pool + qp->sends_carved++ * qp->send_stride);
    }
    struct send *send = CONTAINER(qp->free_sends.prev, struct send, link);
    list_remove(&send->link);
    return send;
}

void send_free(struct send *send) {
    if (send->ah) {
        object_release(&send->ah->object);
    }
    list_append(&send->qp->free_sends, &send->link);
}

static void copy_inline(struct send *send, const struct request *request) {
    char *data = (char *) &send->spans[1];
    send->spans[0] = (struct span) {data, send->length, NULL};
    send->span_count = 1;
    for (const struct ibv_sge *sge = request->sges; sge < request->sges + request->sge_count; sge++) {
        if (sge->length > 0) {
            data = mempcpy(data, (void *) (uintptr_t) sge->addr, sge->length);
        }
    }
}

void request_post(struct qp *qp, const struct request *request) {
    struct send *send = allocate(qp);
    *send = (struct send) {.qp = qp, .request = *request, .sequence = ++qp->posted, .length = length_of(request)};
    if (request->flags & IBV_SEND_INLINE) {
        tally->count.inline_sends++;
        copy_inline(send, request);
    } else {
        send->bad_key = !spans_resolve(send->spans, &send->span_count, request->sges, request->sge_count,
                                       qp->ibv.qp_base.pd, request->opcode == IBV_WR_RDMA_READ);
    }
    if (qp->srd) {
        send->ah = CONTAINER(request->ah, struct ah, ibv);
        send->ah->object.users++;
    }
    if (qp->signal_all || request->flags & IBV_SEND_SIGNALED) {
        send->request.flags |= IBV_SEND_SIGNALED;
        tally->count.signalled_sends++;
        qp->unsignalled_posted = 0;
    } else if (++qp->unsignalled_posted == qp->attr.cap.max_send_wr && qp->state == IBV_QPS_RTS) {
        violation("QP %u filled its send queue with %u unsignalled requests, so no slot will ever be freed", QPN(qp),
                  qp->unsignalled_posted);
    }
    qp->slots_used++;
    tally->count.send_wrs++;
    wire_submit(send);
}

static struct request request_of(const struct qp *qp, const struct ibv_send_wr *wr) {
    struct request request = {.wr_id = wr->wr_id, .opcode = wr->opcode, .flags = wr->send_flags, .imm = wr->imm_data,
                              .sge_count = wr->num_sge, .sges = wr->sg_list};
    if (qp->srd) {
        request.ah = wr->wr.ud.ah;
        request.remote_qpn = wr->wr.ud.remote_qpn;
        request.remote_qkey = wr->wr.ud.remote_qkey;
    } else {
        request.remote_addr = wr->wr.rdma.remote_addr;
        request.rkey = wr->wr.rdma.rkey;
    }
    return request;
}

/* Leaves *rest at the first request that was not posted. */
static int post_chain(struct qp *qp, struct ibv_send_wr **rest) {
    if (batch_is_open(qp)) {
        return violation("ibv_post_send: called between ibv_wr_start and ibv_wr_complete, which deadlocks");
    }
    tally->count.send_posts++;
    for (int position = 1; *rest; *rest = (*rest)->next, position++) {
        struct request request = request_of(qp, *rest);
        int error = chain_error(V_ibv_post_send, position);
        if (error || (error = request_check(qp, &request, 0, V_ibv_post_send))) {
            return error;
        }
        request_post(qp, &request);
    }
    return 0;
}

int post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad) {
    LOCK_SCOPE;
    struct qp *qp = AS_QP(ibv);
    int error = enter(V_ibv_post_send, qp);
    if (error || (error = post_chain(qp, &wr))) {
        *bad = wr;
    }
    return error;
}
