/* The entry points of libmlx5.so.1. */
#include "provider.h"

__attribute__((constructor)) static void loaded(void) {
    simnic_mlx5_loaded();
}

bool mlx5dv_is_supported(struct ibv_device *device) {
    return simnic_mlx5_is_supported(device);
}

int mlx5dv_modify_qp_udp_sport(struct ibv_qp *qp, uint16_t udp_sport) {
    return simnic_mlx5_set_udp_sport(qp, udp_sport);
}

struct mlx5dv_devx_uar *mlx5dv_devx_alloc_uar(struct ibv_context *context, uint32_t flags) {
    return simnic_mlx5_alloc_uar(context, flags);
}

void mlx5dv_devx_free_uar(struct mlx5dv_devx_uar *uar) {
    simnic_mlx5_free_uar(uar);
}
