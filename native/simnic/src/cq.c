/* Completion queues. A CQ holds exactly the number of entries that was asked for. */
#include "sim.h"

/* Fills the fields that a completion leaves undefined, so that code which reads them goes wrong. */
#define POISON 0x5a5a5a5a

static struct cqe *entry(struct cq *cq, uint32_t position) {
    uint32_t index = cq->head + position;
    return &cq->ring[index < (uint32_t) cq->ibv.cqe ? index : index - cq->ibv.cqe];
}

static uint32_t visible(struct cq *cq) {
    return atomic_load_explicit(&cq->visible, memory_order_relaxed);
}

static void set_visible(struct cq *cq, uint32_t count) {
    atomic_store_explicit(&cq->visible, count, memory_order_relaxed); /* a poller locks before it reads entries */
}

struct ibv_cq *ibv_create_cq(struct ibv_context *ibv, int size, void *cq_context, struct ibv_comp_channel *ibv_channel,
                             int vector) {
    LOCK_SCOPE;
    struct context *context = AS_CONTEXT(ibv);
    struct channel *channel = AS(channel, ibv_channel);
    int error = enter(V_ibv_create_cq, context);
    if (error) {
        return fail_null(error);
    }
    if (size < 1 || size > context->device->is.max_cqe || vector < 0 || vector >= ibv->num_comp_vectors
        || (channel && !object_usable(channel, V_ibv_create_cq))) {
        return fail_null(EINVAL);
    }
    if (channel && channel->object.context != context) {
        return fail_null(violation("ibv_create_cq: the channel belongs to another context"));
    }
    if (channel && !context->device->is.cq_events) {
        return fail_null(EOPNOTSUPP);
    }
    struct cq *cq = object_create(CQ, sizeof *cq, context);
    cq->ibv = (struct ibv_cq) {.context = ibv, .channel = ibv_channel, .cq_context = cq_context, .cqe = size};
    tally->count.cqs_off_vector_zero += vector != 0;
    cq->ring = must_allocate_lines(size * sizeof *cq->ring);
    if (channel) {
        channel->object.users++;
    }
    list_append(&sim.cqs, &cq->link);
    return &cq->ibv;
}

int ibv_destroy_cq(struct ibv_cq *ibv) {
    LOCK_SCOPE;
    struct cq *cq = AS(cq, ibv);
    int error = enter(V_ibv_destroy_cq, cq);
    if (error || (error = object_check_unused(&cq->object, V_ibv_destroy_cq, "work queues"))) {
        return error;
    }
    events_finish(&cq->object, V_ibv_destroy_cq);
    if (ibv->channel) {
        object_release(&CONTAINER(ibv->channel, struct channel, ibv)->object);
    }
    tally->calls[V_ibv_poll_cq] += cq->empty_polls;
    set_visible(cq, 1); /* sends a later poll down the path that reports it */
    free(cq->ring);
    list_remove(&cq->link);
    object_destroy(&cq->object);
    return 0;
}

void cq_break(struct cq *cq) {
    if (cq->broken) {
        return;
    }
    cq->broken = true;
    cq->count = 0;
    set_visible(cq, 0);
    raise_object_event(&cq->object, IBV_EVENT_CQ_ERR);
    FOR_EACH(struct qp, qp, &sim.qps) {
        if (qp->ibv.qp_base.send_cq == &cq->ibv || qp->ibv.qp_base.recv_cq == &cq->ibv) {
            qp_fail_with_event(qp, IBV_EVENT_QP_FATAL);
        }
    }
}

void cq_publish(struct cq *cq, bool solicited) {
    if (sim.set.hold_completions || visible(cq) == cq->count) {
        return;
    }
    set_visible(cq, cq->count);
    if (cq->armed == ARMED || (cq->armed == ARMED_SOLICITED && solicited)) {
        cq->armed = UNARMED;
        raise_completion_event(cq);
    }
}

