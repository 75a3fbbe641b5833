/* What happens to a send at the other end, and what its sender hears of it. */
#include "sim.h"

enum { RETRY_FOREVER = 7, SRD_TIMEOUT_US = 50000, NO_AH = 0xffff };

static enum ibv_wc_status efa_status(enum efa_error error, bool modern) {
    switch (error) {
    case EFA_FLUSHED: return IBV_WC_WR_FLUSH_ERR;
    case EFA_INVALID_AH: return IBV_WC_LOC_QP_OP_ERR;
    case EFA_INVALID_LKEY: return IBV_WC_LOC_PROT_ERR;
    case EFA_BAD_LENGTH: return IBV_WC_LOC_LEN_ERR;
    case EFA_REMOTE_BAD_ADDRESS: return modern ? IBV_WC_REM_ACCESS_ERR : IBV_WC_GENERAL_ERR;
    case EFA_REMOTE_ABORT: return IBV_WC_REM_ABORT_ERR;
    case EFA_REMOTE_BAD_QPN: return IBV_WC_REM_INV_RD_REQ_ERR;
    case EFA_REMOTE_RNR: return IBV_WC_RNR_RETRY_EXC_ERR;
    case EFA_REMOTE_BAD_LENGTH: return IBV_WC_REM_INV_REQ_ERR;
    case EFA_UNRESPONSIVE: return IBV_WC_RESP_TIMEOUT_ERR;
    case EFA_REMOTE_UNKNOWN_PEER: return modern ? IBV_WC_REM_OP_ERR : IBV_WC_GENERAL_ERR;
    case EFA_UNREACHABLE: return modern ? IBV_WC_RESP_TIMEOUT_ERR : IBV_WC_GENERAL_ERR;
    }
    return IBV_WC_GENERAL_ERR;
}

bool send_fails(struct send *send, enum ibv_wc_status rc_status, enum efa_error efa_error) {
    const struct qp *qp = send->qp;
    send->status = qp->srd ? efa_status(efa_error, qp->device->is.modern_status) : rc_status;
    send->vendor_err = qp->srd ? efa_error : 0;
    return true;
}

/* An RC responder that refuses a request fails too. */
static bool refuse(struct send *send, struct qp *peer, enum ibv_wc_status rc_status, enum efa_error efa_error) {
    if (!peer->srd) {
        qp_fail_with_event(peer, rc_status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR);
    }
    return send_fails(send, rc_status, efa_error);
}

static struct peer *peer_state(const struct qp *qp, const struct device *other) {
    return &CONTAINER(qp->ibv.qp_base.pd, struct pd, ibv)->peers[device_index(other)];
}

static uint64_t retry_deadline_ns(const struct qp *qp) {
    if (!qp->srd && qp->attr.timeout == 0) {
        return NEVER;
    }
    if (sim.set.retry_timeout_us >= 0) {
        return now_ns() + sim.set.retry_timeout_us * 1000;
    }
    return now_ns() + (qp->srd ? SRD_TIMEOUT_US * 1000ull : (qp->attr.retry_cnt + 1) * (4096ull << qp->attr.timeout));
}

static bool no_answer(struct send *send) {
    if (!send->give_up_ns) {
        send->give_up_ns = retry_deadline_ns(send->qp);
    }
    if (!is_due(send->give_up_ns)) {
        return false;
    }
    bool answered_before = send->ah && peer_state(send->qp, send->ah->target)->answered;
    return send_fails(send, IBV_WC_RETRY_EXC_ERR, answered_before ? EFA_UNRESPONSIVE : EFA_UNREACHABLE);
}

/* The encoding of min_rnr_timer: 0.01, 0.02, 0.03, 0.04, 0.06, 0.08, 0.12 ms and so on, with 0 the longest. */
static uint64_t rnr_timer_us(unsigned code) {
    code = code == 0 ? 32 : code;
    return code == 1 ? 10 : (code % 2 ? 30ull : 20ull) << (code / 2 - 1);
}

