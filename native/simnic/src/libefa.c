/* The entry points of libefa.so.1. */
#include "provider.h"

__attribute__((constructor)) static void loaded(void) {
    simnic_efa_loaded();
}

int efadv_query_device(struct ibv_context *context, struct efadv_device_attr *attr, uint32_t inlen) {
    return simnic_efa_query_device(context, attr, inlen);
}

int efadv_query_ah(struct ibv_ah *ah, struct efadv_ah_attr *attr, uint32_t inlen) {
    return simnic_efa_query_ah(ah, attr, inlen);
}

struct ibv_qp *efadv_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
                                  struct efadv_qp_init_attr *efa_attr, uint32_t inlen) {
    return simnic_efa_create_qp(context, attr, efa_attr, inlen);
}