void cq_push(struct cq *cq, const struct cqe *cqe, bool solicited) {
    if (cq->broken || cq->object.context->dead) {
        return;
    }
    if (cq->count == (uint32_t) cq->ibv.cqe) {
        violation("CQ overrun: QP %u completed into a full CQ of %d entries", cqe->wc.qp_num, cq->ibv.cqe);
        cq_break(cq);
        return;
    }
    *entry(cq, cq->count++) = *cqe;
    cq_publish(cq, solicited);
}

void cq_push_error(struct cq *cq, struct qp *qp, uint64_t wr_id, enum ibv_wc_status status, uint32_t vendor_err,
                   uint32_t send_slots) {
    /* The opcode names the wrong queue on purpose. */
    struct ibv_wc wc = {.wr_id = wr_id, .status = status, .vendor_err = vendor_err, .qp_num = QPN(qp),
                        .opcode = send_slots ? IBV_WC_RECV : IBV_WC_SEND, .byte_len = POISON, .src_qp = POISON};
    if (status == IBV_WC_WR_FLUSH_ERR) {
        tally->count.flushed_completions++;
    } else {
        tally->count.error_completions++;
    }
    cq_push(cq, &(struct cqe) {wc, qp, send_slots}, true);
}

/* mlx5 removes a departing QP's completions. EFA leaves them, to fail a later poll. */
void cq_forget_qp(struct cq *cq, struct qp *qp) {
    uint32_t kept = 0, kept_visible = 0;
    for (uint32_t i = 0; i < cq->count; i++) {
        struct cqe cqe = *entry(cq, i);
        if (cqe.qp == qp) {
            tally->count.discarded_completions++;
            cqe.qp = NULL;
            if (!cqe.send_slots && qp->ibv.qp_base.srq) {
                qp->receives->slots_used--;
                CONTAINER(qp->receives, struct srq, queue)->lost_receives++;
            }
            if (!qp->srd) {
                continue;
            }
        }
        *entry(cq, kept++) = cqe;
        kept_visible += i < visible(cq);
    }
    cq->count = kept;
    set_visible(cq, kept_visible);
}

static struct cqe *pop(struct cq *cq) {
    struct cqe *cqe = entry(cq, 0);
    /* Restarting an empty ring keeps a large, quiet CQ in the cache. */
    cq->head = --cq->count == 0 ? 0 : entry(cq, 1) - cq->ring;
    set_visible(cq, visible(cq) - 1);
    return cqe;
}

int cq_poll(struct ibv_cq *ibv, int max, struct ibv_wc *wc) {
    struct cq *cq = CONTAINER(ibv, struct cq, ibv);
    if (visible(cq) == 0 && !atomic_load_explicit(&sim.polls_may_fail, memory_order_relaxed)) {
        long polls = atomic_load_explicit(&cq->empty_polls, memory_order_relaxed);
        atomic_store_explicit(&cq->empty_polls, polls + 1, memory_order_relaxed);
        return 0;
    }
    LOCK_SCOPE;
    int error = enter(V_ibv_poll_cq, cq);
    if (error) {
        return -error;
    }
    int taken = 0;
    while (taken < max && visible(cq) > 0 && (taken == 0 || entry(cq, 0)->qp)) {
        struct cqe *cqe = pop(cq);
        if (!cqe->qp) {
            return -violation("ibv_poll_cq: SRD QP %u was destroyed before its completions were drained",
                              cqe->wc.qp_num);
        }
        if (cqe->send_slots) {
            cqe->qp->slots_used -= cqe->send_slots;
        } else {
            cqe->qp->receives->slots_used--;
        }
        wc[taken++] = cqe->wc;
    }
    return taken;
}

int cq_arm(struct ibv_cq *ibv, int solicited_only) {
    LOCK_SCOPE;
    struct cq *cq = AS(cq, ibv);
    int error = enter(V_ibv_req_notify_cq, cq);
    if (error) {
        return error;
    }
    if (!ibv->channel) {
        return violation("ibv_req_notify_cq: the CQ has no channel, so no event can come");
    }
    const struct device *device = cq->object.context->device;
    if (!device->is.cq_arming || (solicited_only && device->kind == SIMNIC_EFA)) {
        return EOPNOTSUPP;
    }
    cq->armed = solicited_only && cq->armed != ARMED ? ARMED_SOLICITED : ARMED;
    return 0;
}
