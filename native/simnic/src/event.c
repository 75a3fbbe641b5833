/* Completion channels and asynchronous events. */
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "sim.h"

/* How long a destroy waits for another thread's acknowledgement. The real call waits forever. */
enum { ACK_WAIT_MS = 500 };

struct event {
    struct list link;
    struct object *object; /* NULL for a port or device event */
    enum ibv_event_type type;
};

int event_queue_open(struct event_queue *queue) {
    list_init(&queue->events);
    queue->fd = eventfd(0, EFD_CLOEXEC);
    return queue->fd < 0 ? errno : 0;
}

void event_queue_close(struct event_queue *queue) {
    FOR_EACH(struct event, event, &queue->events) {
        free(event);
    }
    list_init(&queue->events);
    if (close(queue->fd) != 0) {
        violation("event fd %d belongs to libibverbs, but its user closed it", queue->fd);
    }
}

static void push(struct event_queue *queue, struct object *object, enum ibv_event_type type) {
    struct event *event = must_allocate(sizeof *event);
    event->object = object;
    event->type = type;
    list_append(&queue->events, &event->link);
    eventfd_write(queue->fd, 1);
}

static void drop(struct event_queue *queue, struct event *event) {
    list_remove(&event->link);
    free(event);
    if (list_empty(&queue->events)) {
        eventfd_t ignored;
        eventfd_read(queue->fd, &ignored);
    }
}

/* Takes the next event, blocking unless the fd is O_NONBLOCK. Returns 0 or an errno. */
static int take(struct event_queue *queue, struct object *owner, enum verb verb, struct event *out) {
    while (list_empty(&queue->events)) {
        struct pollfd readable = {.fd = queue->fd, .events = POLLIN};
        owner->users++;
        sim_unlock();
        int flags = fcntl(readable.fd, F_GETFL);
        int error = flags < 0 ? errno : flags & O_NONBLOCK ? EAGAIN : poll(&readable, 1, -1) < 0 ? errno : 0;
        sim_lock();
        bool usable = object_usable(owner, verb);
        object_release(owner);
        if (error || !usable) {
            return usable ? error : EBADF;
        }
    }
    struct event *event = CONTAINER(queue->events.next, struct event, link);
    *out = *event;
    drop(queue, event);
    if (out->object) {
        out->object->unacked_events++;
    }
    return 0;
}

static void acknowledge(struct object *object, unsigned count, enum verb verb) {
    if (!object_usable(object, verb)) {
        return;
    }
    if (count > (unsigned) object->unacked_events) {
        violation("%s: %u events acknowledged, but only %d are outstanding; destroying would hang", verb_name(verb),
                  count, object->unacked_events);
        count = object->unacked_events;
    }
    object->unacked_events -= count;
}

static void forget(struct event_queue *queue, struct object *object) {
    FOR_EACH(struct event, event, &queue->events) {
        if (event->object == object) {
            drop(queue, event);
        }
    }
}

void events_finish(struct object *object, enum verb verb) {
    for (int ms = 0; object->unacked_events > 0 && ms < ACK_WAIT_MS; ms++) {
        sim_unlock();
        usleep(1000);
        sim_lock();
    }
    if (object->unacked_events > 0) {
        violation("%s: %d unacknowledged events; the real call would hang", verb_name(verb), object->unacked_events);
    }
    forget(&object->context->async, object);
    if (object->kind == CQ && ((struct cq *) object)->ibv.channel) {
        forget(&CONTAINER(((struct cq *) object)->ibv.channel, struct channel, ibv)->queue, object);
    }
}

void raise_completion_event(struct cq *cq) {
    tally->count.cq_events++;
    push(&CONTAINER(cq->ibv.channel, struct channel, ibv)->queue, &cq->object, 0);
}

static void raise_async(struct context *context, struct object *object, enum ibv_event_type type) {
    if (!context->dead) {
        tally->count.async_events++;
        push(&context->async, object, type);
    }
}

void raise_object_event(struct object *object, enum ibv_event_type type) {
    raise_async(object->context, object, type);
}

void raise_context_event(struct context *context, enum ibv_event_type type) {
    raise_async(context, NULL, type);
}

void raise_port_event(struct device *device, enum ibv_event_type type) {
    FOR_EACH(struct context, context, &sim.contexts) {
        if (context->device == device) {
            raise_context_event(context, type);
        }
    }
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *ibv) {
    LOCK_SCOPE;
    struct context *context = AS_CONTEXT(ibv);
    int error = enter(V_ibv_create_comp_channel, context);
    if (error) {
        return fail_null(error);
    }
    struct channel *channel = object_create(CHANNEL, sizeof *channel, context);
    if ((error = event_queue_open(&channel->queue))) {
        object_destroy(&channel->object);
        return fail_null(error);
    }
    channel->ibv = (struct ibv_comp_channel) {.context = ibv, .fd = channel->queue.fd};
    return &channel->ibv;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *ibv) {
    LOCK_SCOPE;
    struct channel *channel = AS(channel, ibv);
    int error = enter(V_ibv_destroy_comp_channel, channel);
    if (error || (error = object_check_unused(&channel->object, V_ibv_destroy_comp_channel, "CQs or waiters"))) {
        return error;
    }
    event_queue_close(&channel->queue);
    object_destroy(&channel->object);
    return 0;
}

int ibv_get_cq_event(struct ibv_comp_channel *ibv, struct ibv_cq **cq, void **cq_context) {
    LOCK_SCOPE;
    struct channel *channel = AS(channel, ibv);
    struct event event;
    int error = enter(V_ibv_get_cq_event, channel);
    if (error || (error = take(&channel->queue, &channel->object, V_ibv_get_cq_event, &event))) {
        return fail_minus_one(error);
    }
    *cq = &((struct cq *) event.object)->ibv;
    *cq_context = (*cq)->cq_context;
    return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned count) {
    LOCK_SCOPE;
    enter_global(V_ibv_ack_cq_events);
    acknowledge((struct object *) AS(cq, cq), count, V_ibv_ack_cq_events);
}

int ibv_get_async_event(struct ibv_context *ibv, struct ibv_async_event *out) {
    LOCK_SCOPE;
    struct context *context = AS_CONTEXT(ibv);
    struct event event;
    int error = enter(V_ibv_get_async_event, context);
    if (error || (error = take(&context->async, &context->object, V_ibv_get_async_event, &event))) {
        return fail_minus_one(error);
    }
    out->event_type = event.type;
    if (!event.object) {
        out->element.port_num = event.type != IBV_EVENT_DEVICE_FATAL;
    } else if (event.object->kind == CQ) {
        out->element.cq = &((struct cq *) event.object)->ibv;
    } else {
        out->element.qp = &((struct qp *) event.object)->ibv.qp_base;
    }
    return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event) {
    LOCK_SCOPE;
    enter_global(V_ibv_ack_async_event);
    switch (event->event_type) {
    case IBV_EVENT_CQ_ERR:
        acknowledge((struct object *) AS(cq, event->element.cq), 1, V_ibv_ack_async_event);
        break;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_QP_LAST_WQE_REACHED:
        acknowledge((struct object *) AS_QP(event->element.qp), 1, V_ibv_ack_async_event);
        break;
    default:
        break;
    }
}
