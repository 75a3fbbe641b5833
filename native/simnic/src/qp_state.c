/* The QP state machine, after ibv_modify_qp(3). Draining (SQD) and alternate paths are not simulated. */
#include "sim.h"

enum { PSN_MASK = 0xffffff, FLOW_LABEL_MASK = 0xfffff, RETRY_FOREVER = 7 };

static const struct transition {
    bool srd;
    enum ibv_qp_state from, to;
    int required, optional;
} transitions[] = {
    {false, IBV_QPS_RESET, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS, 0},
    {false, IBV_QPS_INIT, IBV_QPS_INIT, 0, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS},
    {false, IBV_QPS_INIT, IBV_QPS_RTR,
     IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
     IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX},
    {false, IBV_QPS_RTR, IBV_QPS_RTS,
     IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT,
     IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER},
    {false, IBV_QPS_RTS, IBV_QPS_RTS, 0, IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER},
    {true, IBV_QPS_RESET, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY, 0},
    {true, IBV_QPS_INIT, IBV_QPS_INIT, 0, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY},
    {true, IBV_QPS_INIT, IBV_QPS_RTR, 0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY},
    {true, IBV_QPS_RTR, IBV_QPS_RTS, IBV_QP_SQ_PSN, IBV_QP_CUR_STATE | IBV_QP_QKEY | IBV_QP_RNR_RETRY},
    {true, IBV_QPS_RTS, IBV_QPS_RTS, 0, IBV_QP_CUR_STATE | IBV_QP_QKEY},
};

