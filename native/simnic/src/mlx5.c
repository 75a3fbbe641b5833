/* mlx5's own verbs. */
#include "provider.h"
#include "sim.h"

/* Not in the headers of rdma-core 44. */
#define UAR_NC_DEDICATED (1u << 31)

enum { FIRST_ROCE_PORT = 0xc000 };

struct uar {
    struct object object;
    struct mlx5dv_devx_uar ibv;
    uint64_t doorbell;
};

void simnic_mlx5_loaded(void) {
    LOCK_SCOPE;
    sim.mlx5_loaded = true;
}

bool simnic_mlx5_is_supported(struct ibv_device *ibv) {
    LOCK_SCOPE;
    return !enter_global(V_mlx5dv_is_supported) && CONTAINER(ibv, struct device, ibv)->is.mlx5;
}

int simnic_mlx5_set_udp_sport(struct ibv_qp *ibv, uint16_t port) {
    LOCK_SCOPE;
    struct qp *qp = AS_QP(ibv);
    int error = enter(V_mlx5dv_modify_qp_udp_sport, qp);
    if (error) {
        return error;
    }
    const struct device *device = qp->device;
    if (!device->is.mlx5 || !device->is.udp_sport || device->kind != SIMNIC_ROCE || ibv->state != IBV_QPS_RTS) {
        return EOPNOTSUPP;
    }
    if (qp->state != IBV_QPS_RTS || (port < FIRST_ROCE_PORT && !device->is.low_udp_sport)) {
        return EINVAL;
    }
    qp->udp_sport = port;
    qp->udp_sport_by_mlx5dv = true;
    return 0;
}

static int uar_error(const struct properties *is, uint32_t flags) {
    if (!is->mlx5) {
        return EOPNOTSUPP;
    }
    if (flags == MLX5DV_UAR_ALLOC_TYPE_BF) {
        return is->uar_wc_errno ? is->uar_wc_errno : is->doorbells_exhausted ? ENOMEM : 0;
    }
    return flags == MLX5DV_UAR_ALLOC_TYPE_NC || flags == UAR_NC_DEDICATED ? is->uar_nc_errno : EOPNOTSUPP;
}

struct mlx5dv_devx_uar *simnic_mlx5_alloc_uar(struct ibv_context *ibv, uint32_t flags) {
    LOCK_SCOPE;
    struct context *context = AS_CONTEXT(ibv);
    int error = enter(V_mlx5dv_devx_alloc_uar, context);
    if (error || (error = uar_error(&context->device->is, flags))) {
        return fail_null(error);
    }
    struct uar *uar = object_create(UAR, sizeof *uar, context);
    uar->ibv.reg_addr = uar->ibv.base_addr = &uar->doorbell;
    return &uar->ibv;
}

void simnic_mlx5_free_uar(struct mlx5dv_devx_uar *ibv) {
    LOCK_SCOPE;
    struct uar *uar = AS(uar, ibv);
    if (!enter(V_mlx5dv_devx_free_uar, uar)) {
        object_destroy(&uar->object);
    }
}
