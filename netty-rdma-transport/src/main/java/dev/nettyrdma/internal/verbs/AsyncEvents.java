package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.internal.bindings.libc.LibC;
import dev.nettyrdma.internal.bindings.verbs.LibVerbs;
import dev.nettyrdma.internal.bindings.verbs.ibv_async_event;
import dev.nettyrdma.internal.bindings.verbs.ibv_context;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.os.CFunction;
import dev.nettyrdma.internal.os.Descriptors;
import dev.nettyrdma.internal.os.ErrnoException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A device's asynchronous events. All loops share one descriptor, so whichever reads an event passes it on. An event
 * finds its listener before it is acknowledged, while its object cannot be destroyed and its address not reused.
 */
public final class AsyncEvents {
    /** The events that the lanes act on. */
    public enum Event {
        QP_FATAL,
        QP_REQ_ERR,
        QP_ACCESS_ERR,
        QP_LAST_WQE_REACHED,
        CQ_ERR,
        SRQ_ERR,
        PORT_ACTIVE,
        PORT_ERR,
        GID_CHANGE,
        DEVICE_FATAL
    }

    /** Called on any thread, under a lock: it only hands the event to its own loop. */
    @FunctionalInterface
    public interface Listener {
        /** {@code port} is 0 unless the event is about one. */
        void onEvent(Event event, int port);
    }

    private static final Map<Integer, Event> EVENTS = Map.of(
            LibVerbs.IBV_EVENT_QP_FATAL(), Event.QP_FATAL,
            LibVerbs.IBV_EVENT_QP_REQ_ERR(), Event.QP_REQ_ERR,
            LibVerbs.IBV_EVENT_QP_ACCESS_ERR(), Event.QP_ACCESS_ERR,
            LibVerbs.IBV_EVENT_QP_LAST_WQE_REACHED(), Event.QP_LAST_WQE_REACHED,
            LibVerbs.IBV_EVENT_CQ_ERR(), Event.CQ_ERR,
            LibVerbs.IBV_EVENT_SRQ_ERR(), Event.SRQ_ERR,
            LibVerbs.IBV_EVENT_PORT_ACTIVE(), Event.PORT_ACTIVE,
            LibVerbs.IBV_EVENT_PORT_ERR(), Event.PORT_ERR,
            LibVerbs.IBV_EVENT_GID_CHANGE(), Event.GID_CHANGE,
            LibVerbs.IBV_EVENT_DEVICE_FATAL(), Event.DEVICE_FATAL);
    private static final int MAX_PER_DRAIN = 256;

    private final long context;
    private final int fd;
    private final List<Listener> subscribers = new ArrayList<>();
    private final Map<Long, Listener> routes = new HashMap<>();
    private volatile boolean fatal;

    AsyncEvents(long context) throws ErrnoException {
        this.context = context;
        fd = Mem.getInt(context + ibv_context.async_fd$offset());
        Descriptors.setNonBlocking(fd);
    }

    /** Returns the descriptor to watch: call {@link #drain()} when it is readable. */
    public int fd() {
        return fd;
    }

    /** Sends the events of the device and its ports to {@code listener}. */
    public synchronized void subscribe(Listener listener) {
        subscribers.add(listener);
        if (fatal) {
            listener.onEvent(Event.DEVICE_FATAL, 0);
        }
    }

    public synchronized void unsubscribe(Listener listener) {
        subscribers.remove(listener);
    }

    /** Passes on a batch of events, and returns whether more may be waiting. */
    public synchronized boolean drain() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment raw = ibv_async_event.allocate(arena);
            for (int i = 0; i < MAX_PER_DRAIN; i++) {
                CFunction.Result got = CFunction.call(LibVerbs.ibv_get_async_event$address(), context, raw.address());
                if (got.intValue() != 0) {
                    if (got.errno() != LibC.EAGAIN() && got.errno() != LibC.EINTR()) {
                        // The kernel has taken the device away.
                        dispatch(Event.DEVICE_FATAL, 0);
                    }
                    return false;
                }
                try {
                    dispatch(
                            EVENTS.get(ibv_async_event.event_type(raw)),
                            raw.address() + ibv_async_event.element$offset());
                } finally {
                    CFunction.call(LibVerbs.ibv_ack_async_event$address(), raw.address());
                }
            }
            return true;
        }
    }

    boolean sawFatal() {
        return fatal;
    }

    synchronized void route(long handle, Listener listener) {
        routes.put(handle, listener);
    }

    /** Call before destroying the object. */
    synchronized void forget(long handle) {
        routes.remove(handle);
    }

    private void dispatch(@Nullable Event event, long element) {
        switch (event) {
            case null -> {}
            case DEVICE_FATAL -> {
                fatal = true;
                subscribers.forEach(listener -> listener.onEvent(event, 0));
            }
            case PORT_ACTIVE, PORT_ERR, GID_CHANGE ->
                subscribers.forEach(listener -> listener.onEvent(event, Mem.getInt(element)));
            default -> {
                Listener listener = routes.get(Mem.getLong(element));
                if (listener != null) {
                    listener.onEvent(event, 0);
                }
            }
        }
    }
}
