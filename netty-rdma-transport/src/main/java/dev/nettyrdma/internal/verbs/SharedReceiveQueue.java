package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.internal.bindings.verbs.LibVerbs;
import dev.nettyrdma.internal.bindings.verbs.ibv_srq_attr;
import dev.nettyrdma.internal.bindings.verbs.ibv_srq_init_attr;
import dev.nettyrdma.internal.os.CFunction;
import dev.nettyrdma.internal.os.ErrnoException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** A receive queue that many queue pairs draw on. Fill it through a {@link ReceiveChain}. */
public final class SharedReceiveQueue implements AutoCloseable {
    private final Device device;
    private final long handle;

    public SharedReceiveQueue(Device device, int depth, AsyncEvents.Listener listener) throws ErrnoException {
        this.device = device;
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment init = ibv_srq_init_attr.allocate(arena);
            ibv_srq_attr.max_wr(ibv_srq_init_attr.attr(init), depth);
            ibv_srq_attr.max_sge(ibv_srq_init_attr.attr(init), 1);
            handle = CFunction.call(LibVerbs.ibv_create_srq$address(), device.protectionDomain(), init.address())
                    .pointerOrThrow("ibv_create_srq");
        }
        device.events().route(handle, listener);
    }

    @Override
    public void close() {
        device.events().forget(handle);
        Abi.destroy(device, "ibv_destroy_srq", LibVerbs.ibv_destroy_srq$address(), handle);
    }

    long handle() {
        return handle;
    }
}
