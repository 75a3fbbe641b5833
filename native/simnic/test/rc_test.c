/* RC: the state machine, queues, keys and errors. */
#include "rig.h"

static const struct options defaults;
static struct end a, b;

TEST(rc_state_machine_checks_masks_and_values) {
    a = end_open("mlx5_0", defaults);
    struct ibv_qp_attr good = attributes_toward(&a, &a), bad = good;
    CHECK_EQ(EINVAL, receive_slot(&a, 0, 8));
    CHECK_VIOLATION("in RESET");
    CHECK_EQ(EINVAL, move_to(&a, good, IBV_QPS_RTR, TO_RTR));
    CHECK_VIOLATION("no way from RESET to RTR");
    CHECK_EQ(EINVAL, move_to(&a, good, IBV_QPS_INIT, TO_INIT & ~IBV_QP_PORT));
    CHECK_VIOLATION("lacks 0x20");
    CHECK_EQ(EINVAL, move_to(&a, good, IBV_QPS_INIT, TO_INIT | IBV_QP_QKEY));
    CHECK_VIOLATION("must not have 0x40");
    CHECK_EQ(0, move_to(&a, good, IBV_QPS_INIT, TO_INIT));

    bad.ah_attr.is_global = 0;
    CHECK_EQ(EINVAL, move_to(&a, bad, IBV_QPS_RTR, TO_RTR));
    CHECK_VIOLATION("is_global");
    bad = good;
    bad.ah_attr.grh.dgid.raw[15] ^= 0x80;
    CHECK_EQ(ETIMEDOUT, move_to(&a, bad, IBV_QPS_RTR, TO_RTR));
    CHECK_EQ(0, move_to(&a, good, IBV_QPS_RTR, TO_RTR));
    CHECK_EQ(EINVAL, send_slot(&a, 0, 8, 0));
    CHECK_VIOLATION("not in RTS");
    bad.retry_cnt = 8;
    CHECK_EQ(EINVAL, move_to(&a, bad, IBV_QPS_RTS, TO_RTS));
    CHECK_VIOLATION("retry_cnt is 8");
    end_close(&a);
}

TEST(rc_gathers_and_scatters) {
    pair_open(&a, &b, false, defaults);
    struct ibv_sge from[] = {slot_sge(&a, 0, 3), slot_sge(&a, 1, 5)}, to[] = {slot_sge(&b, 0, 6), slot_sge(&b, 1, 9)};
    struct ibv_recv_wr receive = {.wr_id = 9, .sg_list = to, .num_sge = 2}, *bad;
    struct ibv_send_wr wr = send_request(&a, 4, from, IBV_SEND_SIGNALED);
    wr.num_sge = 2;
    strcpy(a.slots[0], "abc");
    strcpy(a.slots[1], "defgh");
    CHECK_EQ(0, ibv_post_recv(b.qp, &receive, &bad));
    CHECK_EQ(0, post(&a, &wr));
    struct ibv_wc wc = next_completion(&b);
    CHECK(wc.wr_id == 9 && wc.opcode == IBV_WC_RECV && wc.byte_len == 8 && wc.qp_num == b.qp->qp_num);
    CHECK(strcmp(b.slots[0], "abcdef") == 0 && strcmp(b.slots[1], "gh") == 0);
    CHECK_EQ(4, next_completion(&a).wr_id);
    wr.num_sge = 3;
    CHECK_EQ(EINVAL, post(&a, &wr));
    CHECK_VIOLATION("3 SGEs");
    CHECK_EQ(EINVAL, send_slot(&a, 0, INLINE_BYTES + 1, IBV_SEND_INLINE));
    CHECK_VIOLATION("33 bytes inline");
    pair_close(&a, &b);
}

