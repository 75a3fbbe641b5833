/* Receive queues, private and shared. */
#include "sim.h"

enum { EFA_MAX_RECEIVE_SGE_BYTES = 0xffff };

static struct receive *entry(struct receive_queue *queue, uint32_t position) {
    uint32_t index = queue->head + position;
    return (struct receive *) (queue->ring + (index < queue->depth ? index : index - queue->depth) * queue->stride);
}

void receives_open(struct receive_queue *queue, uint32_t depth, uint32_t max_sge) {
    size_t stride = sizeof(struct receive) + max_sge * sizeof(struct span);
    *queue = (struct receive_queue) {.ring = must_allocate(depth * stride), .stride = stride, .depth = depth,
                                     .max_sge = max_sge};
}

struct receive *receives_peek(struct receive_queue *queue) {
    return queue->count > 0 ? entry(queue, 0) : NULL;
}

void receives_pop(struct receive_queue *queue) {
    queue->head = queue->head + 1 == queue->depth ? 0 : queue->head + 1;
    queue->count--;
}

void receives_clear(struct receive_queue *queue) {
    queue->count = queue->slots_used = 0;
}

static int revoke_in(struct receive_queue *queue, const struct mr *mr) {
    int revoked = 0;
    for (uint32_t i = 0; i < queue->count; i++) {
        struct receive *receive = entry(queue, i);
        if (!receive->bad_key && spans_use(receive->spans, receive->span_count, mr)) {
            receive->bad_key = true;
            revoked++;
        }
    }
    return revoked;
}

int receives_revoke(const struct mr *mr) {
    int revoked = 0;
    FOR_EACH(struct srq, srq, &sim.srqs) {
        revoked += revoke_in(&srq->queue, mr);
    }
    FOR_EACH(struct qp, qp, &sim.qps) {
        revoked += revoke_in(&qp->own_receives, mr);
    }
    return revoked;
}

void receives_flush(struct qp *qp) {
    for (struct receive *receive; (receive = receives_peek(&qp->own_receives));) {
        uint64_t wr_id = receive->wr_id;
        receives_pop(&qp->own_receives);
        cq_push_error(AS(cq, qp->ibv.qp_base.recv_cq), qp, wr_id, IBV_WC_WR_FLUSH_ERR, qp->srd ? EFA_FLUSHED : 0, 0);
    }
}

static int post_one(struct receive_queue *queue, struct ibv_pd *pd, const struct ibv_recv_wr *wr, enum verb verb) {
    if (wr->num_sge < 0 || (uint32_t) wr->num_sge > queue->max_sge) {
        return violation("%s: %d SGEs, but the queue takes %u", verb_name(verb), wr->num_sge, queue->max_sge);
    }
    if (queue->slots_used == queue->depth) {
        tally->count.queue_full++;
        return ENOMEM;
    }
    bool efa = CONTAINER(pd, struct pd, ibv)->object.context->device->kind == SIMNIC_EFA;
    struct receive *receive = entry(queue, queue->count++);
    receive->wr_id = wr->wr_id;
    receive->bad_key = !spans_resolve(receive->spans, &receive->span_count, wr->sg_list, wr->num_sge, pd, true);
    receive->capacity = 0;
    for (struct span *span = receive->spans; span < receive->spans + receive->span_count; span++) {
        if (efa && span->length > EFA_MAX_RECEIVE_SGE_BYTES) {
            violation("ibv_post_recv: EFA cuts the SGE length %u to 16 bits", span->length);
            span->length &= EFA_MAX_RECEIVE_SGE_BYTES;
        }
        receive->capacity += span->length;
    }
    queue->slots_used++;
    tally->count.recv_wrs++;
    if (queue->awaited) {
        queue->awaited = false;
        sim.changed = true;
    }
    return 0;
}

/* Leaves *rest at the first request that was not posted. */
static int post_chain(struct receive_queue *queue, struct ibv_pd *pd, struct ibv_recv_wr **rest, enum verb verb) {
    tally->count.recv_posts++;
    for (int position = 1; *rest; *rest = (*rest)->next, position++) {
        int error = chain_error(verb, position);
        if (error || (error = post_one(queue, pd, *rest, verb))) {
            return error;
        }
    }
    return 0;
}

static int check_receiver(const struct qp *qp) {
    if (qp->ibv.qp_base.srq) {
        return violation("ibv_post_recv: QP %u receives from an SRQ", QPN(qp));
    }
    if (qp->state == IBV_QPS_RESET) {
        return violation("ibv_post_recv: QP %u is in RESET", QPN(qp));
    }
    return qp->srd && qp->ibv.qp_base.state == IBV_QPS_ERR ? EINVAL : 0;
}

int post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad) {
    LOCK_SCOPE;
    struct qp *qp = AS_QP(ibv);
    int error = enter(V_ibv_post_recv, qp);
    if (!error && !(error = check_receiver(qp))) {
        error = post_chain(&qp->own_receives, ibv->pd, &wr, V_ibv_post_recv);
        if (qp->state == IBV_QPS_ERR) {
            receives_flush(qp);
        }
    }
    if (error) {
        *bad = wr;
    }
    return error;
}

int post_srq_recv(struct ibv_srq *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad) {
    LOCK_SCOPE;
    struct srq *srq = AS(srq, ibv);
    int error = enter(V_ibv_post_srq_recv, srq);
    if (!error) {
        /* Reported only now, since the loss is harmless when the SRQ is about to go too. */
        if (srq->lost_receives > 0) {
            violation("the SRQ lost %d buffers: a QP was destroyed or reset before its completions were drained",
                      srq->lost_receives);
            srq->lost_receives = 0;
        }
        error = post_chain(&srq->queue, ibv->pd, &wr, V_ibv_post_srq_recv);
    }
    if (error) {
        *bad = wr;
    }
    return error;
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *ibv_pd, struct ibv_srq_init_attr *init) {
    LOCK_SCOPE;
    struct pd *pd = AS(pd, ibv_pd);
    int error = enter(V_ibv_create_srq, pd);
    if (error) {
        return fail_null(error);
    }
    const struct device *device = pd->object.context->device;
    if (device->kind == SIMNIC_EFA || device->is.max_srq_wr == 0) {
        return fail_null(EOPNOTSUPP);
    }
    if (init->attr.max_wr == 0 || init->attr.max_wr > device->is.max_srq_wr
        || init->attr.max_sge > device->is.max_recv_sge) {
        return fail_null(EINVAL);
    }
    struct srq *srq = object_create(SRQ, sizeof *srq, pd->object.context);
    srq->ibv = (struct ibv_srq) {.context = ibv_pd->context, .srq_context = init->srq_context, .pd = ibv_pd};
    receives_open(&srq->queue, init->attr.max_wr, init->attr.max_sge);
    pd->object.users++;
    list_append(&sim.srqs, &srq->link);
    return &srq->ibv;
}

int ibv_destroy_srq(struct ibv_srq *ibv) {
    LOCK_SCOPE;
    struct srq *srq = AS(srq, ibv);
    int error = enter(V_ibv_destroy_srq, srq);
    if (error || (error = object_check_unused(&srq->object, V_ibv_destroy_srq, "QPs"))) {
        return error;
    }
    list_remove(&srq->link);
    free(srq->queue.ring);
    object_release(&CONTAINER(ibv->pd, struct pd, ibv)->object);
    object_destroy(&srq->object);
    return 0;
}
