/* Creating and destroying QPs. A QP gets exactly the capacities that were asked for. */
#include "sim.h"

/* Every device counts from the same number, so a QPN alone does not identify a QP. */
enum { FIRST_QPN = 0x100, LAST_RC_QPN = 0xffffff, LAST_SRD_QPN = 0xffff };

struct qp *qp_find(const struct device *device, uint32_t qpn) {
    struct qp *qp = device->qps ? device->qps[qpn % QP_SLOTS] : NULL;
    return qp && QPN(qp) == qpn ? qp : NULL;
}

static uint32_t assign_number(struct device *device, struct qp *qp) {
    if (!device->qps) {
        device->qps = must_allocate(QP_SLOTS * sizeof *device->qps);
    }
    uint32_t last = qp->srd ? LAST_SRD_QPN : LAST_RC_QPN;
    uint32_t qpn = sim.set.reuse_qpns ? FIRST_QPN : MAX(device->next_qpn, FIRST_QPN);
    while (qpn > last || device->qps[qpn % QP_SLOTS]) {
        qpn = qpn >= last ? FIRST_QPN : qpn + 1;
    }
    device->next_qpn = qpn + 1;
    device->qps[qpn % QP_SLOTS] = qp;
    device->qp_count++;
    return qpn;
}

static int check_parts(struct context *context, const struct ibv_qp_init_attr_ex *attr, enum verb verb) {
    const void *parts[] = {AS(pd, attr->pd), AS(cq, attr->send_cq), AS(cq, attr->recv_cq), AS(srq, attr->srq)};
    for (int i = 0; i < (attr->srq ? 4 : 3); i++) {
        if (!object_usable(parts[i], verb)) {
            return EINVAL;
        }
        if (((const struct object *) parts[i])->context != context) {
            return violation("%s: the PD, CQs and SRQ must belong to one context", verb_name(verb));
        }
    }
    return 0;
}

static int check_create(struct context *context, const struct ibv_qp_init_attr_ex *attr, bool srd) {
    const struct device *device = context->device;
    const struct properties *is = &device->is;
    const struct ibv_qp_cap *cap = &attr->cap;
    enum verb verb = srd ? V_efadv_create_qp_ex : V_ibv_create_qp;
    uint64_t ops = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM | (is->rdma_read ? IBV_QP_EX_WITH_RDMA_READ : 0)
                   | (is->rdma_write ? IBV_QP_EX_WITH_RDMA_WRITE : 0);
    if (srd != (device->kind == SIMNIC_EFA) || attr->qp_type != (srd ? IBV_QPT_DRIVER : IBV_QPT_RC)
        || attr->comp_mask & ~(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
        || (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS && attr->send_ops_flags & ~ops)) {
        return EOPNOTSUPP;
    }
    if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD)) {
        return violation("%s: comp_mask lacks IBV_QP_INIT_ATTR_PD", verb_name(verb));
    }
    int error = check_parts(context, attr, verb);
    if (error) {
        return error;
    }
    if (cap->max_send_wr > is->max_qp_wr || cap->max_send_sge > is->max_sge || cap->max_inline_data > is->max_inline
        || (!attr->srq && (cap->max_recv_wr > is->max_recv_wr || cap->max_recv_sge > is->max_recv_sge))) {
        return EINVAL;
    }
    return device->qp_count >= is->max_qp || is->doorbells_exhausted ? ENOMEM : 0;
}

