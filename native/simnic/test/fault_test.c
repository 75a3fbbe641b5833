/* Events, injected faults, and misuse that only shows when a send takes time. */
#include <fcntl.h>

#include "rig.h"

static const struct options defaults;
static struct end a, b;

static void open_with_receives(bool srd, struct options options, int receives) {
    pair_open(&a, &b, srd, options);
    for (int i = 0; i < receives; i++) {
        CHECK_EQ(0, receive_slot(&b, i, SLOT_BYTES));
    }
}

static int get_cq_event(struct end *end) {
    struct ibv_cq *cq;
    void *context;
    return ibv_get_cq_event(end->channel, &cq, &context) == 0 ? 0 : errno;
}

TEST(arming_is_one_shot_and_covers_only_later_completions) {
    struct ibv_async_event event;
    open_with_receives(false, defaults, 3);
    fcntl(b.channel->fd, F_SETFL, O_NONBLOCK);
    fcntl(b.context->async_fd, F_SETFL, O_NONBLOCK);
    CHECK(ibv_get_async_event(b.context, &event) == -1 && errno == EAGAIN);
    send_slot(&a, 0, 8, 0);
    ibv_req_notify_cq(b.cq, 0);
    CHECK(!is_readable(b.channel->fd, 0));
    send_slot(&a, 0, 8, 0);
    send_slot(&a, 0, 8, 0);
    CHECK(is_readable(b.channel->fd, 0));
    CHECK_EQ(0, get_cq_event(&b));
    CHECK(!is_readable(b.channel->fd, 0));
    CHECK_EQ(EAGAIN, get_cq_event(&b));
    ibv_ack_cq_events(b.cq, 2);
    CHECK_VIOLATION("only 1 are outstanding");
    pair_close(&a, &b);
}

TEST(unacknowledged_events_are_reported) {
    struct ibv_async_event event;
    open_with_receives(false, defaults, 1);
    simnic_set("delay_us", 2000);
    ibv_req_notify_cq(b.cq, 0);
    uint64_t start_ns = clock_ns();
    send_slot(&a, 0, 8, 0);
    CHECK_EQ(0, get_cq_event(&b)); /* blocks */
    CHECK(clock_ns() - start_ns >= 2000000);
    simnic_fail_qp("mlx5_0", a.qp->qp_num);
    CHECK(ibv_get_async_event(a.context, &event) == 0 && event.event_type == IBV_EVENT_QP_FATAL);
    CHECK(event.element.qp == a.qp);
    pair_close(&a, &b);
    CHECK_VIOLATION("ibv_destroy_qp: 1 unacknowledged");
    CHECK_VIOLATION("ibv_destroy_cq: 1 unacknowledged");
}

TEST(undelivered_events_go_with_their_object) {
    a = end_open("mlx5_0", defaults);
    simnic_fail_qp("mlx5_0", a.qp->qp_num);
    CHECK(is_readable(a.context->async_fd, 0));
    ibv_destroy_qp(a.qp);
    a.qp = NULL;
    CHECK(!is_readable(a.context->async_fd, 0));
    simnic_fail_cqs("mlx5_0");
    CHECK_EQ(IBV_EVENT_CQ_ERR, next_event(&a));
    end_close(&a);
}

TEST(overrun_kills_the_cq) {
    open_with_receives(false, (struct options) {.cq_size = 2}, 4);
    for (int i = 0; i < 3; i++) {
        send_slot(&a, 0, 8, 0);
    }
    CHECK_VIOLATION("CQ overrun");
    CHECK_EQ(IBV_EVENT_CQ_ERR, next_event(&b));
    CHECK_EQ(IBV_EVENT_QP_FATAL, next_event(&b));
    CHECK(is_idle(&b));
    pair_close(&a, &b);
}

TEST(buffers_are_read_on_delivery_unless_inline) {
    open_with_receives(false, defaults, 2);
    simnic_hold_sends(NULL, -1, 0, 0);
    a.slots[0][0] = 'o';
    send_slot(&a, 0, 1, IBV_SEND_INLINE);
    send_slot(&a, 0, 1, 0);
    a.slots[0][0] = 'n';
    simnic_release_sends(0);
    CHECK(b.slots[0][0] == 'o' && b.slots[1][0] == 'n');
    CHECK_VIOLATION("changed before its completion");
    pair_close(&a, &b);
}

TEST(deregistering_memory_in_use_is_reported) {
    open_with_receives(false, defaults, 1);
    simnic_hold_sends(NULL, -1, 0, 0);
    send_slot(&a, 0, 8, 0);
    ibv_dereg_mr(a.mr);
    CHECK_VIOLATION("1 posted work requests still use");
    CHECK_EQ(IBV_WC_LOC_PROT_ERR, next_completion(&a).status);
    ibv_dereg_mr(b.mr);
    CHECK_VIOLATION("1 posted work requests still use");
    a.mr = b.mr = NULL;
    pair_close(&a, &b);
}