/* The send goes through the moment a receive is posted, unless its retries run out first. */
static bool not_ready(struct send *send, struct qp *peer) {
    unsigned retries = send->qp->attr.rnr_retry;
    if (!send->rnr_give_up_ns) {
        uint64_t timer_us = peer->srd ? (uint64_t) sim.set.srd_rnr_timer_us : rnr_timer_us(peer->attr.min_rnr_timer);
        send->rnr_give_up_ns = retries == RETRY_FOREVER ? NEVER : now_ns() + retries * timer_us * 1000;
        tally->count.rnrs++;
    }
    peer->receives->awaited = true;
    return is_due(send->rnr_give_up_ns) && send_fails(send, IBV_WC_RNR_RETRY_EXC_ERR, EFA_REMOTE_RNR);
}

static bool fail_receive(struct send *send, struct qp *peer, enum ibv_wc_status status) {
    bool too_short = status == IBV_WC_LOC_LEN_ERR;
    uint64_t wr_id = receives_peek(peer->receives)->wr_id;
    receives_pop(peer->receives);
    cq_push_error(AS(cq, peer->ibv.qp_base.recv_cq), peer, wr_id, status,
                  !peer->srd ? 0 : too_short ? EFA_BAD_LENGTH : EFA_INVALID_LKEY, 0);
    if (!peer->srd || !too_short) {
        qp_fail(peer);
    }
    return too_short ? send_fails(send, IBV_WC_REM_INV_REQ_ERR, EFA_REMOTE_BAD_LENGTH)
                     : send_fails(send, IBV_WC_REM_OP_ERR, EFA_REMOTE_ABORT);
}

static bool deliver_message(struct send *send, struct qp *peer) {
    struct qp *qp = send->qp;
    struct receive *receive = receives_peek(peer->receives);
    if (!receive) {
        return not_ready(send, peer);
    }
    if (receive->bad_key) {
        return fail_receive(send, peer, IBV_WC_LOC_PROT_ERR);
    }
    if (send->length > receive->capacity) {
        return fail_receive(send, peer, IBV_WC_LOC_LEN_ERR);
    }
    spans_copy(receive->spans, send->spans, send->length);
    struct ibv_wc wc = {.wr_id = receive->wr_id, .opcode = IBV_WC_RECV, .byte_len = send->length, .qp_num = QPN(peer)};
    if (send->request.opcode == IBV_WR_SEND_WITH_IMM) {
        wc.wc_flags = IBV_WC_WITH_IMM;
        wc.imm_data = send->request.imm;
    }
    if (qp->srd) {
        wc.src_qp = QPN(qp);
        wc.slid = peer_state(peer, qp->device)->handles > 0 ? device_index(qp->device) : NO_AH;
    }
    receives_pop(peer->receives);
    tally->count.sends_delivered++;
    tally->count.bytes_delivered += send->length;
    tally->count.reordered_deliveries += send->sequence < qp->last_arrived;
    qp->last_arrived = MAX(qp->last_arrived, send->sequence);
    cq_push(AS(cq, peer->ibv.qp_base.recv_cq), &(struct cqe) {wc, peer, 0}, send->request.flags & IBV_SEND_SOLICITED);
    return true;
}

static bool deliver_rdma(struct send *send, struct qp *peer) {
    const struct request *request = &send->request;
    bool read = request->opcode == IBV_WR_RDMA_READ;
    unsigned access = read ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
    if (peer->srd && peer_state(peer, send->qp->device)->handles == 0) {
        tally->count.rdma_refused_no_ah++;
        return send_fails(send, IBV_WC_REM_OP_ERR, EFA_REMOTE_UNKNOWN_PEER);
    }
    if (!peer->srd && (!(peer->attr.qp_access_flags & access) || (read && peer->attr.max_dest_rd_atomic == 0))) {
        return refuse(send, peer, IBV_WC_REM_INV_REQ_ERR, EFA_REMOTE_ABORT);
    }
    if (send->length > 0 || peer->srd) { /* RC checks no key for an empty transfer */
        char *memory = remote_memory(peer->ibv.qp_base.pd, request->rkey, request->remote_addr, send->length, access);
        if (!memory) {
            return refuse(send, peer, IBV_WC_REM_ACCESS_ERR, EFA_REMOTE_BAD_ADDRESS);
        }
        struct span remote = {memory, send->length, NULL};
        spans_copy(read ? send->spans : &remote, read ? &remote : send->spans, send->length);
    }
    tally->count.rdma_reads += read;
    tally->count.rdma_writes += !read;
    tally->count.rdma_bytes += send->length;
    return true;
}