struct ibv_qp *qp_create(struct context *context, struct ibv_qp_init_attr_ex *attr, bool srd) {
    int error = check_create(context, attr, srd);
    if (error) {
        return error == EINVAL && !context->device->is.sets_errno ? NULL : fail_null(error);
    }
    struct qp *qp = object_create(QP, sizeof *qp, context);
    struct pd *pd = CONTAINER(attr->pd, struct pd, ibv);
    if (pd->base) {
        tally->count.thread_domain_qps++;
        qp->parent_domain = pd;
        pd->object.users++;
        pd = pd->base;
    }
    qp->device = context->device;
    qp->srd = srd;
    qp->signal_all = attr->sq_sig_all;
    qp->ibv.qp_base = (struct ibv_qp) {
        .context = &context->verbs.context, .qp_context = attr->qp_context, .pd = &pd->ibv, .send_cq = attr->send_cq,
        .recv_cq = attr->recv_cq, .srq = attr->srq, .qp_num = assign_number(qp->device, qp), .qp_type = attr->qp_type,
    };
    if (attr->srq) {
        struct srq *srq = CONTAINER(attr->srq, struct srq, ibv);
        srq->object.users++;
        qp->receives = &srq->queue;
        attr->cap.max_recv_wr = attr->cap.max_recv_sge = 0;
    } else {
        receives_open(&qp->own_receives, attr->cap.max_recv_wr, attr->cap.max_recv_sge);
        qp->receives = &qp->own_receives;
    }
    qp->attr.cap = attr->cap;
    size_t payload = MAX(attr->cap.max_send_sge * sizeof(struct span), sizeof(struct span) + attr->cap.max_inline_data);
    qp->send_stride = roundup(sizeof(struct send) + payload, _Alignof(struct send));
    qp->send_pool = must_allocate(attr->cap.max_send_wr * qp->send_stride);
    list_init(&qp->free_sends);
    list_init(&qp->unsent.sends);
    list_init(&qp->unreported.sends);
    if (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) {
        qp->send_ops = attr->send_ops_flags;
        batch_attach(qp);
    }
    pd->object.users++;
    CONTAINER(attr->send_cq, struct cq, ibv)->object.users++;
    CONTAINER(attr->recv_cq, struct cq, ibv)->object.users++;
    list_append(&sim.qps, &qp->link);
    return &qp->ibv.qp_base;
}

struct ibv_qp *qp_create_ex(struct ibv_context *ibv, struct ibv_qp_init_attr_ex *attr) {
    LOCK_SCOPE;
    struct context *context = AS_CONTEXT(ibv);
    int error = enter(V_ibv_create_qp, context);
    return error ? fail_null(error) : qp_create(context, attr, false);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *ibv, struct ibv_qp_init_attr *init) {
    LOCK_SCOPE;
    struct pd *pd = AS(pd, ibv);
    int error = enter(V_ibv_create_qp, pd);
    if (error) {
        return fail_null(error);
    }
    struct ibv_qp_init_attr_ex attr = {
        .qp_context = init->qp_context, .send_cq = init->send_cq, .recv_cq = init->recv_cq, .srq = init->srq,
        .cap = init->cap, .qp_type = init->qp_type, .sq_sig_all = init->sq_sig_all,
        .comp_mask = IBV_QP_INIT_ATTR_PD, .pd = ibv,
    };
    struct ibv_qp *qp = qp_create(pd->object.context, &attr, false);
    init->cap = attr.cap;
    return qp;
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *ibv) {
    struct qp *qp = AS_QP(ibv);
    return qp && qp->batch ? &qp->ibv : NULL;
}

void qp_discard_work(struct qp *qp) {
    wire_forget_qp(qp);
    cq_forget_qp(AS(cq, qp->ibv.qp_base.send_cq), qp);
    cq_forget_qp(AS(cq, qp->ibv.qp_base.recv_cq), qp);
    receives_clear(&qp->own_receives);
    qp->slots_used = qp->unsignalled_posted = qp->unsignalled_done = 0;
    sim.changed = true;
}

int ibv_destroy_qp(struct ibv_qp *ibv) {
    LOCK_SCOPE;
    struct qp *qp = AS_QP(ibv);
    int error = enter(V_ibv_destroy_qp, qp);
    if (error) {
        return error;
    }
    events_finish(&qp->object, V_ibv_destroy_qp);
    qp_discard_work(qp);
    qp->device->qps[ibv->qp_num % QP_SLOTS] = NULL;
    qp->device->qp_count--;
    list_remove(&qp->link);
    free(qp->own_receives.ring);
    free(qp->send_pool);
    free(qp->batch);
    qp->batch = NULL;
    if (ibv->srq) {
        object_release(&CONTAINER(ibv->srq, struct srq, ibv)->object);
    }
    object_release(&CONTAINER(ibv->send_cq, struct cq, ibv)->object);
    object_release(&CONTAINER(ibv->recv_cq, struct cq, ibv)->object);
    object_release(&CONTAINER(ibv->pd, struct pd, ibv)->object);
    if (qp->parent_domain) {
        object_release(&qp->parent_domain->object);
    }
    object_destroy(&qp->object);
    return 0;
}
