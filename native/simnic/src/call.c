/* Counts verb calls and makes chosen ones fail. */
#include "sim.h"

#define AS_ENTRY(name, class) {#name, class},
static const struct {
    const char *name;
    enum verb_class class;
} verbs[] = {VERBS(AS_ENTRY)};

enum { ANY_VERB = VERB_COUNT, NO_VERB = -1 };

static struct failure {
    int64_t countdown, times;
    int error, chain_position, chain_error;
} failures[VERB_COUNT + 1];

static const char *last_failed;

const char *verb_name(enum verb verb) {
    return verbs[verb].name;
}

static int verb_named(const char *name) {
    for (int verb = 0; name && verb < VERB_COUNT; verb++) {
        if (strcmp(verbs[verb].name, name) == 0) {
            return verb;
        }
    }
    return NO_VERB;
}

static int step(struct failure *failure) {
    if (failure->countdown == 0) {
        return 0;
    }
    if (failure->countdown > 1) {
        failure->countdown--;
        return 0;
    }
    if (failure->times > 0 && --failure->times == 0) {
        failure->countdown = 0;
    }
    return failure->error;
}

static int inject(enum verb verb, int error) {
    tally->count.injected_failures++;
    last_failed = verb_name(verb);
    return error;
}

static __thread bool slow_calls_forbidden;

void simnic_forbid_slow_calls(int on) {
    slow_calls_forbidden = on;
}

static bool is_slow(enum verb verb) {
    switch (verb) {
    case V_ibv_get_device_list: case V_ibv_open_device: case V_ibv_close_device:
    case V_ibv_dereg_mr: case V_ibv_create_cq: case V_ibv_destroy_cq: case V_ibv_create_srq: case V_ibv_destroy_srq:
    case V_ibv_create_qp: case V_efadv_create_qp_ex: case V_ibv_modify_qp: case V_ibv_destroy_qp:
    case V_ibv_create_ah: case V_ibv_destroy_ah: case V_mlx5dv_modify_qp_udp_sport:
        return true;
    default:
        return false;
    }
}

void note_slow_call(enum verb verb) {
    if (slow_calls_forbidden) {
        violation("%s: a slow call on a thread that must not wait", verb_name(verb));
    }
}

int enter_global(enum verb verb) {
    if (is_slow(verb)) {
        note_slow_call(verb);
    }
    tally->calls[verb]++;
    int own = step(&failures[verb]);
    int any = verbs[verb].class == OTHER ? 0 : step(&failures[ANY_VERB]);
    return own || any ? inject(verb, own ? own : any) : 0;
}

int enter(enum verb verb, const void *object) {
    int error = enter_global(verb);
    if (!object_usable(object, verb)) {
        return EINVAL;
    }
    if (!error && verbs[verb].class == SETUP && ((const struct object *) object)->context->dead) {
        return EIO;
    }
    return error;
}

int chain_error(enum verb verb, int position) {
    if (failures[verb].chain_position != position) {
        return 0;
    }
    failures[verb].chain_position = 0;
    return inject(verb, failures[verb].chain_error);
}

void failures_clear(void) {
    memset(failures, 0, sizeof failures);
    last_failed = NULL;
    sim.polls_may_fail = false;
}

static bool cannot_fail(int verb) {
    return verb == V_ibv_free_device_list || verb == V_ibv_ack_cq_events || verb == V_ibv_ack_async_event
           || verb == V_mlx5dv_devx_free_uar;
}

int simnic_fail_call(const char *name, int64_t nth, int64_t times, int error) {
    LOCK_SCOPE;
    int verb = name ? verb_named(name) : ANY_VERB;
    if (verb == NO_VERB) {
        return ENOENT;
    }
    if (nth < 0 || (nth > 0 && (times == 0 || error <= 0)) || cannot_fail(verb)) {
        return EINVAL;
    }
    failures[verb].countdown = nth;
    failures[verb].times = times;
    failures[verb].error = error;
    sim.polls_may_fail = failures[V_ibv_poll_cq].countdown > 0;
    return 0;
}

int simnic_fail_chain(const char *name, int k, int error) {
    LOCK_SCOPE;
    int verb = verb_named(name);
    if (verb == NO_VERB) {
        return ENOENT;
    }
    if (verbs[verb].class != DATA || verb == V_ibv_req_notify_cq || k < 1 || error <= 0) {
        return EINVAL;
    }
    failures[verb].chain_position = k;
    failures[verb].chain_error = error;
    return 0;
}

const char *simnic_last_failed_verb(void) {
    LOCK_SCOPE;
    return last_failed;
}

int64_t simnic_calls(const char *name) {
    LOCK_SCOPE;
    int verb = verb_named(name);
    if (verb == NO_VERB) {
        return -1;
    }
    int64_t calls = 0;
    for (int i = 0; i < TALLIES; i++) {
        calls += sim.tallies[i].calls[verb];
    }
    if (verb == V_ibv_poll_cq) {
        FOR_EACH(struct cq, cq, &sim.cqs) {
            calls += cq->empty_polls;
        }
    }
    return calls;
}
