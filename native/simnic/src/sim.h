/*
 * The simulator's objects and state. One lock guards all of it; only a poll of an empty CQ and the building of
 * an ibv_wr_* batch do without. Functions declared here expect the lock to be held.
 */
#ifndef SIMNIC_SIM_H
#define SIMNIC_SIM_H

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <infiniband/verbs.h>

#include "list.h"
#include "simnic.h"

#pragma GCC visibility push(hidden)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define NEVER UINT64_MAX

enum { MAX_DEVICES = 64, MAX_GIDS = 256, QP_SLOTS = 1 << 16, MAX_HOLD_RULES = 8, TALLIES = 16, CACHE_LINE = 64 };

/* SETUP verbs fail on a dead device. A failure of "any verb" hits SETUP and DATA verbs only. */
enum verb_class { SETUP, DATA, OTHER };

#define VERBS(X)                                                                                               \
    X(ibv_get_device_list, SETUP) X(ibv_free_device_list, OTHER) X(ibv_open_device, SETUP)                     \
    X(ibv_close_device, OTHER) X(ibv_query_device, SETUP) X(ibv_query_port, SETUP) X(ibv_query_gid, SETUP)     \
    X(ibv_query_gid_ex, SETUP) X(ibv_query_gid_table, SETUP) X(ibv_query_pkey, SETUP) X(ibv_alloc_pd, SETUP)   \
    X(ibv_dealloc_pd, OTHER) X(ibv_reg_mr, SETUP) X(ibv_dereg_mr, OTHER) X(ibv_create_comp_channel, SETUP)     \
    X(ibv_destroy_comp_channel, OTHER) X(ibv_create_cq, SETUP) X(ibv_destroy_cq, OTHER)                        \
    X(ibv_get_cq_event, OTHER) X(ibv_ack_cq_events, OTHER) X(ibv_get_async_event, OTHER)                       \
    X(ibv_ack_async_event, OTHER) X(ibv_create_srq, SETUP) X(ibv_destroy_srq, OTHER) X(ibv_create_qp, SETUP)   \
    X(ibv_modify_qp, SETUP) X(ibv_query_qp, SETUP) X(ibv_destroy_qp, OTHER) X(ibv_create_ah, SETUP)            \
    X(ibv_destroy_ah, OTHER) X(ibv_fork_init, SETUP) X(ibv_poll_cq, OTHER) X(ibv_req_notify_cq, DATA)          \
    X(ibv_post_send, DATA) X(ibv_post_recv, DATA) X(ibv_post_srq_recv, DATA) X(ibv_wr_complete, DATA)          \
    X(efadv_query_device, SETUP) X(efadv_create_qp_ex, SETUP) X(efadv_query_ah, SETUP)                         \
    X(mlx5dv_is_supported, OTHER) X(mlx5dv_modify_qp_udp_sport, SETUP) X(mlx5dv_devx_alloc_uar, SETUP)         \
    X(mlx5dv_devx_free_uar, OTHER) X(ibv_alloc_td, OTHER) X(ibv_dealloc_td, OTHER)                             \
    X(ibv_alloc_parent_domain, OTHER)

#define AS_VERB(name, class) V_##name,
enum verb { VERBS(AS_VERB) VERB_COUNT };

#define AS_FIELD(name, ...) int64_t name;
struct properties { SIMNIC_PROPERTIES(AS_FIELD) };
struct settings { SIMNIC_SETTINGS(AS_FIELD) };
struct counters { SIMNIC_COUNTERS(AS_FIELD) };

/* The vendor_err of an EFA completion. */
enum efa_error {
    EFA_FLUSHED = 1, EFA_INVALID_AH = 4, EFA_INVALID_LKEY = 5, EFA_BAD_LENGTH = 6, EFA_REMOTE_BAD_ADDRESS = 7,
    EFA_REMOTE_ABORT = 8, EFA_REMOTE_BAD_QPN = 9, EFA_REMOTE_RNR = 10, EFA_REMOTE_BAD_LENGTH = 11,
    EFA_UNRESPONSIVE = 13, EFA_REMOTE_UNKNOWN_PEER = 14, EFA_UNREACHABLE = 15,
};

