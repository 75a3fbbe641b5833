#include "rig.h"

#include <poll.h>
#include <sched.h>
#include <time.h>

enum { PATIENCE_MS = 5000 };

void check_failed(const char *file, int line, const char *what) {
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
    exit(1);
}

void check_equal(const char *file, int line, const char *what, long expected, long actual) {
    if (expected != actual) {
        fprintf(stderr, "%s:%d: %s is %ld, not %ld\n", file, line, what, actual, expected);
        exit(1);
    }
}

void check_violation(const char *file, int line, const char *text) {
    char message[256] = "none";
    if (!simnic_take_violation(message, sizeof message) || !strstr(message, text)) {
        fprintf(stderr, "%s:%d: expected a violation with \"%s\", got: %s\n", file, line, text, message);
        exit(1);
    }
}

uint64_t clock_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

struct ibv_context *open_named(const char *device) {
    struct ibv_device **list = ibv_get_device_list(NULL), **each = list;
    while (*each && strcmp(ibv_get_device_name(*each), device) != 0) {
        each++;
    }
    CHECK(*each);
    struct ibv_context *context = ibv_open_device(*each);
    int error = errno;
    ibv_free_device_list(list);
    errno = error;
    return context;
}

struct end end_open(const char *device, struct options options) {
    struct end end = {.options = options, .context = open_named(device)};
    uint32_t depth = options.depth ? options.depth : SLOTS;
    struct efadv_device_attr efa;
    CHECK(end.context);
    end.srd = efadv_query_device(end.context, &efa, sizeof efa) == 0;
    bool writes = !end.srd || efa.device_caps & 1 << 3;
    CHECK(end.pd = ibv_alloc_pd(end.context));
    CHECK(end.channel = ibv_create_comp_channel(end.context));
    int cq_size = options.cq_size ? options.cq_size : 2 * SLOTS;
    if (!(end.cq = ibv_create_cq(end.context, cq_size, NULL, end.channel, 0))) {
        CHECK_EQ(EOPNOTSUPP, errno);
        CHECK(end.cq = ibv_create_cq(end.context, cq_size, NULL, NULL, 0));
    }
    CHECK(end.slots = aligned_alloc(4096, SLOTS * SLOT_BYTES));
    memset(end.slots, 0, SLOTS * SLOT_BYTES);
    int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | (writes ? IBV_ACCESS_REMOTE_WRITE : 0);
    CHECK(end.mr = ibv_reg_mr(end.pd, end.slots, SLOTS * SLOT_BYTES, access));
    if (options.srq) {
        CHECK(end.srq = ibv_create_srq(end.pd, &(struct ibv_srq_init_attr) {.attr = {depth, 1, 0}}));
    }
    struct ibv_qp_init_attr_ex attr = {
        .send_cq = end.cq, .recv_cq = end.cq, .srq = end.srq, .pd = end.pd,
        .cap = {depth, depth, 2, 2, options.max_inline ? options.max_inline : INLINE_BYTES},
        .qp_type = end.srd ? IBV_QPT_DRIVER : IBV_QPT_RC,
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        .send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_READ | (writes ? IBV_QP_EX_WITH_RDMA_WRITE : 0),
    };
    struct efadv_qp_init_attr srd = {0};
    CHECK(end.qp = end.srd ? efadv_create_qp_ex(end.context, &attr, &srd, sizeof srd)
                           : ibv_create_qp_ex(end.context, &attr));
    return end;
}

void end_close(struct end *end) {
    CHECK(!end->qp || ibv_destroy_qp(end->qp) == 0);
    CHECK(!end->ah || ibv_destroy_ah(end->ah) == 0);
    CHECK(!end->srq || ibv_destroy_srq(end->srq) == 0);
    CHECK(!end->mr || ibv_dereg_mr(end->mr) == 0);
    CHECK(!end->cq || ibv_destroy_cq(end->cq) == 0);
    CHECK_EQ(0, ibv_destroy_comp_channel(end->channel));
    CHECK_EQ(0, ibv_dealloc_pd(end->pd));
    CHECK_EQ(0, ibv_close_device(end->context));
    free(end->slots);
}

struct ibv_qp_attr attributes_toward(struct end *end, struct end *peer) {
    struct ibv_port_attr port;
    CHECK_EQ(0, ibv_query_port(peer->context, 1, &port));
    bool roce = port.link_layer == IBV_LINK_LAYER_ETHERNET;
    struct ibv_qp_attr attr = {
        .port_num = 1, .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE, .qkey = QKEY,
        .path_mtu = IBV_MTU_1024, .dest_qp_num = peer->qp->qp_num, .rq_psn = PSN, .sq_psn = PSN, .max_rd_atomic = 1,
        .max_dest_rd_atomic = 1, .min_rnr_timer = 1, .timeout = 8, .retry_cnt = 3,
        .rnr_retry = end->options.few_rnr_retries ? 3 : 7,
        .ah_attr = {.is_global = !port.lid, .dlid = port.lid, .port_num = 1,
                    .grh = {.sgid_index = roce, .hop_limit = 64}},
    };
    CHECK_EQ(0, ibv_query_gid(peer->context, 1, roce, &attr.ah_attr.grh.dgid));
    return attr;
}

