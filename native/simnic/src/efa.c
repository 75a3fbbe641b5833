/* EFA's own verbs, and address handles, which only SRD uses. */
#include "provider.h"
#include "sim.h"

/* Not in the headers of rdma-core 44. */
enum { CAPS_RDMA_WRITE = 1 << 3 };

#define END_OF(type, field) (offsetof(type, field) + sizeof(((type *) 0)->field))

void simnic_efa_loaded(void) {
    LOCK_SCOPE;
    sim.efa_loaded = true;
}

static int enter_efa(enum verb verb, const void *object) {
    int error = enter(verb, object);
    return error ? error : ((const struct object *) object)->context->device->kind == SIMNIC_EFA ? 0 : EOPNOTSUPP;
}

static void copy_out(void *out, size_t out_size, const void *value, size_t size) {
    memcpy(memset(out, 0, out_size), value, MIN(out_size, size));
}

int simnic_efa_query_device(struct ibv_context *ibv, struct efadv_device_attr *out, uint32_t inlen) {
    LOCK_SCOPE;
    struct context *context = AS_CONTEXT(ibv);
    int error = enter_efa(V_efadv_query_device, context);
    if (error) {
        return error;
    }
    if (inlen < END_OF(struct efadv_device_attr, inline_buf_size)) {
        return violation("efadv_query_device: inlen %u is too short", inlen);
    }
    const struct properties *is = &context->device->is;
    struct efadv_device_attr attr = {
        .max_sq_wr = is->max_qp_wr,
        .max_rq_wr = is->max_recv_wr,
        .max_sq_sge = is->max_sge,
        .max_rq_sge = is->max_recv_sge,
        .inline_buf_size = is->max_inline,
        .device_caps = (is->rdma_read ? EFADV_DEVICE_ATTR_CAPS_RDMA_READ : 0)
                       | (is->rnr_retry ? EFADV_DEVICE_ATTR_CAPS_RNR_RETRY : 0)
                       | (is->rdma_write ? CAPS_RDMA_WRITE : 0),
        .max_rdma_size = is->rdma_read || is->rdma_write ? is->max_rdma_size : 0,
    };
    copy_out(out, inlen, &attr, sizeof attr);
    return 0;
}

struct ibv_qp *simnic_efa_create_qp(struct ibv_context *ibv, struct ibv_qp_init_attr_ex *attr,
                                    struct efadv_qp_init_attr *efa_attr, uint32_t inlen) {
    LOCK_SCOPE;
    struct context *context = AS_CONTEXT(ibv);
    int error = enter_efa(V_efadv_create_qp_ex, context);
    if (error) {
        return fail_null(error);
    }
    /* SRD is driver type 0, and no extension is supported. */
    bool zeroed = inlen >= END_OF(struct efadv_qp_init_attr, driver_qp_type);
    for (uint32_t i = 0; zeroed && i < inlen; i++) {
        zeroed = ((const char *) efa_attr)[i] == 0;
    }
    if (!zeroed || attr->qp_type != IBV_QPT_DRIVER || attr->srq) {
        return fail_null(violation("efadv_create_qp_ex: needs IBV_QPT_DRIVER, no SRQ and a zeroed EFA attribute"));
    }
    return qp_create(context, attr, true);
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *ibv, struct ibv_ah_attr *attr) {
    LOCK_SCOPE;
    struct pd *pd = AS(pd, ibv);
    int error = enter_efa(V_ibv_create_ah, pd);
    if (error) {
        return fail_null(error);
    }
    if (!attr->is_global || attr->port_num != 1 || attr->grh.sgid_index != 0) {
        return fail_null(violation("ibv_create_ah: EFA needs is_global, port 1 and sgid_index 0"));
    }
    struct device *device = pd->object.context->device;
    struct device *target = device_with_gid(device, &attr->grh.dgid);
    if (!target) {
        return fail_null(EINVAL);
    }
    /* Handles for the same PD and GID share one entry of the device's table. */
    struct peer *peer = &pd->peers[device_index(target)];
    if (peer->handles == 0 && device->ah_count >= device->is.max_ah) {
        return fail_null(ENOMEM);
    }
    device->ah_count += peer->handles++ == 0;
    struct ah *ah = object_create(AH, sizeof *ah, pd->object.context);
    ah->ibv = (struct ibv_ah) {.context = ibv->context, .pd = ibv};
    ah->target = target;
    pd->object.users++;
    return &ah->ibv;
}

int ibv_destroy_ah(struct ibv_ah *ibv) {
    LOCK_SCOPE;
    struct ah *ah = AS(ah, ibv);
    int error = enter(V_ibv_destroy_ah, ah);
    if (error) {
        return error;
    }
    struct pd *pd = CONTAINER(ibv->pd, struct pd, ibv);
    struct peer *peer = &pd->peers[device_index(ah->target)];
    if (--peer->handles == 0) {
        peer->answered = false;
        pd->object.context->device->ah_count--;
    }
    sim.changed |= ah->object.users > 0; /* fails the sends that use it */
    object_release(&pd->object);
    object_destroy(&ah->object);
    return 0;
}

int simnic_efa_query_ah(struct ibv_ah *ibv, struct efadv_ah_attr *out, uint32_t inlen) {
    LOCK_SCOPE;
    struct ah *ah = AS(ah, ibv);
    int error = enter(V_efadv_query_ah, ah);
    if (error) {
        return error;
    }
    if (inlen < END_OF(struct efadv_ah_attr, ahn)) {
        return violation("efadv_query_ah: inlen %u is too short", inlen);
    }
    struct efadv_ah_attr attr = {.ahn = device_index(ah->target)};
    copy_out(out, inlen, &attr, sizeof attr);
    return 0;
}
