/* Listing, opening and querying devices. */
#include "sim.h"

#undef ibv_query_port

enum { VENDOR_MELLANOX = 0x02c9, VENDOR_AMAZON = 0x1d0f, PHYS_DISABLED = 3, PHYS_LINK_UP = 5, LOOPBACK_IFINDEX = 1 };

struct ibv_device **ibv_get_device_list(int *count) {
    LOCK_SCOPE;
    int error = enter_global(V_ibv_get_device_list);
    struct ibv_device **list = error ? NULL : must_allocate((MAX_DEVICES + 1) * sizeof *list);
    int found = 0;
    for (int i = 0; list && i < MAX_DEVICES; i++) {
        if (sim.devices[i].listed) {
            list[found++] = &sim.devices[i].ibv;
        }
    }
    if (count) {
        *count = found;
    }
    return list ? list : fail_null(error);
}

void ibv_free_device_list(struct ibv_device **list) {
    LOCK_SCOPE;
    enter_global(V_ibv_free_device_list);
    free(list);
}

const char *ibv_get_device_name(struct ibv_device *device) {
    return device->name;
}

__be64 ibv_get_device_guid(struct ibv_device *device) {
    return device_guid(AS(device, device));
}

struct ibv_context *ibv_open_device(struct ibv_device *ibv) {
    LOCK_SCOPE;
    struct device *device = AS(device, ibv);
    int error = enter_global(V_ibv_open_device);
    if (!error) {
        error = !device ? violation("ibv_open_device: NULL device") : !device->listed ? ENODEV : device->is.open_errno;
    }
    if (error) {
        return fail_null(error);
    }
    struct context *context = object_create(CONTEXT, sizeof *context, NULL);
    if ((error = event_queue_open(&context->async))) {
        object_destroy(&context->object);
        return fail_null(error);
    }
    context->device = device;
    context->verbs.sz = sizeof context->verbs;
    context->verbs.create_qp_ex = qp_create_ex;
    thread_domains_attach(context);
    context->verbs.context = (struct ibv_context) {
        .device = ibv,
        .ops = {.poll_cq = cq_poll, .req_notify_cq = cq_arm, .post_send = post_send, .post_recv = post_recv,
                .post_srq_recv = post_srq_recv},
        .cmd_fd = -1,
        .async_fd = context->async.fd,
        .num_comp_vectors = 4,
        .abi_compat = __VERBS_ABI_IS_EXTENDED,
    };
    device->contexts++;
    list_append(&sim.contexts, &context->link);
    return &context->verbs.context;
}

void context_kill(struct context *context) {
    context->dead = true;
    FOR_EACH(struct qp, qp, &sim.qps) {
        if (qp->object.context == context) {
            qp_fail(qp);
        }
    }
}

int ibv_close_device(struct ibv_context *ibv) {
    LOCK_SCOPE;
    struct context *context = AS_CONTEXT(ibv);
    int error = enter(V_ibv_close_device, context);
    if (error) {
        return fail_minus_one(error);
    }
    /* The real call succeeds all the same, and leaks the objects. */
    object_check_unused(&context->object, V_ibv_close_device, "objects");
    context_kill(context);
    event_queue_close(&context->async);
    list_remove(&context->link);
    context->device->contexts--;
    object_destroy(&context->object);
    return 0;
}

int ibv_query_device(struct ibv_context *ibv, struct ibv_device_attr *attr) {
    LOCK_SCOPE;
    struct context *context = AS_CONTEXT(ibv);
    int error = enter(V_ibv_query_device, context);
    if (error) {
        return error;
    }
    const struct device *device = context->device;
    const struct properties *is = &device->is;
    bool efa = device->kind == SIMNIC_EFA;
    *attr = (struct ibv_device_attr) {
        .fw_ver = "simulated",
        .node_guid = device_guid(device),
        .sys_image_guid = device_guid(device),
        .max_mr_size = UINT64_MAX,
        .page_size_cap = ~0xfffull,
        .vendor_id = is->vendor_id ? is->vendor_id : efa ? VENDOR_AMAZON : is->mlx5 ? VENDOR_MELLANOX : 0xffffff,
        .vendor_part_id = is->part_id ? is->part_id : efa ? 0xefa1 : is->mlx5 ? 4125 : 0,
        .max_qp = is->max_qp,
        .max_qp_wr = MIN(is->max_qp_wr, is->max_recv_wr),
        .device_cap_flags = efa ? 0 : IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_RC_RNR_NAK_GEN,
        .max_sge = MIN(is->max_sge, is->max_recv_sge),
        .max_sge_rd = efa ? 1 : is->max_sge,
        .max_cq = 1 << 16,
        .max_cqe = is->max_cqe,
        .max_mr = is->max_mr,
        .max_pd = 1 << 16,
        .max_qp_rd_atom = is->max_rd_atomic,
        .max_qp_init_rd_atom = is->max_rd_atomic,
        .max_res_rd_atom = is->max_rd_atomic * is->max_qp,
        .max_ah = is->max_ah,
        .max_srq = is->max_srq_wr ? 1 << 16 : 0,
        .max_srq_wr = is->max_srq_wr,
        .max_srq_sge = is->max_srq_wr ? is->max_recv_sge : 0,
        .max_pkeys = is->second_pkey ? 2 : 1,
        .phys_port_cnt = 1,
    };
    return 0;
}

