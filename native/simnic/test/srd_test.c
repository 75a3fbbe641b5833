/* SRD: EFA's restrictions, address handles, errors and reordering. */
#include "rig.h"

static const struct options defaults;
static struct end a, b;

static void check_error(struct end *end, enum ibv_wc_status status, int vendor_err) {
    struct ibv_wc wc = next_completion(end);
    CHECK_EQ(vendor_err, wc.vendor_err);
    CHECK_EQ(status, wc.status);
}

TEST(efa_lacks_what_mlx5_has) {
    pair_open(&a, &b, true, defaults);
    struct ibv_qp_init_attr rc = {.send_cq = a.cq, .recv_cq = a.cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    CHECK(a.cq->channel && !b.cq->channel);
    CHECK(!ibv_create_qp(a.pd, &rc) && errno == EOPNOTSUPP);
    CHECK(!ibv_create_srq(a.pd, &(struct ibv_srq_init_attr) {.attr = {1, 1, 0}}) && errno == EOPNOTSUPP);
    CHECK(!ibv_reg_mr(a.pd, a.slots, 8, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE) && errno == EOPNOTSUPP);
    CHECK_EQ(EOPNOTSUPP, ibv_req_notify_cq(a.cq, 1));
    CHECK_EQ(EINVAL, send_slot(&a, 0, 8, 0));
    CHECK_VIOLATION("only signalled");
    CHECK_EQ(EINVAL, send_slot(&a, 0, 8, IBV_SEND_SIGNALED | IBV_SEND_FENCE));
    CHECK_VIOLATION("flags");
    CHECK_EQ(EINVAL, rdma(&a, IBV_WR_RDMA_WRITE, 0, 8, b.slots, b.mr->rkey));
    CHECK_VIOLATION("send_ops_flags");
    struct ibv_sge whole = slot_sge(&a, 0, 65536);
    struct ibv_recv_wr receive = {.sg_list = &whole, .num_sge = 1}, *bad;
    CHECK_EQ(0, ibv_post_recv(a.qp, &receive, &bad));
    CHECK_VIOLATION("16 bits");
    CHECK_EQ(0, send_slot(&a, 0, 8929, IBV_SEND_SIGNALED));
    CHECK_VIOLATION("limit of 8928");
    check_error(&a, IBV_WC_LOC_LEN_ERR, 6);
    pair_close(&a, &b);
}

TEST(srd_rdma_needs_the_targets_address_handle) {
    simnic_set_property("efa_0", "rdma_write", 1);
    simnic_set_property("efa_1", "rdma_write", 1);
    pair_open(&a, &b, true, defaults);
    ibv_destroy_ah(b.ah);
    strcpy(b.slots[3], "remote");
    rdma(&a, IBV_WR_RDMA_READ, 0, 7, b.slots[3], b.mr->rkey);
    check_error(&a, IBV_WC_GENERAL_ERR, 14);
    CHECK_EQ(1, simnic_count("rdma_refused_no_ah"));
    receive_slot(&b, 0, 8);
    send_slot(&a, 0, 8, IBV_SEND_SIGNALED);
    struct ibv_wc wc = next_completion(&b);
    CHECK(wc.slid == 0xffff && wc.src_qp == a.qp->qp_num && wc.byte_len == 8);
    next_completion(&a);

    struct ibv_qp_attr attr = attributes_toward(&b, &a);
    struct efadv_ah_attr number;
    b.ah = ibv_create_ah(b.pd, &attr.ah_attr);
    CHECK_EQ(0, efadv_query_ah(b.ah, &number, sizeof number));
    rdma(&a, IBV_WR_RDMA_READ, 0, 7, b.slots[3], b.mr->rkey);
    wc = next_completion(&a);
    CHECK(wc.status == IBV_WC_SUCCESS && wc.opcode == IBV_WC_SEND);
    rdma(&a, IBV_WR_RDMA_WRITE, 0, 7, b.slots[4], b.mr->rkey);
    CHECK(next_completion(&a).status == IBV_WC_SUCCESS && strcmp(b.slots[4], "remote") == 0);
    receive_slot(&b, 0, 8);
    send_slot(&a, 0, 8, IBV_SEND_SIGNALED);
    CHECK_EQ(number.ahn, next_completion(&b).slid);
    pair_close(&a, &b);
}

TEST(srd_address_table_fills) {
    simnic_set_property("efa_0", "max_ah", 1);
    pair_open(&a, &b, true, defaults);
    struct ibv_ah_attr same = attributes_toward(&a, &b).ah_attr, other = attributes_toward(&a, &a).ah_attr;
    CHECK_EQ(0, ibv_destroy_ah(ibv_create_ah(a.pd, &same)));
    CHECK(!ibv_create_ah(a.pd, &other) && errno == ENOMEM);
    other.grh.dgid.raw[0] = 0;
    CHECK(!ibv_create_ah(a.pd, &other) && errno == EINVAL);
    send_slot(&a, 0, 8, IBV_SEND_SIGNALED);
    ibv_destroy_ah(a.ah);
    a.ah = NULL;
    check_error(&a, IBV_WC_LOC_QP_OP_ERR, 4);
    pair_close(&a, &b);
}

TEST(srd_remote_errors_fail_one_request) {
    pair_open(&a, &b, true, (struct options) {.few_rnr_retries = true});
    simnic_set("retry_timeout_us", 1000);
    simnic_set_property("efa_1", "black_hole", 1);
    send_slot(&a, 0, 8, IBV_SEND_SIGNALED);
    check_error(&a, IBV_WC_GENERAL_ERR, 15);
    simnic_set_property("efa_1", "black_hole", 0);
    send_slot(&a, 0, 8, IBV_SEND_SIGNALED);
    check_error(&a, IBV_WC_RNR_RETRY_EXC_ERR, 10);
    receive_slot(&b, 0, 7);
    send_slot(&a, 0, 8, IBV_SEND_SIGNALED);
    check_error(&a, IBV_WC_REM_INV_REQ_ERR, 11);
    simnic_set_property("efa_0", "modern_status", 1);
    rdma(&a, IBV_WR_RDMA_READ, 0, 8, b.slots, b.mr->lkey);
    check_error(&a, IBV_WC_REM_ACCESS_ERR, 7);
    CHECK_EQ(0, move_to(&b, (struct ibv_qp_attr) {.qkey = QKEY + 1}, IBV_QPS_RTS, IBV_QP_QKEY));
    send_slot(&a, 0, 8, IBV_SEND_SIGNALED);
    check_error(&a, IBV_WC_REM_INV_RD_REQ_ERR, 9);
    simnic_set_property("efa_1", "black_hole", 1);
    send_slot(&a, 0, 8, IBV_SEND_SIGNALED);
    check_error(&a, IBV_WC_RESP_TIMEOUT_ERR, 13);
    pair_close(&a, &b);
}

TEST(srd_leftover_completions_fail_the_poll) {
    struct ibv_wc wc;
    pair_open(&a, &b, true, defaults);
    receive_slot(&b, 0, 8);
    send_slot(&a, 0, 8, IBV_SEND_SIGNALED);
    ibv_destroy_qp(a.qp);
    a.qp = NULL;
    CHECK_EQ(-EINVAL, ibv_poll_cq(a.cq, 1, &wc));
    CHECK_VIOLATION("before its completions were drained");
    pair_close(&a, &b);
}

enum { BURST = 100 };

/* Each message must arrive and complete exactly once. Gives the order of arrival. */
static void shuffle(int seed, char *order) {
    bool arrived[BURST] = {0}, completed[BURST] = {0};
    pair_open(&a, &b, true, defaults);
    simnic_set("seed", seed);
    simnic_set("reorder_deliveries", 16);
    simnic_set("reorder_completions", 16);
    simnic_set("reorder_hold_us", 60000000); /* keeps the clock out of it */
    for (int i = 0; i < BURST; i++) {
        a.slots[i][0] = i;
        receive_slot(&b, i, 1);
        send_slot(&a, i, 1, IBV_SEND_SIGNALED);
    }
    CHECK_EQ(16 + 16, simnic_count("waiting_sends"));
    simnic_set("reorder_deliveries", 0);
    simnic_set("reorder_completions", 0);
    for (int i = 0; i < BURST; i++) {
        int message = order[i] = b.slots[next_completion(&b).wr_id][0], request = next_completion(&a).wr_id;
        CHECK(!arrived[message] && !completed[request]);
        arrived[message] = completed[request] = true;
    }
    CHECK(is_idle(&a) && is_idle(&b));
    pair_close(&a, &b);
}

TEST(srd_reorders_by_seed) {
    char first[BURST], again[BURST], other[BURST];
    shuffle(5, first);
    CHECK(simnic_count("reordered_deliveries") > 10 && simnic_count("reordered_completions") > 10);
    shuffle(5, again);
    shuffle(6, other);
    CHECK(memcmp(first, again, BURST) == 0 && memcmp(first, other, BURST) != 0);
}

TEST(srd_held_back_sends_wake_a_sleeper) {
    pair_open(&a, &b, true, defaults);
    simnic_set("reorder_deliveries", 16);
    simnic_set("reorder_completions", 16);
    receive_slot(&a, 0, 8);
    ibv_req_notify_cq(a.cq, 0);
    send_slot(&b, 0, 8, IBV_SEND_SIGNALED);
    CHECK(is_readable(a.channel->fd, 5000));
    CHECK_EQ(IBV_WC_SUCCESS, next_completion(&b).status);
    pair_close(&a, &b);
}

static void add_inline(struct ibv_qp_ex *qp, char *text) {
    qp->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_send(qp);
    ibv_wr_set_inline_data(qp, text, strlen(text));
    ibv_wr_set_ud_addr(qp, a.ah, a.peer_qpn, QKEY);
}

TEST(batch_is_posted_whole_or_not_at_all) {
    pair_open(&a, &b, true, (struct options) {.depth = 2});
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(a.qp);
    char text[] = "one";
    receive_slot(&b, 0, 8);
    receive_slot(&b, 1, 8);
    ibv_wr_start(qp);
    add_inline(qp, text);
    CHECK_EQ(EINVAL, send_slot(&a, 0, 8, IBV_SEND_SIGNALED));
    CHECK_VIOLATION("deadlocks");
    ibv_wr_abort(qp);

    ibv_wr_start(qp);
    add_inline(qp, text);
    ibv_wr_send(qp);
    CHECK_EQ(EINVAL, ibv_wr_complete(qp));
    CHECK_VIOLATION("no data setter");

    simnic_fail_chain("ibv_wr_complete", 2, EIO);
    for (int count = 3; count >= 2; count--) {
        ibv_wr_start(qp);
        for (int i = 0; i < count; i++) {
            add_inline(qp, text);
        }
        CHECK_EQ(count == 3 ? ENOMEM : EIO, ibv_wr_complete(qp));
    }
    CHECK(is_idle(&b));

    ibv_wr_start(qp);
    add_inline(qp, text);
    add_inline(qp, strcpy(text, "two"));
    CHECK_EQ(0, ibv_wr_complete(qp));
    CHECK(strcmp(b.slots[0], "one") == 0 && strcmp(b.slots[1], "two") == 0);
    CHECK(simnic_count("send_posts") == 1 && simnic_count("send_wrs") == 2 && simnic_count("inline_sends") == 2);
    pair_close(&a, &b);
}