struct gid {
    union ibv_gid value;
    enum ibv_gid_type type;
    bool present;
};

struct device {
    struct ibv_device ibv;
    enum simnic_kind kind;
    struct properties is;
    bool listed;
    int contexts, qp_count, mr_count, ah_count;
    uint32_t next_qpn;
    uint64_t busy_until_ns; /* when all that it was given has left at its line rate */
    struct qp **qps; /* by QPN modulo QP_SLOTS */
    struct gid gids[MAX_GIDS];
};

enum kind { CONTEXT, PD, MR, CHANNEL, CQ, SRQ, QP, AH, UAR, TD, KIND_COUNT };

/* The first member of every verbs object. It outlives the object, so that use after destroy can be reported. */
struct object {
    enum kind kind;
    bool destroyed;
    int users; /* objects that point here; for an AH, sends */
    int unacked_events;
    struct context *context;
};

struct event_queue {
    struct list events;
    int fd; /* an eventfd, readable exactly while there are events */
};

struct context {
    struct object object;
    struct list link;
    struct device *device;
    bool dead;
    struct event_queue async;
    struct verbs_context verbs;
};

/* What the address handles of one PD for one EFA device share. */
struct peer {
    int handles;
    bool answered;
};

struct pd {
    struct object object;
    struct ibv_pd ibv;
    struct peer peers[MAX_DEVICES];
    struct pd *base; /* set, with td, in a parent domain */
    struct td *td;
};

struct td {
    struct object object;
    struct ibv_td ibv;
};

struct mr {
    struct object object;
    struct ibv_mr ibv;
    uint64_t iova;
    unsigned access;
};

struct ah {
    struct object object;
    struct ibv_ah ibv;
    struct device *target;
};

struct channel {
    struct object object;
    struct ibv_comp_channel ibv;
    struct event_queue queue;
};

struct cqe {
    struct ibv_wc wc;
    struct qp *qp;       /* NULL: left behind by a destroyed SRD QP */
    uint32_t send_slots; /* freed by polling this; 0 for a receive */
};

struct cq {
    struct object object;
    struct list link;
    struct ibv_cq ibv;
    struct cqe *ring;
    bool broken;
    _Alignas(CACHE_LINE) atomic_uint visible; /* the entries that a poll may take */
    uint32_t head, count;
    enum { UNARMED, ARMED_SOLICITED, ARMED } armed;
    _Alignas(CACHE_LINE) atomic_long empty_polls;
};

/* A checked piece of a buffer. mr is NULL for inline data. */
struct span {
    char *data;
    uint32_t length;
    struct mr *mr;
};

struct receive {
    uint64_t wr_id, capacity;
    bool bad_key;
    int span_count;
    struct span spans[];
};

struct receive_queue {
    char *ring;
    size_t stride;
    uint32_t depth, max_sge;
    _Alignas(CACHE_LINE) uint32_t slots_used; /* until the completion is polled */
    _Alignas(CACHE_LINE) uint32_t head;
    uint32_t count;
    bool awaited;        /* a sender found it empty */
};

struct srq {
    struct object object;
    struct list link;
    struct ibv_srq ibv;
    struct receive_queue queue;
    int lost_receives;
};

/* A send work request, as either posting API gives it. */
struct request {
    uint64_t wr_id, remote_addr;
    enum ibv_wr_opcode opcode;
    unsigned flags;
    uint32_t imm, rkey, remote_qpn, remote_qkey;
    struct ibv_ah *ah;
    int sge_count;
    const struct ibv_sge *sges; /* valid during the post only */
};

/* A posted request, from the post until its completion enters the CQ. */
struct send {
    struct list link;
    struct qp *qp;
    struct ah *ah;
    struct request request;
    uint64_t sequence, length, fingerprint;
    uint64_t not_before_ns, give_up_ns, rnr_give_up_ns;
    enum ibv_wc_status status;
    uint32_t vendor_err;
    bool bad_key, fingerprinted, departed, arrived, drop;
    int span_count;
    struct span spans[]; /* inline data follows the first */
};

/* Sends that are held back for reordering or by a test. */
struct backlog {
    struct list sends;
    int64_t count;
    uint64_t deadline_ns;
};

