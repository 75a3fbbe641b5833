package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.internal.bindings.verbs.LibVerbs;
import dev.nettyrdma.internal.bindings.verbs.ibv_ah_attr;
import dev.nettyrdma.internal.bindings.verbs.ibv_global_route;
import dev.nettyrdma.internal.os.CFunction;
import dev.nettyrdma.internal.os.ErrnoException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;

/**
 * One EFA device's address handles, one for each peer's GID. Making one is a firmware command and the device has few,
 * so all loops share them. Thread-safe.
 */
public final class AddressHandles {
    private record Counted(long handle, int references) {}

    private final Device device;
    private final Map<Gid, Counted> handles = new HashMap<>();

    AddressHandles(Device device) {
        this.device = device;
    }

    /** Returns an {@code ibv_ah}, which the caller releases once, before it closes the device. */
    public synchronized long acquire(Gid gid) throws ErrnoException {
        Counted known = handles.get(gid);
        Counted next = known == null ? new Counted(create(gid), 1) : new Counted(known.handle, known.references + 1);
        handles.put(gid, next);
        return next.handle;
    }

    /** Call when no work request of the caller's uses the handle: destroying it would fail them. */
    public synchronized void release(Gid gid) {
        Counted known = Objects.requireNonNull(handles.remove(gid));
        if (known.references > 1) {
            handles.put(gid, new Counted(known.handle, known.references - 1));
        } else {
            Abi.destroy(device, "ibv_destroy_ah", LibVerbs.ibv_destroy_ah$address(), known.handle);
        }
    }

    private long create(Gid gid) throws ErrnoException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attributes = ibv_ah_attr.allocate(arena);
            ibv_ah_attr.is_global(attributes, (byte) 1);
            ibv_ah_attr.port_num(attributes, EfaQueuePair.PORT);
            ibv_global_route.dgid(ibv_ah_attr.grh(attributes)).copyFrom(MemorySegment.ofArray(gid.toBytes()));
            return CFunction.call(LibVerbs.ibv_create_ah$address(), device.protectionDomain(), attributes.address())
                    .pointerOrThrow("ibv_create_ah");
        }
    }
}