static int enter_port(enum verb verb, struct context *context, uint32_t port) {
    int error = enter(verb, context);
    return error ? error : port == 1 ? 0 : EINVAL;
}

int ibv_query_port(struct ibv_context *ibv, uint8_t port, struct _compat_ibv_port_attr *out) {
    static const uint8_t link_layers[] = {
        [SIMNIC_ROCE] = IBV_LINK_LAYER_ETHERNET,
        [SIMNIC_INFINIBAND] = IBV_LINK_LAYER_INFINIBAND,
        [SIMNIC_EFA] = IBV_LINK_LAYER_UNSPECIFIED,
    };
    LOCK_SCOPE;
    struct context *context = AS_CONTEXT(ibv);
    int error = enter_port(V_ibv_query_port, context, port);
    if (error) {
        return error;
    }
    const struct device *device = context->device;
    bool roce = device->kind == SIMNIC_ROCE;
    struct ibv_port_attr attr = {
        .state = device->is.port_state,
        .max_mtu = IBV_MTU_4096,
        .active_mtu = device->is.active_mtu,
        .gid_tbl_len = device->is.gid_tbl_len,
        .port_cap_flags = roce ? IBV_PORT_IP_BASED_GIDS : 0,
        .max_msg_sz = device->is.max_msg_size,
        .pkey_tbl_len = device->is.second_pkey ? 2 : 1,
        .lid = device->is.lid,
        .sm_lid = device->kind == SIMNIC_INFINIBAND,
        .max_vl_num = 1,
        .active_width = device->is.active_width,
        .active_speed = device->is.active_speed,
        .phys_state = device->is.port_state == IBV_PORT_DOWN ? PHYS_DISABLED : PHYS_LINK_UP,
        .link_layer = link_layers[device->kind],
        .flags = roce ? IBV_QPF_GRH_REQUIRED : 0,
    };
    /* The exported symbol knows only the old, shorter struct. */
    memcpy(out, &attr, offsetof(struct ibv_port_attr, port_cap_flags2));
    return 0;
}

int ibv_query_gid(struct ibv_context *ibv, uint8_t port, int index, union ibv_gid *out) {
    LOCK_SCOPE;
    struct context *context = AS_CONTEXT(ibv);
    int error = enter_port(V_ibv_query_gid, context, port);
    if (error || index < 0 || index >= context->device->is.gid_tbl_len) {
        return fail_minus_one(error ? error : EINVAL);
    }
    *out = context->device->gids[index].value; /* a hole reads as zeroes */
    return 0;
}

static void describe_gid(const struct device *device, uint32_t index, void *out, size_t size) {
    bool foreign = index < 16 && device->is.foreign_gids >> index & 1;
    struct ibv_gid_entry entry = {
        .gid = device->gids[index].value,
        .gid_index = index,
        .port_num = 1,
        .gid_type = device->gids[index].type,
        .ndev_ifindex = device->kind != SIMNIC_ROCE ? 0 : foreign ? INT32_MAX : LOOPBACK_IFINDEX,
    };
    memcpy(memset(out, 0, size), &entry, sizeof entry);
}

int _ibv_query_gid_ex(struct ibv_context *ibv, uint32_t port, uint32_t index, struct ibv_gid_entry *entry,
                      uint32_t flags, size_t entry_size) {
    LOCK_SCOPE;
    struct context *context = AS_CONTEXT(ibv);
    int error = enter_port(V_ibv_query_gid_ex, context, port);
    if (error) {
        return error;
    }
    if (flags || entry_size < sizeof *entry || index >= context->device->is.gid_tbl_len) {
        return EINVAL;
    }
    if (!device_gid(context->device, index)) {
        return ENODATA;
    }
    describe_gid(context->device, index, entry, entry_size);
    return 0;
}

ssize_t _ibv_query_gid_table(struct ibv_context *ibv, struct ibv_gid_entry *entries, size_t max, uint32_t flags,
                             size_t entry_size) {
    LOCK_SCOPE;
    struct context *context = AS_CONTEXT(ibv);
    int error = enter(V_ibv_query_gid_table, context);
    if (error || flags || entry_size < sizeof *entries) {
        return error ? -error : -EINVAL;
    }
    size_t found = 0;
    for (int index = 0; index < context->device->is.gid_tbl_len; index++) {
        if (device_gid(context->device, index)) {
            if (found == max) {
                return -EINVAL;
            }
            describe_gid(context->device, index, (char *) entries + found++ * entry_size, entry_size);
        }
    }
    return found;
}

int ibv_query_pkey(struct ibv_context *ibv, uint8_t port, int index, __be16 *pkey) {
    LOCK_SCOPE;
    struct context *context = AS_CONTEXT(ibv);
    int error = enter_port(V_ibv_query_pkey, context, port);
    if (error || index < 0 || index > (context->device->is.second_pkey != 0)) {
        return fail_minus_one(error ? error : EINVAL);
    }
    *pkey = htobe16(device_pkey(context->device, index));
    return 0;
}
