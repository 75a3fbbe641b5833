/* One end of a connection, set up the textbook way, for the self-test and the benchmark. */
#ifndef SIMNIC_RIG_H
#define SIMNIC_RIG_H

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <infiniband/efadv.h>
#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>

#include "simnic.h"

#define CHECK(condition) ((condition) ? (void) 0 : check_failed(__FILE__, __LINE__, #condition))
#define CHECK_EQ(expected, actual) check_equal(__FILE__, __LINE__, #actual, (expected), (actual))
/* Takes the next violation, which must contain the text. */
#define CHECK_VIOLATION(text) check_violation(__FILE__, __LINE__, text)

/* Declares a test. It starts from a reset, and must leave no object and no violation behind. */
#define TEST(name)                                                   \
    static void name(void);                                          \
    __attribute__((constructor)) static void register_##name(void) { \
        register_test(#name, name);                                  \
    }                                                                \
    static void name(void)

enum { SLOT_BYTES = 256, SLOTS = 256, QKEY = 0x1234, PSN = 77, INLINE_BYTES = 32 };
enum {
    TO_INIT = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
    TO_RTR = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC
             | IBV_QP_MIN_RNR_TIMER,
    TO_RTS = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY
             | IBV_QP_TIMEOUT,
};

/* Zero picks a default. */
struct options {
    int depth, cq_size, max_inline;
    bool srq, few_rnr_retries;
};

struct end {
    struct options options;
    bool srd;
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_comp_channel *channel;
    struct ibv_cq *cq;
    struct ibv_srq *srq;
    struct ibv_qp *qp;
    struct ibv_mr *mr;
    struct ibv_ah *ah;
    uint32_t peer_qpn;
    char (*slots)[SLOT_BYTES];
};

void register_test(const char *name, void (*run)(void));
_Noreturn void check_failed(const char *file, int line, const char *what);
void check_equal(const char *file, int line, const char *what, long expected, long actual);
void check_violation(const char *file, int line, const char *text);
uint64_t clock_ns(void);

/* NULL with errno if it does not open. */
struct ibv_context *open_named(const char *device);
struct end end_open(const char *device, struct options options);
/* Destroys whatever is not NULL. */
void end_close(struct end *end);
/* Good attributes for every step of connecting an RC QP to the peer. */
struct ibv_qp_attr attributes_toward(struct end *end, struct end *peer);
int move_to(struct end *end, struct ibv_qp_attr attr, enum ibv_qp_state state, int mask);
void connect_with(struct end *end, struct ibv_qp_attr attr);
void end_connect(struct end *end, struct end *peer);
/* Two connected ends on mlx5_0 and mlx5_1, or on efa_0 and efa_1. */
void pair_open(struct end *a, struct end *b, bool srd, struct options options);
void pair_close(struct end *a, struct end *b);

/* The slot is also the wr_id. */
struct ibv_sge slot_sge(struct end *end, int slot, uint32_t length);
struct ibv_send_wr send_request(struct end *end, int slot, struct ibv_sge *sge, unsigned flags);
int post(struct end *end, struct ibv_send_wr *wr);
int send_slot(struct end *end, int slot, uint32_t length, unsigned flags);
int receive_slot(struct end *end, int slot, uint32_t length);
int rdma(struct end *end, enum ibv_wr_opcode opcode, int slot, uint32_t length, void *remote, uint32_t rkey);

/* These wait up to five seconds. */
struct ibv_wc next_completion(struct end *end);
enum ibv_event_type next_event(struct end *end);
bool is_idle(struct end *end);
bool is_readable(int fd, int timeout_ms);

#endif