TEST(sends_are_held_by_payload_then_released_or_dropped) {
    open_with_receives(true, defaults, 4);
    a.slots[0][2] = (char) 0xa1;
    a.slots[1][2] = (char) 0xb1;
    for (int drop = 0; drop < 2; drop++) {
        simnic_hold_sends("efa_0", 2, 0xf0, 0xa0);
        send_slot(&a, 0, 4, IBV_SEND_SIGNALED);
        send_slot(&a, 1, 5, IBV_SEND_SIGNALED);
        CHECK_EQ(5, next_completion(&b).byte_len);
        CHECK_EQ(1, next_completion(&a).wr_id);
        CHECK(is_idle(&a) && is_idle(&b) && simnic_count("held_sends") == 1);
        simnic_release_sends(drop);
        CHECK_EQ(IBV_WC_SUCCESS, next_completion(&a).status);
        CHECK_EQ(drop, is_idle(&b));
    }
    pair_close(&a, &b);
}

TEST(sends_step_and_pace) {
    open_with_receives(false, defaults, 8);
    simnic_allow_sends(1);
    for (int i = 0; i < 8; i++) {
        send_slot(&a, i, i, 0);
    }
    CHECK_EQ(1, simnic_count("sends_delivered"));
    simnic_allow_sends(2);
    CHECK_EQ(3, simnic_count("sends_delivered"));
    uint64_t start_ns = clock_ns();
    simnic_set("send_interval_us", 1000);
    simnic_set("send_budget", -1);
    for (int i = 0; i < 8; i++) {
        CHECK_EQ(i, next_completion(&b).byte_len);
    }
    CHECK(clock_ns() - start_ns >= 4000000);
    pair_close(&a, &b);
}

TEST(a_line_rate_delays_sends_and_keeps_their_order) {
    open_with_receives(true, defaults, 16);
    simnic_set_property("efa_0", "line_rate", 1);
    uint64_t start_ns = clock_ns();
    for (int i = 0; i < 16; i++) {
        CHECK_EQ(0, send_slot(&a, i, 200 + i, IBV_SEND_SIGNALED));
    }
    for (int i = 0; i < 16; i++) {
        CHECK_EQ(200 + i, next_completion(&b).byte_len);
    }
    CHECK(clock_ns() - start_ns >= 16 * 200 * 1000);
    pair_close(&a, &b);
}

TEST(completions_are_held) {
    open_with_receives(false, defaults, 3);
    simnic_set("hold_send_completions", 1);
    send_slot(&a, 0, 8, IBV_SEND_SIGNALED);
    send_slot(&a, 1, 8, IBV_SEND_SIGNALED);
    CHECK(is_idle(&a) && !is_idle(&b) && !is_idle(&b));
    simnic_set("hold_send_completions", 0);
    CHECK_EQ(0, next_completion(&a).wr_id);
    CHECK_EQ(1, next_completion(&a).wr_id);

    simnic_set("hold_completions", 1);
    ibv_req_notify_cq(b.cq, 0);
    send_slot(&a, 0, 8, IBV_SEND_SIGNALED);
    CHECK(is_idle(&a) && is_idle(&b) && !is_readable(b.channel->fd, 0));
    simnic_set("hold_completions", 0);
    CHECK(!is_idle(&a) && !is_idle(&b) && is_readable(b.channel->fd, 0));
    pair_close(&a, &b);
}

TEST(last_wqe_event_waits_for_held_completions) {
    pair_open(&a, &b, false, (struct options) {.srq = true});
    receive_slot(&b, 0, 8);
    simnic_set("hold_completions", 1);
    send_slot(&a, 0, 8, 0);
    CHECK_EQ(0, move_to(&b, (struct ibv_qp_attr) {0}, IBV_QPS_ERR, 0));
    CHECK(!is_readable(b.context->async_fd, 0));
    simnic_set("hold_completions", 0);
    CHECK_EQ(IBV_EVENT_QP_LAST_WQE_REACHED, next_event(&b));
    CHECK(!is_idle(&b));
    pair_close(&a, &b);
}

TEST(short_flap_is_survived_and_a_long_one_is_not) {
    open_with_receives(false, defaults, 2);
    simnic_set("retry_timeout_us", 60000000);
    simnic_set_property("mlx5_1", "port_state", IBV_PORT_DOWN);
    CHECK_EQ(IBV_EVENT_PORT_ERR, next_event(&b));
    send_slot(&a, 0, 8, IBV_SEND_SIGNALED);
    CHECK(is_idle(&a));
    simnic_set_property("mlx5_1", "port_state", IBV_PORT_ACTIVE);
    CHECK_EQ(IBV_EVENT_PORT_ACTIVE, next_event(&b));
    CHECK_EQ(IBV_WC_SUCCESS, next_completion(&a).status);
    simnic_set("retry_timeout_us", -1);
    simnic_set_property("mlx5_1", "port_state", IBV_PORT_DOWN);
    send_slot(&a, 0, 8, 0);
    CHECK_EQ(IBV_WC_RETRY_EXC_ERR, next_completion(&a).status);
    pair_close(&a, &b);
}