TEST(rc_slots_are_freed_by_polling) {
    pair_open(&a, &b, false, (struct options) {.depth = 2});
    receive_slot(&b, 0, 8);
    receive_slot(&b, 1, 8);
    CHECK_EQ(0, send_slot(&a, 0, 8, 0));
    CHECK_EQ(0, send_slot(&a, 1, 8, IBV_SEND_SIGNALED));
    CHECK_EQ(ENOMEM, send_slot(&a, 2, 8, IBV_SEND_SIGNALED));
    CHECK_EQ(ENOMEM, receive_slot(&b, 2, 8));
    CHECK_EQ(1, next_completion(&a).wr_id);
    CHECK(is_idle(&a));
    next_completion(&b);
    CHECK_EQ(0, receive_slot(&b, 2, 8));
    CHECK_EQ(0, send_slot(&a, 2, 8, 0));
    CHECK_EQ(0, send_slot(&a, 3, 8, 0));
    CHECK_VIOLATION("2 unsignalled");
    pair_close(&a, &b);
}

TEST(rc_waits_for_a_receive_and_keeps_order) {
    pair_open(&a, &b, false, (struct options) {.srq = true});
    for (int i = 1; i <= 3; i++) {
        send_slot(&a, i, i, IBV_SEND_SIGNALED);
    }
    CHECK(is_idle(&a) && simnic_count("rnrs") == 1);
    for (int i = 1; i <= 3; i++) {
        receive_slot(&b, i, 8);
        CHECK_EQ(i, next_completion(&b).byte_len);
        CHECK_EQ(i, next_completion(&a).wr_id);
    }
    pair_close(&a, &b);
}

TEST(rc_rnr_retries_run_out_and_flush_the_rest) {
    pair_open(&a, &b, false, (struct options) {.few_rnr_retries = true});
    send_slot(&a, 0, 8, 0);
    send_slot(&a, 1, 8, 0);
    CHECK_EQ(IBV_WC_RNR_RETRY_EXC_ERR, next_completion(&a).status);
    CHECK_EQ(IBV_WC_WR_FLUSH_ERR, next_completion(&a).status);
    CHECK_EQ(0, receive_slot(&a, 2, 8));
    CHECK_EQ(IBV_WC_WR_FLUSH_ERR, next_completion(&a).status);
    pair_close(&a, &b);
}

TEST(rc_waits_for_a_late_peer) {
    simnic_set("retry_timeout_us", 60000000);
    a = end_open("mlx5_0", defaults);
    b = end_open("mlx5_1", (struct options) {.srq = true});
    struct ibv_qp_attr attr = attributes_toward(&b, &a);
    end_connect(&a, &b);
    receive_slot(&b, 0, 8);
    send_slot(&a, 0, 8, 0);
    move_to(&b, attr, IBV_QPS_INIT, TO_INIT);
    CHECK(is_idle(&b));
    move_to(&b, attr, IBV_QPS_RTR, TO_RTR);
    CHECK_EQ(8, next_completion(&b).byte_len);
    CHECK_EQ(IBV_EVENT_COMM_EST, next_event(&b));
    pair_close(&a, &b);
}

TEST(rc_mismatched_ends_hear_nothing) {
    for (int wrong_psn = 0; wrong_psn < 2; wrong_psn++) {
        a = end_open("mlx5_0", defaults);
        b = end_open("mlx5_1", defaults);
        struct ibv_qp_attr attr = attributes_toward(&a, &b);
        attr.sq_psn += wrong_psn;
        attr.ah_attr.grh.sgid_index = wrong_psn; /* 0 is RoCE v1 */
        connect_with(&a, attr);
        end_connect(&b, &a);
        receive_slot(&b, 0, 8);
        send_slot(&a, 0, 8, 0);
        CHECK_EQ(IBV_WC_RETRY_EXC_ERR, next_completion(&a).status);
        CHECK(is_idle(&b));
        pair_close(&a, &b);
    }
    CHECK_VIOLATION("PSN 78");
}

TEST(rc_short_receive_fails_both_ends) {
    pair_open(&a, &b, false, defaults);
    receive_slot(&b, 0, 7);
    receive_slot(&b, 1, 8);
    send_slot(&a, 0, 8, 0);
    CHECK_EQ(IBV_WC_REM_INV_REQ_ERR, next_completion(&a).status);
    CHECK_EQ(IBV_WC_LOC_LEN_ERR, next_completion(&b).status);
    CHECK_EQ(IBV_WC_WR_FLUSH_ERR, next_completion(&b).status);
    pair_close(&a, &b);
}

