package dev.nettyrdma.internal.os;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.StructLayout;
import java.lang.invoke.MethodHandle;
import java.util.Arrays;

/**
 * Calls a function of the generated bindings and captures errno, which they do not. Not for hot paths.
 *
 * <p>On Linux x86-64 and arm64 the first six integer or pointer arguments go in the same registers whatever their
 * width, and whether or not the function is variadic. So one handle serves all, which spares linking one for each.
 */
public final class CFunction {
    private static final int MAX_ARGUMENTS = 6;
    private static final StructLayout STATE = Linker.Option.captureStateLayout();
    private static final long ERRNO = STATE.byteOffset(MemoryLayout.PathElement.groupElement("errno"));
    private static final MethodHandle HANDLE = Linker.nativeLinker()
            .downcallHandle(
                    FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG),
                    Linker.Option.captureCallState("errno"));

    private CFunction() {}

    /** What a call returned. {@code errno} means something only if {@code value} says that the call failed. */
    public record Result(long value, int errno) {
        /** For a function that returns an int, whose register's upper half is undefined. */
        public int intValue() {
            return (int) value;
        }

        /** For a function that returns an int, negative on failure. */
        public int orThrow(String call) throws ErrnoException {
            if (intValue() < 0) {
                throw new ErrnoException(call, errno);
            }
            return intValue();
        }

        /** For a function that returns a long or an address, -1 on failure. */
        public long longOrThrow(String call) throws ErrnoException {
            if (value == -1) {
                throw new ErrnoException(call, errno);
            }
            return value;
        }

        /** For a function that returns a pointer, null on failure. */
        public long pointerOrThrow(String call) throws ErrnoException {
            if (value == 0) {
                throw new ErrnoException(call, errno);
            }
            return value;
        }

        /** For a verb that returns 0 or an error number. Some providers negate it, or return -1 and set errno. */
        public void zeroOrThrow(String call) throws ErrnoException {
            if (intValue() != 0) {
                throw new ErrnoException(call, intValue() == -1 ? errno : Math.abs(intValue()));
            }
        }
    }

    public static Result call(MemorySegment function, long... arguments) {
        assert arguments.length <= MAX_ARGUMENTS;
        long[] a = Arrays.copyOf(arguments, MAX_ARGUMENTS);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment state = arena.allocate(STATE);
            long value = (long) HANDLE.invokeExact(function, state, a[0], a[1], a[2], a[3], a[4], a[5]);
            return new Result(value, state.get(JAVA_INT, ERRNO));
        } catch (RuntimeException | Error e) {
            throw e;
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }
}
