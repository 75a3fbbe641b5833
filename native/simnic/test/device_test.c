/* Devices, memory, object lifetimes and failing calls. */
#include <sys/mman.h>
#include <unistd.h>

#include "rig.h"

static const struct options defaults;

TEST(gid_table_has_holes_and_mixed_types) {
    static const uint8_t loopback[16] = {[10] = 0xff, 0xff, 127, 0, 0, 1};
    struct end a = end_open("mlx5_0", defaults);
    struct ibv_gid_entry entries[8];
    CHECK_EQ(6, ibv_query_gid_table(a.context, entries, 8, 0));
    CHECK(memcmp(entries[3].gid.raw, loopback, 16) == 0);
    CHECK_EQ(IBV_GID_TYPE_ROCE_V1, entries[2].gid_type);
    CHECK_EQ(IBV_GID_TYPE_ROCE_V2, entries[3].gid_type);
    CHECK_EQ(-EINVAL, ibv_query_gid_table(a.context, entries, 5, 0));

    CHECK_EQ(0, simnic_set_gid("mlx5_0", 1, NULL, 0));
    CHECK_EQ(IBV_EVENT_GID_CHANGE, next_event(&a));
    CHECK_EQ(ENODATA, ibv_query_gid_ex(a.context, 1, 1, entries, 0));
    CHECK_EQ(EINVAL, ibv_query_gid_ex(a.context, 1, 16, entries, 0));
    CHECK_EQ(5, ibv_query_gid_table(a.context, entries, 8, 0));
    CHECK_EQ(2, entries[1].gid_index);
    CHECK_EQ(0, move_to(&a, attributes_toward(&a, &a), IBV_QPS_INIT, TO_INIT));
    CHECK_EQ(ENODATA, move_to(&a, attributes_toward(&a, &a), IBV_QPS_RTR, TO_RTR));
    end_close(&a);
}

TEST(own_infiniband_devices_route_by_lid) {
    int count;
    simnic_remove_device(NULL);
    simnic_add_device("locked", SIMNIC_ROCE);
    simnic_add_device("ib_0", SIMNIC_INFINIBAND);
    simnic_add_device("ib_1", SIMNIC_INFINIBAND);
    simnic_set_property("locked", "open_errno", EACCES);
    ibv_free_device_list(ibv_get_device_list(&count));
    CHECK_EQ(3, count);
    CHECK(!open_named("locked") && errno == EACCES);

    struct end a = end_open("ib_0", defaults), b = end_open("ib_1", defaults);
    end_connect(&a, &b);
    end_connect(&b, &a);
    simnic_remove_device("ib_1"); /* open contexts go on */
    receive_slot(&b, 0, 8);
    send_slot(&a, 0, 8, 0);
    CHECK_EQ(8, next_completion(&b).byte_len);
    pair_close(&a, &b);
}