struct qp {
    struct object object;
    struct list link;
    struct ibv_qp_ex ibv;
    _Alignas(CACHE_LINE) struct device *device;
    struct pd *parent_domain;
    bool srd, signal_all, owes_last_wqe;
    enum ibv_qp_state state; /* the device's view; ibv.qp_base.state is the library's, and may lag */
    struct ibv_qp_attr attr;
    uint64_t send_ops;
    struct receive_queue own_receives, *receives;

    struct device *target; /* RC: where the address vector leads, or NULL */
    struct gid source_gid;
    uint64_t connection, matched_connection; /* a number for each move to RTR; the peer's, once checked */
    uint16_t udp_sport;
    bool udp_sport_by_mlx5dv;

    _Alignas(CACHE_LINE) char *send_pool;
    size_t send_stride;
    struct list free_sends;
    uint32_t sends_carved, slots_used, unsignalled_posted, unsignalled_done, waiting;
    uint64_t posted, last_arrived, last_completed, blocked_in_pass;
    struct backlog unsent, unreported;
    struct batch *batch;
};

/* Threads count apart, so that the counts do not drag cache lines between cores with each message. */
struct tally {
    _Alignas(CACHE_LINE) struct counters count;
    int64_t calls[VERB_COUNT];
};

struct hold_rule {
    struct device *device;
    int offset, mask, value;
};

extern struct sim {
    struct settings set;
    struct device *devices;
    struct list contexts, cqs, srqs, qps;
    struct list waiting; /* sends that could not finish yet, in posting order */
    struct hold_rule hold_rules[MAX_HOLD_RULES];
    int hold_rule_count;
    bool changed; /* something may have unblocked a send: look again before unlocking */
    bool mlx5_loaded, efa_loaded;
    atomic_bool polls_may_fail;
    int64_t backlogged, pinned_bytes, peak_pinned_bytes, live[KIND_COUNT];
    uint64_t random, next_departure_ns;
    bool registered_any;
    struct tally tallies[TALLIES];
} sim;

/* The calling thread's share of the counts, chosen when it first locks. */
extern __thread struct tally *tally;

#define FROM_IBV(type, member, pointer) ((pointer) ? CONTAINER(pointer, struct type, member) : NULL)
#define AS_CONTEXT(pointer) FROM_IBV(context, verbs.context, pointer)
#define AS_QP(pointer) FROM_IBV(qp, ibv.qp_base, pointer)
#define AS(type, pointer) FROM_IBV(type, ibv, pointer)
#define QPN(qp) ((qp)->ibv.qp_base.qp_num)

static inline void *fail_null(int error) {
    errno = error;
    return NULL;
}

static inline int fail_minus_one(int error) {
    errno = error;
    return -1;
}

static inline bool is_send(enum ibv_wr_opcode opcode) {
    return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM;
}

/* lock.c */
void sim_lock(void);
void sim_unlock(void);
static inline void unlock_at_exit(int *scope) {
    (void) scope;
    sim_unlock();
}
#define LOCK_SCOPE __attribute__((cleanup(unlock_at_exit), unused)) int scope_ = (sim_lock(), 0)

/* timer.c */
uint64_t now_ns(void);
/* Whether the time has come. If not, the waiting sends are looked at again when it does. */
bool is_due(uint64_t deadline_ns);

/* object.c */
void *must_allocate(size_t size);
/* Aligned to a cache line, and not zeroed. */
void *must_allocate_lines(size_t size);
void *object_create(enum kind kind, size_t size, struct context *context);
void object_destroy(struct object *object);
void object_release(struct object *object);
bool object_usable(const void *object, enum verb verb);
/* EBUSY and a violation if other objects still use this one. */
int object_check_unused(struct object *object, enum verb verb, const char *users);

/* violation.c. Returns EINVAL, for callers that also refuse the call. */
__attribute__((format(printf, 1, 2), cold)) int violation(const char *format, ...);
void violations_clear(void);

