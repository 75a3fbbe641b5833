/* Reset, settings, faults and counters: the rest of simnic.h. */
#include "sim.h"

struct sim sim = {
    .contexts = LIST_INIT(sim.contexts),
    .cqs = LIST_INIT(sim.cqs),
    .srqs = LIST_INIT(sim.srqs),
    .qps = LIST_INIT(sim.qps),
    .waiting = LIST_INIT(sim.waiting),
};

struct named {
    const char *name;
    int64_t *value;
};

#define AS_SETTING(name, initial) {#name, &sim.set.name},
static const struct named settings[] = {SIMNIC_SETTINGS(AS_SETTING) {NULL, NULL}};

#define AS_COUNTER(name) {#name, &sim.tallies[0].count.name},
static const struct named counters[] = {SIMNIC_COUNTERS(AS_COUNTER) {NULL, NULL}};

static const struct named gauges[] = {
    {"live_contexts", &sim.live[CONTEXT]}, {"live_pds", &sim.live[PD]}, {"live_mrs", &sim.live[MR]},
    {"live_channels", &sim.live[CHANNEL]}, {"live_cqs", &sim.live[CQ]}, {"live_srqs", &sim.live[SRQ]},
    {"live_qps", &sim.live[QP]}, {"live_ahs", &sim.live[AH]}, {"live_uars", &sim.live[UAR]},
    {"live_tds", &sim.live[TD]},
    {"pinned_bytes", &sim.pinned_bytes}, {"peak_pinned_bytes", &sim.peak_pinned_bytes}, {NULL, NULL},
};

static int64_t *find(const struct named *table, const char *name) {
    while (table->name && strcmp(table->name, name) != 0) {
        table++;
    }
    return table->value;
}

static void settings_changed(void) {
    FOR_EACH(struct cq, cq, &sim.cqs) {
        cq_publish(cq, true);
    }
    FOR_EACH(struct qp, qp, &sim.qps) {
        qp_announce_last_wqe(qp);
    }
    sim.changed = true;
}

#define AS_DEFAULT(name, initial) initial,

__attribute__((constructor)) void simnic_reset(void) {
    LOCK_SCOPE;
    sim.set = (struct settings) {SIMNIC_SETTINGS(AS_DEFAULT)};
    sim.peak_pinned_bytes = sim.pinned_bytes;
    sim.registered_any = false;
    sim.random = sim.set.seed;
    sim.hold_rule_count = 0;
    sim.next_departure_ns = 0;
    memset(sim.tallies, 0, sizeof sim.tallies);
    FOR_EACH(struct cq, cq, &sim.cqs) {
        cq->empty_polls = 0;
    }
    failures_clear();
    violations_clear();
    devices_reset();
    settings_changed();
}

int simnic_set(const char *name, int64_t value) {
    LOCK_SCOPE;
    int64_t *setting = find(settings, name);
    if (!setting) {
        return ENOENT;
    }
    bool optional = setting == &sim.set.send_budget || setting == &sim.set.retry_timeout_us
                    || setting == &sim.set.memlock_bytes;
    if (setting == &sim.set.seed) {
        sim.random = value;
    } else if (value < (optional ? -1 : 0)) {
        return EINVAL;
    }
    *setting = value;
    settings_changed();
    return 0;
}

void simnic_allow_sends(int64_t count) {
    LOCK_SCOPE;
    sim.set.send_budget = MAX(sim.set.send_budget, 0) + MAX(count, 0);
    sim.changed = true;
}

int simnic_hold_sends(const char *name, int offset, int mask, int value) {
    LOCK_SCOPE;
    struct device *device = device_named(name);
    if (name && !device) {
        return ENODEV;
    }
    if (mask & ~0xff || value & ~mask) {
        return EINVAL;
    }
    if (sim.hold_rule_count == MAX_HOLD_RULES) {
        return ENOSPC;
    }
    sim.hold_rules[sim.hold_rule_count++] = (struct hold_rule) {device, offset, mask, value};
    return 0;
}

void simnic_release_sends(int drop) {
    LOCK_SCOPE;
    FOR_EACH(struct send, send, &sim.waiting) {
        send->drop |= drop && wire_holds(send);
    }
    FOR_EACH(struct qp, qp, &sim.qps) {
        FOR_EACH(struct send, send, &qp->unsent.sends) {
            send->drop |= drop && wire_holds(send);
        }
    }
    sim.hold_rule_count = 0;
    sim.changed = true;
}