TEST(limits_are_reported_and_enforced) {
    struct end a = end_open("mlx5_0", defaults);
    struct ibv_device_attr device;
    struct ibv_qp_init_attr init = {.send_cq = a.cq, .recv_cq = a.cq, .cap = {5, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    simnic_set_property("mlx5_0", "max_qp_wr", 4);
    simnic_set_property("mlx5_0", "max_cqe", 8);
    simnic_set_property("mlx5_0", "max_inline", 0);
    CHECK_EQ(0, ibv_query_device(a.context, &device));
    CHECK(device.max_qp_wr == 4 && device.max_cqe == 8);
    CHECK(!ibv_create_cq(a.context, 9, NULL, NULL, 0) && errno == EINVAL);
    CHECK(!ibv_create_qp(a.pd, &init) && errno == EINVAL);
    init.cap = (struct ibv_qp_cap) {4, 1, 1, 1, 1};
    CHECK(!ibv_create_qp(a.pd, &init) && errno == EINVAL);
    init.cap.max_inline_data = 0;
    simnic_set_property("mlx5_0", "doorbells_exhausted", 1);
    CHECK(!ibv_create_qp(a.pd, &init) && errno == ENOMEM);
    end_close(&a);
}

TEST(registration_checks_pages_and_memlock) {
    struct end a = end_open("mlx5_0", defaults);
    long page = sysconf(_SC_PAGESIZE), pinned = simnic_count("pinned_bytes");
    char *memory = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(!ibv_reg_mr(a.pd, NULL, 8, 0) && errno == EFAULT);
    if (madvise(memory, 0, 22 /* MADV_POPULATE_READ, without which protection cannot be seen */) == 0) {
        CHECK(!ibv_reg_mr(a.pd, memory, 8, IBV_ACCESS_LOCAL_WRITE) && errno == EFAULT);
    }
    CHECK(!ibv_reg_mr(a.pd, a.slots, 8, IBV_ACCESS_REMOTE_WRITE) && errno == EINVAL);
    CHECK_VIOLATION("needs LOCAL_WRITE");

    simnic_set("memlock_bytes", pinned + 2 * page);
    struct ibv_mr *straddling = ibv_reg_mr(a.pd, memory + page - 1, 2, 0);
    CHECK_EQ(pinned + 2 * page, simnic_count("pinned_bytes"));
    CHECK(!ibv_reg_mr(a.pd, memory, 1, 0) && errno == ENOMEM);
    munmap(memory, 2 * page);
    CHECK_EQ(0, ibv_dereg_mr(straddling));
    CHECK_VIOLATION("unmapped while registered");

    simnic_set("fork_status", IBV_FORK_DISABLED);
    CHECK_EQ(EINVAL, ibv_fork_init());
    end_close(&a);
}

TEST(destroy_order_is_enforced) {
    struct end a = end_open("mlx5_0", (struct options) {.srq = true});
    CHECK_EQ(EBUSY, ibv_destroy_cq(a.cq));
    CHECK_VIOLATION("ibv_destroy_cq: still used");
    CHECK_EQ(EBUSY, ibv_destroy_srq(a.srq));
    CHECK_VIOLATION("ibv_destroy_srq: still used");
    CHECK_EQ(EBUSY, ibv_destroy_comp_channel(a.channel));
    CHECK_VIOLATION("ibv_destroy_comp_channel: still used");
    CHECK_EQ(EBUSY, ibv_dealloc_pd(a.pd));
    CHECK_VIOLATION("ibv_dealloc_pd: still used");
    end_close(&a);

    CHECK_EQ(EINVAL, ibv_destroy_qp(a.qp));
    CHECK_VIOLATION("the QP is already destroyed");
    CHECK(!is_idle(&a));
    CHECK_VIOLATION("the CQ is already destroyed");

    struct ibv_context *context = open_named("mlx5_0");
    struct ibv_pd *pd = ibv_alloc_pd(context);
    CHECK_EQ(0, ibv_close_device(context));
    CHECK_VIOLATION("ibv_close_device: still used by 1");
    CHECK_EQ(0, ibv_dealloc_pd(pd));
}

TEST(nth_call_fails) {
    struct ibv_context *context = open_named("mlx5_0");
    struct ibv_device_attr attr;
    simnic_fail_call("ibv_query_device", 2, 2, EIO);
    for (int call = 1; call <= 4; call++) {
        CHECK_EQ(call == 2 || call == 3 ? EIO : 0, ibv_query_device(context, &attr));
    }
    CHECK_EQ(4, simnic_calls("ibv_query_device"));

    simnic_fail_call(NULL, 2, 1, ENOSPC);
    CHECK_EQ(0, ibv_dealloc_pd(ibv_alloc_pd(context))); /* a release does not count */
    CHECK(!ibv_create_comp_channel(context) && errno == ENOSPC);
    CHECK(strcmp(simnic_last_failed_verb(), "ibv_create_comp_channel") == 0);
    CHECK_EQ(3, simnic_count("injected_failures"));
    CHECK_EQ(ENOENT, simnic_fail_call("ibv_typo", 1, 1, EIO));
    ibv_close_device(context);

    struct end a = end_open("mlx5_0", defaults);
    struct ibv_wc wc;
    CHECK(is_idle(&a));
    simnic_fail_call("ibv_poll_cq", 1, 1, EIO);
    CHECK_EQ(-EIO, ibv_poll_cq(a.cq, 1, &wc));
    CHECK_EQ(2, simnic_calls("ibv_poll_cq"));
    end_close(&a);
}

TEST(qpns_are_reused_only_on_request) {
    uint32_t qpns[3];
    for (int i = 0; i < 3; i++) {
        simnic_set("reuse_qpns", i == 2);
        struct end a = end_open("efa_0", defaults);
        qpns[i] = a.qp->qp_num;
        end_close(&a);
    }
    CHECK(qpns[0] != qpns[1] && qpns[0] == qpns[2]);
}

static struct simnic_qp_info only_qp(void) {
    struct simnic_qp_info info;
    CHECK_EQ(1, simnic_qps(&info, 1));
    return info;
}

TEST(udp_source_port_follows_the_flow_label_or_mlx5dv) {
    static const int labels[] = {0x4001, 0x1000, 0x3fff}, ports[] = {49152, 53248, 65535};
    struct end a = end_open("mlx5_0", defaults);
    struct ibv_qp_attr attr = attributes_toward(&a, &a);
    for (int i = 0; i < 3; i++) {
        CHECK_EQ(0, move_to(&a, attr, IBV_QPS_RESET, 0));
        CHECK_EQ(EOPNOTSUPP, mlx5dv_modify_qp_udp_sport(a.qp, 50000));
        attr.ah_attr.grh.flow_label = labels[i];
        connect_with(&a, attr);
        CHECK_EQ(ports[i], only_qp().udp_sport);
    }
    CHECK_EQ(0, mlx5dv_modify_qp_udp_sport(a.qp, 50000));
    CHECK(only_qp().udp_sport == 50000 && only_qp().udp_sport_by_mlx5dv);
    simnic_set_property("mlx5_0", "low_udp_sport", 0);
    CHECK_EQ(EINVAL, mlx5dv_modify_qp_udp_sport(a.qp, 1000));
    simnic_set_property("mlx5_0", "udp_sport", 0);
    CHECK_EQ(EOPNOTSUPP, mlx5dv_modify_qp_udp_sport(a.qp, 50001));
    CHECK_EQ(1, simnic_count("mlx5_loaded"));
    end_close(&a);
}

TEST(uar_types_fail_separately) {
    struct ibv_context *mlx5 = open_named("mlx5_0"), *efa = open_named("efa_0");
    CHECK(mlx5dv_is_supported(mlx5->device) && !mlx5dv_is_supported(efa->device));
    CHECK(!mlx5dv_devx_alloc_uar(efa, MLX5DV_UAR_ALLOC_TYPE_NC) && errno == EOPNOTSUPP);
    simnic_set_property("mlx5_0", "uar_wc_errno", EOPNOTSUPP);
    CHECK(!mlx5dv_devx_alloc_uar(mlx5, MLX5DV_UAR_ALLOC_TYPE_BF) && errno == EOPNOTSUPP);
    struct mlx5dv_devx_uar *uar = mlx5dv_devx_alloc_uar(mlx5, MLX5DV_UAR_ALLOC_TYPE_NC);
    CHECK_EQ(1, simnic_count("live_uars"));
    mlx5dv_devx_free_uar(uar);
    ibv_close_device(mlx5);
    ibv_close_device(efa);
}
