/* Thread domains, and the parent domains that join one to a PD. */
#include "sim.h"

static struct ibv_td *alloc_td(struct ibv_context *ibv, struct ibv_td_init_attr *attr) {
    LOCK_SCOPE;
    struct context *context = AS_CONTEXT(ibv);
    int error = enter(V_ibv_alloc_td, context);
    if (error || attr->comp_mask) {
        return fail_null(error ? error : EINVAL);
    }
    struct td *td = object_create(TD, sizeof *td, context);
    td->ibv.context = ibv;
    return &td->ibv;
}

static int dealloc_td(struct ibv_td *ibv) {
    LOCK_SCOPE;
    struct td *td = AS(td, ibv);
    int error = enter(V_ibv_dealloc_td, td);
    if (error || (error = object_check_unused(&td->object, V_ibv_dealloc_td, "parent domains"))) {
        return error;
    }
    object_destroy(&td->object);
    return 0;
}

static struct ibv_pd *alloc_parent_domain(struct ibv_context *ibv, struct ibv_parent_domain_init_attr *attr) {
    LOCK_SCOPE;
    struct context *context = AS_CONTEXT(ibv);
    struct pd *base = AS(pd, attr->pd);
    struct td *td = AS(td, attr->td);
    int error = enter(V_ibv_alloc_parent_domain, context);
    if (error || !object_usable(base, V_ibv_alloc_parent_domain) || !object_usable(td, V_ibv_alloc_parent_domain)) {
        return fail_null(error ? error : EINVAL);
    }
    struct pd *parent = object_create(PD, sizeof *parent, context);
    parent->ibv.context = ibv;
    parent->base = base;
    parent->td = td;
    base->object.users++;
    td->object.users++;
    return &parent->ibv;
}

void thread_domains_attach(struct context *context) {
    if (context->device->is.thread_domains) {
        context->verbs.alloc_td = alloc_td;
        context->verbs.dealloc_td = dealloc_td;
        context->verbs.alloc_parent_domain = alloc_parent_domain;
    }
}
