package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.internal.bindings.verbs.LibVerbs;
import dev.nettyrdma.internal.bindings.verbs.ibv_context;
import dev.nettyrdma.internal.bindings.verbs.ibv_parent_domain_init_attr;
import dev.nettyrdma.internal.bindings.verbs.ibv_td_init_attr;
import dev.nettyrdma.internal.bindings.verbs.verbs_context;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.os.CFunction;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * Promises the provider that one thread posts to some queue pairs, which spares their lock and gives them a doorbell
 * register of their own. Completion queues and shared receive queues keep their locks, because destroying a queue pair
 * on another thread touches both. If the provider has no such domains, this stands for the device's own.
 */
public final class ThreadDomain implements AutoCloseable {
    private static final long EXTENDED_ABI = -1;

    private final Device device;
    private long domain;
    private long parent;

    public ThreadDomain(Device device) {
        this.device = device;
        try (Arena arena = Arena.ofConfined()) {
            domain = call(verbs_context.alloc_td$offset(), ibv_td_init_attr.allocate(arena));
            MemorySegment attributes = ibv_parent_domain_init_attr.allocate(arena);
            ibv_parent_domain_init_attr.pd(attributes, MemorySegment.ofAddress(device.protectionDomain()));
            ibv_parent_domain_init_attr.td(attributes, MemorySegment.ofAddress(domain));
            parent = domain == 0 ? 0 : call(verbs_context.alloc_parent_domain$offset(), attributes);
        }
    }

    long protectionDomain() {
        return parent != 0 ? parent : device.protectionDomain();
    }

    @Override
    public void close() {
        if (parent != 0) {
            Abi.destroy(device, "ibv_dealloc_pd", LibVerbs.ibv_dealloc_pd$address(), parent);
        }
        if (domain != 0) {
            Abi.destroy(device, "ibv_dealloc_td", operation(verbs_context.dealloc_td$offset()), domain);
        }
    }

    private long call(long offset, MemorySegment attributes) {
        MemorySegment function = operation(offset);
        return function.address() == 0
                ? 0
                : CFunction.call(function, device.context(), attributes.address())
                        .value();
    }

    /** As verbs.h does: the table lies before the context, and a newer library adds to its front. */
    private MemorySegment operation(long offset) {
        long table = device.context() - verbs_context.context$offset();
        boolean present = Mem.getLong(device.context() + ibv_context.abi_compat$offset() + Abi.BEHIND_MUTEX)
                        == EXTENDED_ABI
                && Mem.getLong(table + verbs_context.sz$offset()) >= verbs_context.sizeof() + Abi.BEHIND_MUTEX - offset;
        return present ? Abi.function(table + offset) : MemorySegment.NULL;
    }
}
