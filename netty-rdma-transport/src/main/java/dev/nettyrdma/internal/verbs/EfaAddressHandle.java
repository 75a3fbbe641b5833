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

/**
 * The one address handle of a protection domain for a peer's GID. Making one is a firmware command and the device has
 * few, so all loops share it and count their references. Thread-safe.
 */
public final class EfaAddressHandle {
    private record Key(Device device, Gid gid) {}

    /** Also the lock of every handle's count. */
    private static final Map<Key, EfaAddressHandle> CACHE = new HashMap<>();

    private final Key key;
    private final long handle;
    private int references;

    private EfaAddressHandle(Key key) throws ErrnoException {
        this.key = key;
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attributes = ibv_ah_attr.allocate(arena);
            ibv_ah_attr.is_global(attributes, (byte) 1);
            ibv_ah_attr.port_num(attributes, EfaQueuePair.PORT);
            ibv_global_route.dgid(ibv_ah_attr.grh(attributes)).copyFrom(MemorySegment.ofArray(key.gid.toBytes()));
            handle = CFunction.call(
                            LibVerbs.ibv_create_ah$address(), key.device.protectionDomain(), attributes.address())
                    .pointerOrThrow("ibv_create_ah");
        }
    }

    /** Returns a new reference, which the caller releases once, before it closes the device. */
    public static EfaAddressHandle acquire(Device device, Gid gid) throws ErrnoException {
        Key key = new Key(device, gid);
        synchronized (CACHE) {
            EfaAddressHandle shared = CACHE.get(key);
            if (shared == null) {
                shared = new EfaAddressHandle(key);
                CACHE.put(key, shared);
            }
            shared.references++;
            return shared;
        }
    }

    /** Returns the {@code ibv_ah}. */
    public long handle() {
        return handle;
    }

    /** Call when no work request of the caller's uses it: destroying the handle would fail them. */
    public void release() {
        synchronized (CACHE) {
            if (--references == 0) {
                CACHE.remove(key);
                Abi.destroy(key.device, "ibv_destroy_ah", LibVerbs.ibv_destroy_ah$address(), handle);
            }
        }
    }
}
