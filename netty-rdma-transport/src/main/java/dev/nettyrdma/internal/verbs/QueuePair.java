package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.internal.bindings.libc.LibC;
import dev.nettyrdma.internal.bindings.verbs.LibVerbs;
import dev.nettyrdma.internal.bindings.verbs.ibv_qp;
import dev.nettyrdma.internal.bindings.verbs.ibv_qp_attr;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.os.CFunction;
import dev.nettyrdma.internal.os.ErrnoException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.function.Consumer;

/** A queue pair of any type. Its loop owns it, but another thread may change its state. */
public sealed class QueuePair implements AutoCloseable permits EfaQueuePair {
    private final Device device;
    private final long handle;
    private final int number;
    private final int maxInlineBytes;
    private boolean closed;

    /** Takes ownership of {@code handle}. */
    QueuePair(Device device, long handle, int maxInlineBytes) {
        this.device = device;
        this.handle = handle;
        this.maxInlineBytes = maxInlineBytes;
        number = Mem.getInt(handle + ibv_qp.qp_num$offset());
    }

    /** Sends the queue pair's events to {@code listener}. */
    public void listen(AsyncEvents.Listener listener) {
        device.events().route(handle, listener);
    }

    public int number() {
        return number;
    }

    public int maxInlineBytes() {
        return maxInlineBytes;
    }

    /** Stops the queue pair. What is outstanding completes with a flush error. */
    public void toError() throws ErrnoException {
        modify("ERR", LibVerbs.IBV_QPS_ERR(), 0, attributes -> {});
    }

    /** Destroys the queue pair, after which the adapter touches no memory for it. */
    @Override
    public synchronized void close() {
        if (!closed) {
            closed = true;
            device.events().forget(handle);
            Abi.destroy(device, "ibv_destroy_qp", LibVerbs.ibv_destroy_qp$address(), handle);
        }
    }

    long handle() {
        return handle;
    }

    /** Moves to {@code state}, with the fields of {@code mask} as {@code fill} sets them in an {@code ibv_qp_attr}. */
    synchronized void modify(String stateName, int state, int mask, Consumer<MemorySegment> fill)
            throws ErrnoException {
        String call = "ibv_modify_qp to " + stateName;
        if (closed) {
            throw new ErrnoException(call, LibC.ENODEV());
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attributes = ibv_qp_attr.allocate(arena);
            ibv_qp_attr.qp_state(attributes, state);
            fill.accept(attributes);
            CFunction.call(
                            LibVerbs.ibv_modify_qp$address(),
                            handle,
                            attributes.address(),
                            mask | LibVerbs.IBV_QP_STATE())
                    .zeroOrThrow(call);
        }
    }
}
