/* What libefa.so.1 and libmlx5.so.1 call in libibverbs.so.1, which holds all state. */
#ifndef SIMNIC_PROVIDER_H
#define SIMNIC_PROVIDER_H

#include <stdbool.h>

#include <infiniband/efadv.h>
#include <infiniband/mlx5dv.h>

void simnic_efa_loaded(void);
int simnic_efa_query_device(struct ibv_context *context, struct efadv_device_attr *attr, uint32_t inlen);
int simnic_efa_query_ah(struct ibv_ah *ah, struct efadv_ah_attr *attr, uint32_t inlen);
struct ibv_qp *simnic_efa_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
                                    struct efadv_qp_init_attr *efa_attr, uint32_t inlen);

void simnic_mlx5_loaded(void);
bool simnic_mlx5_is_supported(struct ibv_device *device);
int simnic_mlx5_set_udp_sport(struct ibv_qp *qp, uint16_t port);
struct mlx5dv_devx_uar *simnic_mlx5_alloc_uar(struct ibv_context *context, uint32_t flags);
void simnic_mlx5_free_uar(struct mlx5dv_devx_uar *uar);

#endif