static bool is_on_fabric(const struct device *device) {
    return device && device->is.port_state == IBV_PORT_ACTIVE && !device->is.black_hole;
}

static bool is_receiving(const struct qp *qp) {
    return qp && (qp->state == IBV_QPS_RTR || qp->state == IBV_QPS_RTS);
}

static bool addresses(const struct qp *qp, const struct qp *peer) {
    return qp->target == peer->device && qp->attr.dest_qp_num == QPN(peer)
           && (qp->device->kind != SIMNIC_ROCE
               || memcmp(&qp->attr.ah_attr.grh.dgid, &peer->source_gid.value, sizeof(union ibv_gid)) == 0);
}

/* Whether two RC QPs were set up for each other. If not, packets vanish. */
static bool is_connected(struct qp *qp, struct qp *peer, bool first_try) {
    if (qp->matched_connection) {
        return qp->matched_connection == peer->connection;
    }
    int keys = device_pkey(qp->device, qp->attr.pkey_index) ^ device_pkey(peer->device, peer->attr.pkey_index);
    if (!addresses(qp, peer) || !addresses(peer, qp) || (keys & 0x7fff)
        || (qp->device->kind == SIMNIC_ROCE && qp->source_gid.type != peer->source_gid.type)) {
        return false;
    }
    if (qp->attr.sq_psn != peer->attr.rq_psn) {
        if (first_try && !sim.set.reuse_qpns) {
            violation("QP %u starts at PSN %u, but its peer expects %u", QPN(qp), qp->attr.sq_psn, peer->attr.rq_psn);
        }
        return false;
    }
    if (qp->attr.path_mtu != peer->attr.path_mtu) {
        violation("QP %u and its peer disagree on path_mtu, which breaks long messages", QPN(qp));
    }
    if (peer->state == IBV_QPS_RTR) {
        raise_object_event(&peer->object, IBV_EVENT_COMM_EST);
    }
    qp->matched_connection = peer->connection;
    return true;
}

bool deliver(struct send *send) {
    struct qp *qp = send->qp;
    struct device *target = qp->srd ? send->ah->target : qp->target;
    bool fits = qp->srd || MIN(send->length, 128u << qp->attr.path_mtu) <= (uint64_t) qp->device->is.wire_mtu;
    bool dark = !qp->srd && qp->udp_sport == sim.set.dark_udp_sport;
    if (!is_on_fabric(qp->device) || !is_on_fabric(target) || qp->device->is.fabric != target->is.fabric || !fits
        || dark) {
        return no_answer(send);
    }
    if (!send->arrived) {
        struct qp *peer = qp_find(target, qp->srd ? send->request.remote_qpn : qp->attr.dest_qp_num);
        if (qp->srd ? peer && peer->object.context->dead
                    : !is_receiving(peer) || !is_connected(qp, peer, !send->give_up_ns)) {
            return no_answer(send);
        }
        if (qp->srd) {
            struct peer *state = peer_state(qp, target);
            if (!state->answered && !qp->device->is.lose_acks) {
                state->answered = true;
            }
            if (!is_receiving(peer) || !peer->srd || peer->attr.qkey != send->request.remote_qkey) {
                return send_fails(send, IBV_WC_REM_INV_RD_REQ_ERR, EFA_REMOTE_BAD_QPN);
            }
        }
        send->give_up_ns = 0;
        bool over = is_send(send->request.opcode) ? deliver_message(send, peer) : deliver_rdma(send, peer);
        if (!over || send->status != IBV_WC_SUCCESS) {
            return over;
        }
        send->arrived = true;
    }
    return !qp->device->is.lose_acks || no_answer(send);
}
