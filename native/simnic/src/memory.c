/* Protection domains, memory regions and the checking of keys. */
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sim.h"

#undef ibv_reg_mr

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

/* Keys are not reused, and an rkey differs from its lkey, so a stale or mixed-up key never works by luck. */
#define RKEY_BIT 0x80000000u
enum { KEY_SLOTS = 1 << 18, LARGE_BYTES = 256 << 10 };

static struct mr *regions[KEY_SLOTS];
static uint32_t last_key = 0x1000;

struct pages {
    void *start;
    size_t length;
};

static struct pages pages_of(void *address, size_t length) {
    uintptr_t size = sysconf(_SC_PAGESIZE);
    uintptr_t start = (uintptr_t) address / size * size;
    return (struct pages) {(void *) start, roundup((uintptr_t) address + length, size) - start};
}

static bool is_mapped(struct pages pages) {
    return msync(pages.start, pages.length, MS_ASYNC) == 0;
}

/* Faults the pages in, as pinning does. Kernels before 5.14 can tell only whether they are mapped. */
static bool can_pin(struct pages pages, bool writable) {
    if (madvise(pages.start, 0, MADV_POPULATE_READ) != 0) {
        return is_mapped(pages);
    }
    return madvise(pages.start, pages.length, writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *ibv) {
    LOCK_SCOPE;
    struct context *context = AS_CONTEXT(ibv);
    int error = enter(V_ibv_alloc_pd, context);
    if (error) {
        return fail_null(error);
    }
    struct pd *pd = object_create(PD, sizeof *pd, context);
    pd->ibv.context = ibv;
    return &pd->ibv;
}

int ibv_dealloc_pd(struct ibv_pd *ibv) {
    LOCK_SCOPE;
    struct pd *pd = AS(pd, ibv);
    int error = enter(V_ibv_dealloc_pd, pd);
    if (error || (error = object_check_unused(&pd->object, V_ibv_dealloc_pd, "MRs, QPs, SRQs or AHs"))) {
        return error;
    }
    if (pd->base) {
        object_release(&pd->base->object);
        object_release(&pd->td->object);
    }
    object_destroy(&pd->object);
    return 0;
}

static int check_access(const struct device *device, unsigned access) {
    unsigned supported = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_OPTIONAL_RANGE
                         | (device->is.rdma_read ? IBV_ACCESS_REMOTE_READ : 0)
                         | (device->is.rdma_write ? IBV_ACCESS_REMOTE_WRITE : 0);
    if (access & IBV_ACCESS_REMOTE_WRITE && !(access & IBV_ACCESS_LOCAL_WRITE)) {
        return violation("ibv_reg_mr: REMOTE_WRITE needs LOCAL_WRITE");
    }
    return access & ~supported ? EOPNOTSUPP : 0;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *ibv, void *address, size_t length, uint64_t iova, unsigned access) {
    struct pages pages = pages_of(address, length);
    bool wraps = (uintptr_t) address + length < length || pages.length < length;
    bool pinnable = !wraps && can_pin(pages, access & IBV_ACCESS_LOCAL_WRITE); /* slow, so before locking */

    LOCK_SCOPE;
    struct pd *pd = AS(pd, ibv);
    int error = enter(V_ibv_reg_mr, pd);
    if (error || (error = check_access(pd->object.context->device, access))) {
        return fail_null(error);
    }
    if (length > LARGE_BYTES) {
        note_slow_call(V_ibv_reg_mr);
    }
    struct device *device = pd->object.context->device;
    if (length == 0 || wraps || (iova ^ (uintptr_t) address) % sysconf(_SC_PAGESIZE) != 0) {
        return fail_null(violation("ibv_reg_mr: bad range of %zu bytes at %p, iova %#" PRIx64, length, address, iova));
    }
    if (device->mr_count >= device->is.max_mr || sim.live[MR] >= KEY_SLOTS
        || (sim.set.memlock_bytes >= 0 && sim.pinned_bytes + pages.length > (uint64_t) sim.set.memlock_bytes)) {
        return fail_null(ENOMEM);
    }
    if (!pinnable) {
        return fail_null(EFAULT);
    }
    do {
        last_key = (last_key + 1) & ~RKEY_BIT;
    } while (regions[last_key % KEY_SLOTS]);

    struct mr *mr = regions[last_key % KEY_SLOTS] = object_create(MR, sizeof *mr, pd->object.context);
    mr->ibv = (struct ibv_mr) {.context = ibv->context, .pd = ibv, .addr = address, .length = length,
                               .lkey = last_key, .rkey = last_key | RKEY_BIT};
    mr->iova = iova;
    mr->access = access;
    tally->count.relaxed_registrations += (access & IBV_ACCESS_RELAXED_ORDERING) != 0;
    pd->object.users++;
    device->mr_count++;
    sim.pinned_bytes += pages.length;
    sim.peak_pinned_bytes = MAX(sim.peak_pinned_bytes, sim.pinned_bytes);
    sim.registered_any = true;
    tally->count.registrations++;
    return &mr->ibv;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *address, size_t length, int access) {
    return ibv_reg_mr_iova2(pd, address, length, (uintptr_t) address, access);
}

int ibv_dereg_mr(struct ibv_mr *ibv) {
    LOCK_SCOPE;
    struct mr *mr = AS(mr, ibv);
    int error = enter(V_ibv_dereg_mr, mr);
    if (error) {
        return error;
    }
    struct pages pages = pages_of(ibv->addr, ibv->length);
    int users = receives_revoke(mr) + wire_revoke(mr);
    if (users > 0 && !mr->object.context->dead) {
        violation("ibv_dereg_mr: %d posted work requests still use the %zu bytes at %p", users, ibv->length, ibv->addr);
        sim.changed = true;
    }
    if (!is_mapped(pages)) {
        violation("ibv_dereg_mr: the %zu bytes at %p were unmapped while registered", ibv->length, ibv->addr);
    }
    regions[ibv->lkey % KEY_SLOTS] = NULL;
    sim.pinned_bytes -= pages.length;
    mr->object.context->device->mr_count--;
    object_release(&CONTAINER(ibv->pd, struct pd, ibv)->object);
    object_destroy(&mr->object);
    return 0;
}

int ibv_fork_init(void) {
    LOCK_SCOPE;
    int error = enter_global(V_ibv_fork_init);
    if (error || sim.set.fork_status != IBV_FORK_DISABLED) {
        return error;
    }
    if (sim.registered_any) {
        return EINVAL;
    }
    sim.set.fork_status = IBV_FORK_ENABLED;
    return 0;
}

enum ibv_fork_status ibv_is_fork_initialized(void) {
    LOCK_SCOPE;
    return sim.set.fork_status;
}

static char *locate(const struct mr *mr, uint64_t address, uint64_t length) {
    uint64_t offset = address - mr->iova;
    return offset <= mr->ibv.length && length <= mr->ibv.length - offset ? (char *) mr->ibv.addr + offset : NULL;
}

char *remote_memory(struct ibv_pd *pd, uint32_t rkey, uint64_t address, uint64_t length, unsigned access) {
    const struct mr *mr = regions[rkey % KEY_SLOTS];
    return mr && mr->ibv.rkey == rkey && mr->ibv.pd == pd && mr->access & access ? locate(mr, address, length) : NULL;
}

static const char *objection(const struct mr *mr, const struct ibv_sge *sge, struct ibv_pd *pd, bool writable) {
    return !mr || mr->ibv.lkey != sge->lkey ? "names no MR"
         : mr->ibv.pd != pd ? "belongs to another PD"
         : !locate(mr, sge->addr, sge->length) ? "does not cover that range"
         : writable && !(mr->access & IBV_ACCESS_LOCAL_WRITE) ? "lacks LOCAL_WRITE"
         : NULL;
}

bool spans_resolve(struct span *spans, int *span_count, const struct ibv_sge *sges, int sge_count,
                   struct ibv_pd *pd, bool writable) {
    *span_count = 0;
    for (const struct ibv_sge *sge = sges; sge < sges + sge_count; sge++) {
        if (sge->length == 0) {
            continue;
        }
        struct mr *mr = regions[sge->lkey % KEY_SLOTS];
        const char *problem = objection(mr, sge, pd, writable);
        if (problem) {
            violation("SGE of %u bytes at %#" PRIx64 ": lkey %#x %s", sge->length, sge->addr, sge->lkey, problem);
            return false;
        }
        spans[(*span_count)++] = (struct span) {locate(mr, sge->addr, sge->length), sge->length, mr};
    }
    return true;
}

bool spans_use(const struct span *spans, int count, const struct mr *mr) {
    for (int i = 0; i < count; i++) {
        if (spans[i].mr == mr) {
            return true;
        }
    }
    return false;
}

void spans_copy(const struct span *to, const struct span *from, uint64_t length) {
    uint32_t written = 0, read = 0;
    while (length > 0) {
        uint32_t step = MIN(length, MIN(to->length - written, from->length - read));
        memmove(to->data + written, from->data + read, step);
        length -= step;
        if ((written += step) == to->length) {
            to++;
            written = 0;
        }
        if ((read += step) == from->length) {
            from++;
            read = 0;
        }
    }
}
