package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.os.CFunction;
import dev.nettyrdma.internal.os.ErrnoException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;

/** What the generated bindings leave out: calls through function pointers, and arm64's layouts. */
final class Abi {
    /**
     * Add this to the generated offset of a field that lies behind one {@code pthread_mutex_t}, as do all of {@code
     * ibv_qp_ex} after its base. The bindings describe x86-64, where a mutex has 40 bytes; on arm64 glibc's has 48, and musl's 40.
     */
    static final long BEHIND_MUTEX = behindMutex(
            System.getProperty("os.arch"),
            Linker.nativeLinker().defaultLookup().find("gnu_get_libc_version").isPresent());

    private static final Logger LOG = System.getLogger(Abi.class.getName());
    private static final MethodHandle HOT = Linker.nativeLinker()
            .downcallHandle(FunctionDescriptor.of(
                    ValueLayout.JAVA_INT,
                    ValueLayout.JAVA_LONG,
                    ValueLayout.JAVA_LONG,
                    ValueLayout.JAVA_LONG,
                    ValueLayout.JAVA_LONG));

    private Abi() {}

    static long behindMutex(String architecture, boolean glibc) {
        return glibc && architecture.equals("aarch64") ? 8 : 0;
    }

    /** Reads the function pointer at {@code address}. */
    static MemorySegment function(long address) {
        return MemorySegment.ofAddress(Mem.getLong(address));
    }

    static int call(MemorySegment function, long first, long second, long third) {
        return call(function, first, second, third, 0);
    }

    /** Calls a function of up to four integer or pointer arguments, with no garbage and no errno. */
    static int call(MemorySegment function, long first, long second, long third, long fourth) {
        try {
            return (int) HOT.invokeExact(function, first, second, third, fourth);
        } catch (RuntimeException | Error e) {
            throw e;
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    /** Destroys an object, or logs the failure and returns false. A dead device refuses everything. */
    static boolean destroy(Device device, String call, MemorySegment function, long handle) {
        try {
            CFunction.call(function, handle).zeroOrThrow(call);
            return true;
        } catch (ErrnoException e) {
            LOG.log(device.isDead() ? Level.DEBUG : Level.WARNING, () -> device.device() + ": " + e.getMessage());
            return false;
        }
    }
}
