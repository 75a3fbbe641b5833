package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.internal.bindings.libc.LibC;
import dev.nettyrdma.internal.bindings.verbs.LibVerbs;
import dev.nettyrdma.internal.bindings.verbs.ibv_comp_channel;
import dev.nettyrdma.internal.bindings.verbs.ibv_context_ops;
import dev.nettyrdma.internal.bindings.verbs.ibv_wc;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.os.CFunction;
import dev.nettyrdma.internal.os.Descriptors;
import dev.nettyrdma.internal.os.ErrnoException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;

/** A completion queue, with its own completion channel where the device has completion events. */
public final class CompletionQueue implements AutoCloseable {
    public static final int BATCH = 32;

    private static final long COMPLETION_BYTES = ibv_wc.sizeof();
    private static final MemorySegment GET_EVENT = LibVerbs.ibv_get_cq_event$address();
    private static final MemorySegment ACK_EVENTS = LibVerbs.ibv_ack_cq_events$address();

    private final Device device;
    private final MemorySegment poll;
    private final MemorySegment requestNotify;
    private final MemorySegment completions = ibv_wc.allocateArray(BATCH, Arena.ofAuto());
    private final MemorySegment eventOutputs = Arena.ofAuto().allocate(ValueLayout.ADDRESS, 2);
    private final long handle;
    private long channel;

    public CompletionQueue(Device device, int entries, AsyncEvents.Listener listener) throws ErrnoException {
        this.device = device;
        poll = device.operation(ibv_context_ops.poll_cq$offset());
        requestNotify = device.operation(ibv_context_ops.req_notify_cq$offset());
        channel = CFunction.call(LibVerbs.ibv_create_comp_channel$address(), device.context())
                .pointerOrThrow("ibv_create_comp_channel");
        try {
            Descriptors.setNonBlocking(fd());
            CFunction.Result created = create(entries);
            // Before rdma-core 38, EFA takes a channel and only refuses to arm.
            boolean neverArms = created.value() != 0
                    && Math.abs(Abi.call(requestNotify, created.value(), 0, 0)) == LibC.EOPNOTSUPP();
            if (neverArms) {
                Abi.destroy(device, "ibv_destroy_cq", LibVerbs.ibv_destroy_cq$address(), created.value());
            }
            if (neverArms || (created.value() == 0 && created.errno() == LibC.EOPNOTSUPP())) {
                closeChannel();
                created = create(entries);
            }
            handle = created.pointerOrThrow("ibv_create_cq");
        } catch (ErrnoException e) {
            closeChannel();
            throw e;
        }
        device.events().route(handle, listener);
    }

    public boolean hasEvents() {
        return channel != 0;
    }

    /** Returns the completion channel's descriptor, if there {@linkplain #hasEvents() is one}. */
    public int fd() {
        return Mem.getInt(channel + ibv_comp_channel.fd$offset());
    }

    /** Fetches up to {@link #BATCH} completions and returns their number, which is negative on failure. */
    public int poll() {
        return Abi.call(poll, handle, BATCH, completions.address());
    }

    /** Returns a completion of the last poll, to be read with {@link WorkCompletion}. */
    public long completion(int index) {
        return completions.address() + index * COMPLETION_BYTES;
    }

    /** Asks for one event at the next completion. Returns 0 or an error number. */
    public int arm() {
        return Abi.call(requestNotify, handle, 0, 0);
    }

    /** Takes and acknowledges an event, if one is waiting. */
    public boolean takeEvent() {
        long outputs = eventOutputs.address();
        if (Abi.call(GET_EVENT, channel, outputs, outputs + Long.BYTES) != 0) {
            return false;
        }
        Abi.call(ACK_EVENTS, handle, 1, 0);
        return true;
    }

    @Override
    public void close() {
        device.events().forget(handle);
        Abi.destroy(device, "ibv_destroy_cq", LibVerbs.ibv_destroy_cq$address(), handle);
        closeChannel();
    }

    long handle() {
        return handle;
    }

    private CFunction.Result create(int entries) {
        return CFunction.call(
                LibVerbs.ibv_create_cq$address(), device.context(), entries, 0, channel, device.nextCompletionVector());
    }

    private void closeChannel() {
        if (channel != 0) {
            Abi.destroy(device, "ibv_destroy_comp_channel", LibVerbs.ibv_destroy_comp_channel$address(), channel);
            channel = 0;
        }
    }
}