/* call.c. These count a call and give the errno with which it must fail, or 0. */
int enter_global(enum verb verb);
int enter(enum verb verb, const void *object);
int chain_error(enum verb verb, int position);
const char *verb_name(enum verb verb);
void note_slow_call(enum verb verb);
void failures_clear(void);

/* device.c */
void devices_reset(void);
struct device *device_named(const char *name);
struct device *device_with_gid(struct device *from, const union ibv_gid *gid);
struct device *device_with_lid(struct device *from, uint16_t lid);
const struct gid *device_gid(const struct device *device, int64_t index);
uint64_t device_guid(const struct device *device);
static inline uint16_t device_pkey(const struct device *device, int index) {
    return index == 0 ? 0xffff : device->is.second_pkey;
}
static inline int device_index(const struct device *device) {
    return (int) (device - sim.devices);
}

/* context.c */
void context_kill(struct context *context);

/* thread_domain.c */
void thread_domains_attach(struct context *context);

/* event.c */
int event_queue_open(struct event_queue *queue);
void event_queue_close(struct event_queue *queue);
void raise_completion_event(struct cq *cq);
void raise_object_event(struct object *object, enum ibv_event_type type);
void raise_context_event(struct context *context, enum ibv_event_type type);
void raise_port_event(struct device *device, enum ibv_event_type type);
/* Before destroying an object: waits a while, unlocked, for acknowledgements, and drops undelivered events. */
void events_finish(struct object *object, enum verb verb);

/* memory.c */
/* Turns SGEs into spans. Reports a violation and returns false if an MR does not cover one. */
bool spans_resolve(struct span *spans, int *span_count, const struct ibv_sge *sges, int sge_count,
                   struct ibv_pd *pd, bool writable);
bool spans_use(const struct span *spans, int count, const struct mr *mr);
void spans_copy(const struct span *to, const struct span *from, uint64_t length);
char *remote_memory(struct ibv_pd *pd, uint32_t rkey, uint64_t address, uint64_t length, unsigned access);

/* cq.c */
void cq_push(struct cq *cq, const struct cqe *cqe, bool solicited);
void cq_push_error(struct cq *cq, struct qp *qp, uint64_t wr_id, enum ibv_wc_status status, uint32_t vendor_err,
                   uint32_t send_slots);
void cq_publish(struct cq *cq, bool solicited);
void cq_forget_qp(struct cq *cq, struct qp *qp);
void cq_break(struct cq *cq);
int cq_poll(struct ibv_cq *cq, int max, struct ibv_wc *wc);
int cq_arm(struct ibv_cq *cq, int solicited_only);

/* receive.c */
void receives_open(struct receive_queue *queue, uint32_t depth, uint32_t max_sge);
struct receive *receives_peek(struct receive_queue *queue);
void receives_pop(struct receive_queue *queue);
void receives_clear(struct receive_queue *queue);
void receives_flush(struct qp *qp);
/* Dooms the posted receives that use the MR, and counts them. wire_revoke does so for sends. */
int receives_revoke(const struct mr *mr);
int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);

/* qp.c and qp_state.c */
struct ibv_qp *qp_create(struct context *context, struct ibv_qp_init_attr_ex *attr, bool srd);
struct ibv_qp *qp_create_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);
struct qp *qp_find(const struct device *device, uint32_t qpn);
void qp_discard_work(struct qp *qp);
void qp_announce_last_wqe(struct qp *qp);
void qp_fail(struct qp *qp);
void qp_fail_with_event(struct qp *qp, enum ibv_event_type type);

/* post.c and batch.c */
int request_check(struct qp *qp, const struct request *request, uint32_t ahead, enum verb verb);
void request_post(struct qp *qp, const struct request *request);
void send_free(struct send *send);
int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
void batch_attach(struct qp *qp);
bool batch_is_open(const struct qp *qp);

/* wire.c */
void wire_submit(struct send *send);
void wire_progress(void);
void wire_forget_qp(struct qp *qp);
int wire_revoke(const struct mr *mr);
bool wire_holds(const struct send *send);

/* deliver.c. These return true when the send is over and has its status. */
bool deliver(struct send *send);
bool send_fails(struct send *send, enum ibv_wc_status rc_status, enum efa_error efa_error);

#pragma GCC visibility pop

#endif