int move_to(struct end *end, struct ibv_qp_attr attr, enum ibv_qp_state state, int mask) {
    attr.qp_state = state;
    return ibv_modify_qp(end->qp, &attr, mask | IBV_QP_STATE);
}

void connect_with(struct end *end, struct ibv_qp_attr attr) {
    CHECK_EQ(0, move_to(end, attr, IBV_QPS_INIT, end->srd ? IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY : TO_INIT));
    CHECK_EQ(0, move_to(end, attr, IBV_QPS_RTR, end->srd ? 0 : TO_RTR));
    CHECK_EQ(0, move_to(end, attr, IBV_QPS_RTS, end->srd ? IBV_QP_SQ_PSN | IBV_QP_RNR_RETRY : TO_RTS));
    end->peer_qpn = attr.dest_qp_num;
    CHECK(!end->srd || (end->ah = ibv_create_ah(end->pd, &attr.ah_attr)));
}

void end_connect(struct end *end, struct end *peer) {
    connect_with(end, attributes_toward(end, peer));
}

void pair_open(struct end *a, struct end *b, bool srd, struct options options) {
    *a = end_open(srd ? "efa_0" : "mlx5_0", options);
    *b = end_open(srd ? "efa_1" : "mlx5_1", options);
    end_connect(a, b);
    end_connect(b, a);
}

void pair_close(struct end *a, struct end *b) {
    end_close(a);
    end_close(b);
}

struct ibv_sge slot_sge(struct end *end, int slot, uint32_t length) {
    return (struct ibv_sge) {(uintptr_t) end->slots[slot], length, end->mr->lkey};
}

struct ibv_send_wr send_request(struct end *end, int slot, struct ibv_sge *sge, unsigned flags) {
    return (struct ibv_send_wr) {.wr_id = slot, .sg_list = sge, .num_sge = 1, .opcode = IBV_WR_SEND,
                                 .send_flags = flags, .wr.ud = {end->ah, end->peer_qpn, QKEY}};
}

int post(struct end *end, struct ibv_send_wr *wr) {
    struct ibv_send_wr *bad;
    return ibv_post_send(end->qp, wr, &bad);
}

int send_slot(struct end *end, int slot, uint32_t length, unsigned flags) {
    struct ibv_sge sge = slot_sge(end, slot, length);
    struct ibv_send_wr wr = send_request(end, slot, &sge, flags);
    return post(end, &wr);
}

int receive_slot(struct end *end, int slot, uint32_t length) {
    struct ibv_sge sge = slot_sge(end, slot, length);
    struct ibv_recv_wr wr = {.wr_id = slot, .sg_list = &sge, .num_sge = 1}, *bad;
    return end->srq ? ibv_post_srq_recv(end->srq, &wr, &bad) : ibv_post_recv(end->qp, &wr, &bad);
}

int rdma(struct end *end, enum ibv_wr_opcode opcode, int slot, uint32_t length, void *remote, uint32_t rkey) {
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);
    ibv_wr_start(qp);
    qp->wr_id = slot;
    qp->wr_flags = IBV_SEND_SIGNALED;
    (opcode == IBV_WR_RDMA_READ ? ibv_wr_rdma_read : ibv_wr_rdma_write)(qp, rkey, (uintptr_t) remote);
    ibv_wr_set_sge(qp, end->mr->lkey, (uintptr_t) end->slots[slot], length);
    if (end->srd) {
        ibv_wr_set_ud_addr(qp, end->ah, end->peer_qpn, QKEY);
    }
    return ibv_wr_complete(qp);
}

struct ibv_wc next_completion(struct end *end) {
    struct ibv_wc wc;
    uint64_t deadline_ns = clock_ns() + PATIENCE_MS * 1000000ull;
    int polled;
    while ((polled = ibv_poll_cq(end->cq, 1, &wc)) == 0 && clock_ns() < deadline_ns) {
        sched_yield();
    }
    CHECK_EQ(1, polled);
    return wc;
}

enum ibv_event_type next_event(struct end *end) {
    struct ibv_async_event event;
    CHECK(is_readable(end->context->async_fd, PATIENCE_MS));
    CHECK_EQ(0, ibv_get_async_event(end->context, &event));
    ibv_ack_async_event(&event);
    return event.event_type;
}

bool is_idle(struct end *end) {
    struct ibv_wc wc;
    return ibv_poll_cq(end->cq, 1, &wc) == 0;
}

bool is_readable(int fd, int timeout_ms) {
    return poll(&(struct pollfd) {.fd = fd, .events = POLLIN}, 1, timeout_ms) == 1;
}