TEST(failed_send_may_have_arrived) {
    open_with_receives(false, defaults, 2);
    simnic_set_property("mlx5_0", "lose_acks", 1);
    send_slot(&a, 0, 8, 0);
    CHECK_EQ(IBV_WC_RETRY_EXC_ERR, next_completion(&a).status);
    CHECK_EQ(1, simnic_count("sends_delivered"));
    pair_close(&a, &b);
}

TEST(dead_device_falls_silent) {
    open_with_receives(false, defaults, 1);
    simnic_fail_device("mlx5_1");
    CHECK_EQ(IBV_EVENT_DEVICE_FATAL, next_event(&b));
    CHECK(is_idle(&b) && !is_readable(b.context->async_fd, 0));
    CHECK(!ibv_alloc_pd(b.context) && errno == EIO);
    CHECK(!open_named("mlx5_1") && errno == EIO);
    send_slot(&a, 0, 8, 0);
    CHECK_EQ(IBV_WC_RETRY_EXC_ERR, next_completion(&a).status);
    pair_close(&a, &b);
}

TEST(chain_fails_part_way) {
    open_with_receives(false, defaults, 4);
    struct ibv_sge sge = slot_sge(&a, 0, 8);
    struct ibv_send_wr chain[4], *bad;
    for (int i = 0; i < 4; i++) {
        chain[i] = send_request(&a, i, &sge, 0);
        chain[i].next = i < 3 ? &chain[i + 1] : NULL;
    }
    simnic_fail_chain("ibv_post_send", 3, ENOMEM);
    CHECK_EQ(ENOMEM, ibv_post_send(a.qp, chain, &bad));
    CHECK(bad == &chain[2] && simnic_count("sends_delivered") == 2);
    CHECK_EQ(0, post(&a, bad));
    CHECK(simnic_count("send_posts") == 2 && simnic_count("send_wrs") == 4);
    pair_close(&a, &b);
}

enum { FLOOD = 20000, FLOOD_DEPTH = 16 };

/* Sends 0..FLOOD-1 and expects the same from the peer, sleeping on the channel whenever there is nothing to do. */
static void *flood(void *argument) {
    struct end *end = argument;
    bool busy[FLOOD_DEPTH] = {0}, seen[FLOOD] = {0}, armed = false;
    for (int i = 0; i < FLOOD_DEPTH / 2; i++) {
        receive_slot(end, FLOOD_DEPTH + i, sizeof(int));
    }
    for (int sent = 0, completed = 0, received = 0; completed < FLOOD || received < FLOOD;) {
        for (; sent < FLOOD && !busy[sent % FLOOD_DEPTH]; sent++) {
            busy[sent % FLOOD_DEPTH] = true;
            memcpy(end->slots[sent % FLOOD_DEPTH], &sent, sizeof sent);
            CHECK_EQ(0, send_slot(end, sent % FLOOD_DEPTH, sizeof sent, IBV_SEND_SIGNALED));
        }
        struct ibv_wc wc;
        if (ibv_poll_cq(end->cq, 1, &wc) == 0) {
            CHECK_EQ(0, armed ? get_cq_event(end) : ibv_req_notify_cq(end->cq, 0));
            ibv_ack_cq_events(end->cq, armed);
            armed = !armed;
            continue;
        }
        CHECK_EQ(IBV_WC_SUCCESS, wc.status);
        if (wc.opcode == IBV_WC_RECV) {
            int number;
            memcpy(&number, end->slots[wc.wr_id], sizeof number);
            CHECK(!seen[number] && (end->srd || number == received));
            seen[number] = true;
            received++;
            CHECK_EQ(0, receive_slot(end, wc.wr_id, sizeof number));
        } else {
            busy[wc.wr_id] = false;
            completed++;
        }
    }
    return NULL;
}

TEST(two_threads_flood_each_other) {
    simnic_set_property("efa_1", "cq_events", 1);
    simnic_set("reorder_deliveries", 4);
    simnic_set("reorder_completions", 4);
    simnic_set("reorder_hold_us", 10);
    for (int srd = 0; srd < 2; srd++) {
        pthread_t thread;
        pair_open(&a, &b, srd, (struct options) {.depth = FLOOD_DEPTH});
        CHECK_EQ(0, pthread_create(&thread, NULL, flood, &b));
        flood(&a);
        pthread_join(thread, NULL);
        pair_close(&a, &b);
    }
}