TEST(rc_checks_local_keys) {
    static const char *const reasons[] = {"names no MR", "another PD", "does not cover"};
    for (int i = 0; i < 3; i++) {
        pair_open(&a, &b, false, defaults);
        struct ibv_sge sges[] = {{(uintptr_t) a.slots, 8, a.mr->rkey}, slot_sge(&b, 0, 8),
                                 slot_sge(&a, SLOTS - 1, SLOT_BYTES + 1)};
        struct ibv_send_wr wr = send_request(&a, 0, &sges[i], 0);
        CHECK_EQ(0, post(&a, &wr));
        CHECK_VIOLATION(reasons[i]);
        CHECK_EQ(IBV_WC_LOC_PROT_ERR, next_completion(&a).status);
        pair_close(&a, &b);
    }
}

TEST(rc_reads_and_writes) {
    pair_open(&a, &b, false, defaults);
    struct ibv_sge sge = slot_sge(&a, 0, 6);
    struct ibv_send_wr write = {.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE,
                                .wr.rdma = {(uintptr_t) b.slots[5], b.mr->rkey}};
    strcpy(a.slots[0], "there");
    CHECK_EQ(0, post(&a, &write));
    CHECK_EQ(0, rdma(&a, IBV_WR_RDMA_READ, 1, 6, b.slots[5], b.mr->rkey));
    struct ibv_wc wc = next_completion(&a);
    CHECK(wc.status == IBV_WC_SUCCESS && wc.opcode == IBV_WC_RDMA_READ && strcmp(a.slots[1], "there") == 0);
    CHECK_EQ(0, rdma(&a, IBV_WR_RDMA_WRITE, 0, 0, NULL, 0));
    CHECK_EQ(IBV_WC_SUCCESS, next_completion(&a).status);
    CHECK(is_idle(&b) && simnic_count("rdma_reads") == 1 && simnic_count("rdma_writes") == 2);
    pair_close(&a, &b);
}

TEST(rc_checks_remote_keys) {
    enum { LKEY, BEFORE, BEYOND, READ_ONLY, STALE, CASES };
    for (int i = 0; i < CASES; i++) {
        pair_open(&a, &b, false, defaults);
        struct ibv_mr *mr = ibv_reg_mr(b.pd, b.slots[1], 8, IBV_ACCESS_REMOTE_READ);
        uint32_t key = i == LKEY ? mr->lkey : mr->rkey;
        if (i == STALE) {
            ibv_dereg_mr(mr);
            mr = ibv_reg_mr(b.pd, b.slots[1], 8, IBV_ACCESS_REMOTE_READ);
        }
        rdma(&a, i == READ_ONLY ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ, 0, 8,
             (char *) mr->addr + (i == BEYOND) - (i == BEFORE), key);
        CHECK_EQ(IBV_WC_REM_ACCESS_ERR, next_completion(&a).status);
        CHECK_EQ(IBV_EVENT_QP_ACCESS_ERR, next_event(&b));
        ibv_dereg_mr(mr);
        pair_close(&a, &b);
    }
}

TEST(rc_undrained_qp_loses_srq_buffers) {
    pair_open(&a, &b, false, (struct options) {.srq = true});
    receive_slot(&b, 0, 8);
    send_slot(&a, 0, 8, 0);
    CHECK_EQ(0, move_to(&b, (struct ibv_qp_attr) {0}, IBV_QPS_ERR, 0));
    CHECK_EQ(IBV_EVENT_QP_LAST_WQE_REACHED, next_event(&b));
    ibv_destroy_qp(b.qp);
    b.qp = NULL;
    CHECK(is_idle(&b));
    receive_slot(&b, 1, 8);
    CHECK_VIOLATION("lost 1 buffers");
    pair_close(&a, &b);
}
