/* The lifetime of verbs objects. */
#include <stdio.h>

#include "sim.h"

/* Destroyed objects stay readable until this many more have gone. */
static struct object *quarantine[4096];
static size_t quarantine_next;

static void *checked(void *memory) {
    if (!memory) {
        fputs("simnic: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *must_allocate(size_t size) {
    return checked(calloc(1, MAX(size, 1)));
}

void *must_allocate_lines(size_t size) {
    return checked(aligned_alloc(CACHE_LINE, roundup(size, CACHE_LINE)));
}

void *object_create(enum kind kind, size_t size, struct context *context) {
    struct object *object = memset(must_allocate_lines(size), 0, size);
    object->kind = kind;
    object->context = context ? context : (struct context *) object;
    if (context) {
        context->object.users++;
    }
    sim.live[kind]++;
    return object;
}

static void bury(struct object *object) {
    free(quarantine[quarantine_next]);
    quarantine[quarantine_next] = object;
    quarantine_next = (quarantine_next + 1) % COUNT_OF(quarantine);
}

void object_release(struct object *object) {
    if (--object->users == 0 && object->destroyed) {
        bury(object);
    }
}

void object_destroy(struct object *object) {
    object->destroyed = true;
    sim.live[object->kind]--;
    if (object->kind != CONTEXT) {
        object_release(&object->context->object);
    }
    if (object->users == 0) {
        bury(object);
    }
}

bool object_usable(const void *pointer, enum verb verb) {
    static const char *const names[] = {"context", "PD", "MR", "completion channel", "CQ", "SRQ", "QP", "AH", "UAR",
                                        "thread domain"};
    const struct object *object = pointer;
    if (!object) {
        violation("%s: NULL in place of an object", verb_name(verb));
        return false;
    }
    if (object->destroyed) {
        violation("%s: the %s is already destroyed", verb_name(verb), names[object->kind]);
        return false;
    }
    return true;
}

int object_check_unused(struct object *object, enum verb verb, const char *users) {
    if (object->users == 0) {
        return 0;
    }
    violation("%s: still used by %d %s", verb_name(verb), object->users, users);
    return EBUSY;
}
