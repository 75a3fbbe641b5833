/*
 * Decides when a send moves. With no fault it is delivered and completed inside the post. Otherwise it passes
 * through up to three queues: qp.unsent (reordering), sim.waiting (holds, rate, retries) and qp.unreported
 * (reordered or held completions).
 */
#include <inttypes.h>

#include "sim.h"

enum { FINGERPRINT_BYTES = 512 };

static uint64_t after_us(int64_t us) {
    return now_ns() + us * 1000;
}

/* SplitMix64. */
static uint64_t next_random(void) {
    uint64_t z = sim.random += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

static void backlog_add(struct backlog *backlog, struct send *send) {
    if (backlog->count++ == 0) {
        backlog->deadline_ns = after_us(sim.set.reorder_hold_us);
    }
    sim.backlogged++;
    list_append(&backlog->sends, &send->link);
}

static struct send *backlog_take(struct backlog *backlog, bool at_random) {
    struct list *link = backlog->sends.next;
    for (uint64_t skip = at_random ? next_random() % backlog->count : 0; skip > 0; skip--) {
        link = link->next;
    }
    list_remove(link);
    backlog->count--;
    sim.backlogged--;
    return CONTAINER(link, struct send, link);
}

/* A failed QP holds nothing back. */
static void backlog_drain(struct qp *qp, struct backlog *backlog, int64_t depth, void (*next)(struct send *)) {
    bool shuffle = depth > 0;
    if (backlog->count > 0 && shuffle && (qp->state == IBV_QPS_ERR || is_due(backlog->deadline_ns))) {
        depth = 0;
    }
    while (backlog->count > MAX(depth, 0)) {
        next(backlog_take(backlog, shuffle));
    }
}

/* FNV-1a of the start of each span: enough to notice a reused buffer. */
static uint64_t fingerprint(const struct send *send) {
    uint64_t hash = 0xcbf29ce484222325;
    for (const struct span *span = send->spans; span < send->spans + send->span_count; span++) {
        for (uint32_t i = 0; i < MIN(span->length, FINGERPRINT_BYTES); i++) {
            hash = (hash ^ (uint8_t) span->data[i]) * 0x100000001b3;
        }
    }
    return hash;
}

static void remember_payload(struct send *send) {
    if (!send->fingerprinted && is_send(send->request.opcode) && !(send->request.flags & IBV_SEND_INLINE)
        && !send->bad_key) {
        send->fingerprint = fingerprint(send);
        send->fingerprinted = true;
    }
}

static enum ibv_wc_opcode completion_opcode(const struct send *send) {
    if (send->request.opcode == IBV_WR_RDMA_READ) {
        return send->qp->srd && !send->qp->device->is.modern_status ? IBV_WC_SEND : IBV_WC_RDMA_READ;
    }
    return send->request.opcode == IBV_WR_RDMA_WRITE ? IBV_WC_RDMA_WRITE : IBV_WC_SEND;
}

static void report(struct send *send) {
    struct qp *qp = send->qp;
    struct cq *cq = CONTAINER(qp->ibv.qp_base.send_cq, struct cq, ibv);
    const struct request *request = &send->request;
    if (send->fingerprinted && send->status == IBV_WC_SUCCESS && !send->bad_key
        && send->fingerprint != fingerprint(send)) {
        violation("QP %u: the buffer of send %#" PRIx64 " changed before its completion", QPN(qp), request->wr_id);
    }
    tally->count.reordered_completions += send->sequence < qp->last_completed;
    qp->last_completed = MAX(qp->last_completed, send->sequence);

    /* An unsignalled request keeps its slot until a later completion is polled. */
    uint32_t slots = qp->unsignalled_done + 1;
    qp->unsignalled_done = 0;
    if (send->status != IBV_WC_SUCCESS) {
        cq_push_error(cq, qp, request->wr_id, send->status, send->vendor_err, slots);
    } else if (request->flags & IBV_SEND_SIGNALED) {
        struct ibv_wc wc = {.wr_id = request->wr_id, .opcode = completion_opcode(send), .qp_num = QPN(qp),
                            .byte_len = request->opcode == IBV_WR_RDMA_READ && !qp->srd ? send->length : 0};
        cq_push(cq, &(struct cqe) {wc, qp, slots}, false);
    } else {
        qp->unsignalled_done = slots;
    }
    send_free(send);
}

static void drain_completions(struct qp *qp) {
    if (!sim.set.hold_send_completions) {
        backlog_drain(qp, &qp->unreported, qp->srd ? sim.set.reorder_completions : 0, report);
    }
}

static void finish(struct send *send) {
    struct qp *qp = send->qp;
    bool local_error = send->vendor_err == EFA_INVALID_LKEY || send->vendor_err == EFA_BAD_LENGTH;
    bool fatal = send->status != IBV_WC_SUCCESS && (!qp->srd || local_error);
    if (sim.set.hold_send_completions || qp->unreported.count > 0 || (qp->srd && sim.set.reorder_completions > 0)) {
        remember_payload(send);
        backlog_add(&qp->unreported, send);
        drain_completions(qp);
    } else {
        report(send);
    }
    if (fatal) {
        qp_fail(qp);
    }
}

static bool matches(const struct hold_rule *rule, const struct send *send) {
    if (rule->device && rule->device != send->qp->device) {
        return false;
    }
    if (rule->offset < 0) {
        return true;
    }
    if (!is_send(send->request.opcode) || (uint64_t) rule->offset >= send->length || send->bad_key) {
        return false;
    }
    const struct span *span = send->spans;
    uint32_t offset = rule->offset;
    for (; offset >= span->length; span++) {
        offset -= span->length;
    }
    return (span->data[offset] & rule->mask) == rule->value;
}

bool wire_holds(const struct send *send) {
    for (int i = 0; i < sim.hold_rule_count && !send->departed; i++) {
        if (matches(&sim.hold_rules[i], send)) {
            return true;
        }
    }
    return false;
}

static bool depart(struct send *send) {
    if (wire_holds(send) || sim.set.send_budget == 0 || (send->not_before_ns && !is_due(send->not_before_ns))) {
        return false;
    }
    if (sim.set.send_interval_us > 0) {
        if (!is_due(sim.next_departure_ns)) {
            return false;
        }
        sim.next_departure_ns = after_us(sim.set.send_interval_us);
    }
    if (sim.set.send_budget > 0) {
        sim.set.send_budget--;
    }
    return send->departed = true;
}

/* Returns true when the send is over. */
static bool attempt(struct send *send) {
    const struct qp *qp = send->qp;
    if (qp->state == IBV_QPS_ERR) {
        return send_fails(send, IBV_WC_WR_FLUSH_ERR, EFA_FLUSHED);
    }
    if (send->bad_key) {
        return send_fails(send, IBV_WC_LOC_PROT_ERR, EFA_INVALID_LKEY);
    }
    if (send->ah && send->ah->object.destroyed) {
        return send_fails(send, IBV_WC_LOC_QP_OP_ERR, EFA_INVALID_AH);
    }
    int64_t limit = is_send(send->request.opcode) ? qp->device->is.max_msg_size : qp->device->is.max_rdma_size;
    if (send->length > (uint64_t) limit) {
        violation("QP %u: a request of %" PRIu64 " bytes exceeds the limit of %" PRId64, QPN(qp), send->length, limit);
        return send_fails(send, IBV_WC_LOC_LEN_ERR, EFA_BAD_LENGTH);
    }
    if (send->drop) {
        tally->count.sends_dropped++;
        return true;
    }
    return (send->departed || depart(send)) && deliver(send);
}

static bool keeps_order(const struct qp *qp) {
    return !qp->srd || qp->device->is.line_rate > 0;
}

static void start(struct send *send) {
    struct qp *qp = send->qp;
    bool must_queue = (qp->waiting > 0 && keeps_order(qp)) || (sim.set.send_interval_us > 0 && !list_empty(&sim.waiting));
    if (!must_queue && attempt(send)) {
        finish(send);
        return;
    }
    remember_payload(send);
    qp->waiting++;
    list_append(&sim.waiting, &send->link);
    if (sim.set.send_interval_us > 0) {
        sim.changed = true;
    }
}

void wire_submit(struct send *send) {
    struct qp *qp = send->qp;
    if (sim.set.delay_us > 0) {
        send->not_before_ns = after_us(sim.set.delay_us);
    }
    struct device *device = qp->device;
    if (device->is.line_rate > 0) {
        device->busy_until_ns = MAX(device->busy_until_ns, now_ns()) + send->length * 1000 / device->is.line_rate;
        send->not_before_ns = device->busy_until_ns + sim.set.delay_us * 1000;
    }
    if (qp->srd && sim.set.reorder_deliveries > 0) {
        remember_payload(send);
        backlog_add(&qp->unsent, send);
        backlog_drain(qp, &qp->unsent, sim.set.reorder_deliveries, start);
    } else {
        start(send);
    }
}

static void retry_waiting(void) {
    static uint64_t pass;
    pass++;
    FOR_EACH(struct send, send, &sim.waiting) {
        struct qp *qp = send->qp;
        if (qp->blocked_in_pass == pass) {
            continue;
        }
        if (attempt(send)) {
            list_remove(&send->link);
            qp->waiting--;
            finish(send);
        } else if (keeps_order(qp)) {
            qp->blocked_in_pass = pass;
        }
    }
}

void wire_progress(void) {
    do {
        sim.changed = false;
        retry_waiting();
        if (sim.backlogged > 0) {
            FOR_EACH(struct qp, qp, &sim.qps) {
                backlog_drain(qp, &qp->unsent, sim.set.reorder_deliveries, start);
                drain_completions(qp);
            }
        }
    } while (sim.changed);
}

static int revoke_in(struct list *sends, const struct mr *mr) {
    int revoked = 0;
    FOR_EACH(struct send, send, sends) {
        if (!send->bad_key && spans_use(send->spans, send->span_count, mr)) {
            send->bad_key = true;
            revoked++;
        }
    }
    return revoked;
}

int wire_revoke(const struct mr *mr) {
    int revoked = revoke_in(&sim.waiting, mr);
    FOR_EACH(struct qp, qp, &sim.qps) {
        revoked += revoke_in(&qp->unsent.sends, mr) + revoke_in(&qp->unreported.sends, mr);
    }
    return revoked;
}

void wire_forget_qp(struct qp *qp) {
    backlog_drain(qp, &qp->unsent, 0, send_free);
    backlog_drain(qp, &qp->unreported, 0, send_free);
    FOR_EACH(struct send, send, &sim.waiting) {
        if (send->qp == qp) {
            list_remove(&send->link);
            send_free(send);
        }
    }
    qp->waiting = 0;
}