int simnic_fail_qp(const char *name, uint32_t qpn) {
    LOCK_SCOPE;
    struct device *device = device_named(name);
    struct qp *qp = device ? qp_find(device, qpn) : NULL;
    if (!qp) {
        return device ? ENOENT : ENODEV;
    }
    qp_fail_with_event(qp, IBV_EVENT_QP_FATAL);
    return 0;
}

void simnic_fail_all_qps(void) {
    LOCK_SCOPE;
    FOR_EACH(struct qp, qp, &sim.qps) {
        qp_fail_with_event(qp, IBV_EVENT_QP_FATAL);
    }
}

int simnic_fail_cqs(const char *name) {
    LOCK_SCOPE;
    struct device *device = device_named(name);
    FOR_EACH(struct cq, cq, &sim.cqs) {
        if (cq->object.context->device == device) {
            cq_break(cq);
        }
    }
    return device ? 0 : ENODEV;
}

int simnic_fail_device(const char *name) {
    LOCK_SCOPE;
    struct device *device = device_named(name);
    if (!device) {
        return ENODEV;
    }
    device->is.open_errno = EIO;
    FOR_EACH(struct context, context, &sim.contexts) {
        if (context->device == device) {
            raise_context_event(context, IBV_EVENT_DEVICE_FATAL);
            context_kill(context);
        }
    }
    return 0;
}

static int64_t count_waiting(bool held_only) {
    int64_t count = 0;
    FOR_EACH(struct send, send, &sim.waiting) {
        count += !held_only || wire_holds(send);
    }
    return count;
}

static int64_t count_receives(void) {
    int64_t count = 0;
    FOR_EACH(struct srq, srq, &sim.srqs) {
        count += srq->queue.count;
    }
    FOR_EACH(struct qp, qp, &sim.qps) {
        count += qp->own_receives.count;
    }
    return count;
}

/* Adds up a counter of the first tally over all tallies. */
static int64_t total(const int64_t *first) {
    int64_t sum = 0;
    for (int i = 0; i < TALLIES; i++) {
        sum += *(const int64_t *) ((const char *) first + i * sizeof(struct tally));
    }
    return sum;
}

int64_t simnic_count(const char *name) {
    LOCK_SCOPE;
    const int64_t *counter = find(counters, name), *gauge = find(gauges, name);
    return counter ? total(counter)
         : gauge ? *gauge
         : strcmp(name, "posted_receives") == 0 ? count_receives()
         : strcmp(name, "waiting_sends") == 0 ? count_waiting(false) + sim.backlogged
         : strcmp(name, "held_sends") == 0 ? count_waiting(true)
         : strcmp(name, "mlx5_loaded") == 0 ? sim.mlx5_loaded
         : strcmp(name, "efa_loaded") == 0 ? sim.efa_loaded
         : -1;
}

static void describe(const struct qp *qp, struct simnic_qp_info *info) {
    const struct ibv_qp_attr *attr = &qp->attr;
    const struct ibv_global_route *route = &attr->ah_attr.grh;
    *info = (struct simnic_qp_info) {
        .qpn = QPN(qp), .srd = qp->srd, .state = qp->state, .dest_qpn = attr->dest_qp_num,
        .sgid_index = route->sgid_index, .dlid = attr->ah_attr.dlid, .path_mtu = attr->path_mtu,
        .flow_label = route->flow_label, .traffic_class = route->traffic_class, .hop_limit = route->hop_limit,
        .sl = attr->ah_attr.sl, .timeout = attr->timeout, .retry_cnt = attr->retry_cnt, .rnr_retry = attr->rnr_retry,
        .min_rnr_timer = attr->min_rnr_timer, .udp_sport = qp->udp_sport,
        .udp_sport_by_mlx5dv = qp->udp_sport_by_mlx5dv, .max_send_wr = attr->cap.max_send_wr,
        .max_inline = attr->cap.max_inline_data, .send_slots_used = qp->slots_used, .send_wrs = qp->posted,
    };
    memcpy(info->device, qp->device->ibv.name, sizeof info->device);
}

int simnic_qps(struct simnic_qp_info *out, int max) {
    LOCK_SCOPE;
    int count = 0;
    FOR_EACH(struct qp, qp, &sim.qps) {
        if (count < max) {
            describe(qp, &out[count]);
        }
        count++;
    }
    return count;
}