static const char *state_name(enum ibv_qp_state state) {
    static const char *const names[] = {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
    return (unsigned) state < COUNT_OF(names) ? names[state] : "an unknown state";
}

/* The event promises that the QP's receive completions can be polled, so it is held back with them. */
void qp_announce_last_wqe(struct qp *qp) {
    if (qp->owes_last_wqe && !sim.set.hold_completions) {
        qp->owes_last_wqe = false;
        raise_object_event(&qp->object, IBV_EVENT_QP_LAST_WQE_REACHED);
    }
}

void qp_fail(struct qp *qp) {
    if (qp->state == IBV_QPS_ERR) {
        return;
    }
    qp->state = IBV_QPS_ERR;
    receives_flush(qp);
    qp->owes_last_wqe = qp->ibv.qp_base.srq != NULL;
    qp_announce_last_wqe(qp);
    sim.changed = true; /* flushes the sends */
}

void qp_fail_with_event(struct qp *qp, enum ibv_event_type type) {
    if (qp->state != IBV_QPS_ERR) {
        raise_object_event(&qp->object, type);
        qp_fail(qp);
    }
}

static int check_transition(const struct qp *qp, enum ibv_qp_state to, int mask) {
    static const struct transition no_attributes;
    const struct transition *found = to == IBV_QPS_RESET || to == IBV_QPS_ERR ? &no_attributes : NULL;
    for (const struct transition *each = transitions; each < transitions + COUNT_OF(transitions); each++) {
        if (each->srd == qp->srd && each->from == qp->state && each->to == to) {
            found = each;
        }
    }
    if (!found && qp->state == IBV_QPS_ERR && qp->ibv.qp_base.state != IBV_QPS_ERR) {
        return EINVAL; /* it failed behind the caller's back */
    }
    if (!found) {
        return violation("ibv_modify_qp: no way from %s to %s", state_name(qp->state), state_name(to));
    }
    int missing = found->required & ~mask;
    int excess = mask & ~(found->required | found->optional | IBV_QP_STATE);
    if (missing || excess) {
        return violation("ibv_modify_qp: from %s to %s the mask lacks %#x and must not have %#x",
                         state_name(qp->state), state_name(to), missing, excess);
    }
    return 0;
}

static int check_values(const struct qp *qp, const struct ibv_qp_attr *attr, int mask) {
    const struct properties *is = &qp->device->is;
#define CHECK_RANGE(bit, field, min, max)                                                                      \
    if (mask & (bit) && ((int64_t) attr->field < (int64_t) (min) || (int64_t) attr->field > (int64_t) (max))) { \
        return violation("ibv_modify_qp: " #field " is %ld, outside %ld..%ld", (long) attr->field, (long) (min), \
                         (long) (max));                                                                        \
    }
    const int64_t zero = 0;
    CHECK_RANGE(IBV_QP_CUR_STATE, cur_qp_state, qp->state, qp->state)
    CHECK_RANGE(IBV_QP_PORT, port_num, 1, 1)
    CHECK_RANGE(IBV_QP_PKEY_INDEX, pkey_index, zero, is->second_pkey != 0)
    CHECK_RANGE(IBV_QP_QKEY, qkey, zero, 0x7fffffff)
    CHECK_RANGE(IBV_QP_ACCESS_FLAGS, qp_access_flags, zero, 15)
    CHECK_RANGE(IBV_QP_PATH_MTU, path_mtu, IBV_MTU_256, is->active_mtu)
    CHECK_RANGE(IBV_QP_DEST_QPN, dest_qp_num, zero, 0xffffff)
    CHECK_RANGE(IBV_QP_TIMEOUT, timeout, zero, 31)
    CHECK_RANGE(IBV_QP_RETRY_CNT, retry_cnt, zero, 7)
    CHECK_RANGE(IBV_QP_RNR_RETRY, rnr_retry, zero, 7)
    CHECK_RANGE(IBV_QP_MIN_RNR_TIMER, min_rnr_timer, zero, 31)
    CHECK_RANGE(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic, zero, is->max_rd_atomic)
    CHECK_RANGE(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic, zero, is->max_rd_atomic)
    CHECK_RANGE(IBV_QP_AV, ah_attr.port_num, 1, 1)
    CHECK_RANGE(IBV_QP_AV, ah_attr.sl, zero, 15)
    CHECK_RANGE(IBV_QP_AV, ah_attr.grh.flow_label, zero, FLOW_LABEL_MASK)
#undef CHECK_RANGE
    return qp->srd && mask & IBV_QP_RNR_RETRY && !is->rnr_retry ? EOPNOTSUPP : 0;
}

static bool is_ipv4(const union ibv_gid *gid) {
    static const uint8_t prefix[12] = {[10] = 0xff, [11] = 0xff};
    return memcmp(gid->raw, prefix, sizeof prefix) == 0;
}

/* The kernel's rule. */
static uint16_t udp_sport_for(uint32_t flow_label, uint32_t qpn, uint32_t dest_qpn) {
    if (flow_label == 0) {
        uint64_t mixed = (uint64_t) qpn * dest_qpn;
        mixed ^= mixed >> 20;
        mixed ^= mixed >> 40;
        flow_label = mixed & FLOW_LABEL_MASK;
    }
    return 0xc000 | ((flow_label & 0x3fff) ^ flow_label >> 14);
}

static int resolve_path(struct qp *qp, const struct ibv_qp_attr *attr) {
    static uint64_t connections;
    struct device *device = qp->device;
    const struct ibv_ah_attr *path = &attr->ah_attr;
    const struct gid *source = path->is_global ? device_gid(device, path->grh.sgid_index) : NULL;
    if (path->is_global && !source) {
        return ENODATA;
    }
    if (device->kind == SIMNIC_INFINIBAND) {
        qp->target = device_with_lid(device, path->dlid);
    } else if (!source) {
        return violation("ibv_modify_qp: RoCE needs ah_attr.is_global");
    } else if (path->grh.hop_limit == 0) {
        return violation("ibv_modify_qp: with hop_limit 0 the first router drops every packet");
    } else if (is_ipv4(&source->value) != is_ipv4(&path->grh.dgid)) {
        return EINVAL;
    } else if (device->is.port_state != IBV_PORT_ACTIVE) {
        return ENETUNREACH;
    } else if (!(qp->target = device_with_gid(device, &path->grh.dgid))) {
        return ETIMEDOUT; /* nobody answers the neighbour request */
    }
    qp->source_gid = source ? *source : (struct gid) {0};
    qp->connection = ++connections;
    if (qp->source_gid.type == IBV_GID_TYPE_ROCE_V2) {
        qp->udp_sport = udp_sport_for(path->grh.flow_label, QPN(qp), attr->dest_qp_num);
    }
    return 0;
}

static void store(struct ibv_qp_attr *to, const struct ibv_qp_attr *from, int mask) {
#define STORE(bit, field) if (mask & (bit)) to->field = from->field
    STORE(IBV_QP_ACCESS_FLAGS, qp_access_flags);
    STORE(IBV_QP_PORT, port_num);
    STORE(IBV_QP_PKEY_INDEX, pkey_index);
    STORE(IBV_QP_QKEY, qkey);
    STORE(IBV_QP_AV, ah_attr);
    STORE(IBV_QP_PATH_MTU, path_mtu);
    STORE(IBV_QP_TIMEOUT, timeout);
    STORE(IBV_QP_RETRY_CNT, retry_cnt);
    STORE(IBV_QP_RNR_RETRY, rnr_retry);
    STORE(IBV_QP_RQ_PSN, rq_psn);
    STORE(IBV_QP_SQ_PSN, sq_psn);
    STORE(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic);
    STORE(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
    STORE(IBV_QP_MIN_RNR_TIMER, min_rnr_timer);
    STORE(IBV_QP_DEST_QPN, dest_qp_num);
#undef STORE
    to->rq_psn &= PSN_MASK;
    to->sq_psn &= PSN_MASK;
}

static void reset(struct qp *qp) {
    qp_discard_work(qp);
    qp->attr = (struct ibv_qp_attr) {.cap = qp->attr.cap};
    qp->target = NULL;
    qp->matched_connection = 0;
    qp->udp_sport = 0;
    qp->udp_sport_by_mlx5dv = false;
}

int ibv_modify_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask) {
    LOCK_SCOPE;
    struct qp *qp = AS_QP(ibv);
    int error = enter(V_ibv_modify_qp, qp);
    if (error) {
        return error;
    }
    enum ibv_qp_state to = mask & IBV_QP_STATE ? attr->qp_state : qp->state;
    if ((error = check_transition(qp, to, mask)) || (error = check_values(qp, attr, mask))
        || (mask & IBV_QP_AV && (error = resolve_path(qp, attr)))) {
        return error;
    }
    if (qp->srd && to == IBV_QPS_INIT) {
        qp->attr.rnr_retry = RETRY_FOREVER;
    }
    store(&qp->attr, attr, mask);
    if (to == IBV_QPS_ERR) {
        qp_fail(qp);
    } else if (to == IBV_QPS_RESET) {
        reset(qp);
    }
    qp->state = ibv->state = to;
    sim.changed = true;
    return 0;
}

int ibv_query_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask, struct ibv_qp_init_attr *init) {
    LOCK_SCOPE;
    struct qp *qp = AS_QP(ibv);
    int error = enter(V_ibv_query_qp, qp);
    if (error) {
        return error;
    }
    if (!attr || !init) {
        return violation("ibv_query_qp: the real call writes to both attr and init_attr");
    }
    *attr = qp->attr;
    attr->qp_state = attr->cur_qp_state = qp->state;
    *init = (struct ibv_qp_init_attr) {.qp_context = ibv->qp_context, .send_cq = ibv->send_cq, .recv_cq = ibv->recv_cq,
                                       .srq = ibv->srq, .cap = qp->attr.cap, .qp_type = ibv->qp_type,
                                       .sq_sig_all = qp->signal_all};
    if (mask & IBV_QP_STATE) {
        ibv->state = qp->state;
    }
    return 0;
}
