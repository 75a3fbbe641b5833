package dev.nettyrdma.testing;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.util.Arrays;

/** The functions of {@code simnic.h}. Strings and byte arrays are passed as pointers, and null as NULL. */
@SuppressWarnings({"restricted", "ImmutableEnumChecker"})
enum SimNicLibrary {
    RESET("simnic_reset", FunctionDescriptor.ofVoid()),
    ADD_DEVICE("simnic_add_device", returningInt(ADDRESS, JAVA_INT)),
    REMOVE_DEVICE("simnic_remove_device", returningInt(ADDRESS)),
    SET_PROPERTY("simnic_set_property", returningInt(ADDRESS, ADDRESS, JAVA_LONG)),
    SET_GID("simnic_set_gid", returningInt(ADDRESS, JAVA_INT, ADDRESS, JAVA_INT)),
    SET("simnic_set", returningInt(ADDRESS, JAVA_LONG)),
    ALLOW_SENDS("simnic_allow_sends", FunctionDescriptor.ofVoid(JAVA_LONG)),
    HOLD_SENDS("simnic_hold_sends", returningInt(ADDRESS, JAVA_INT, JAVA_INT, JAVA_INT)),
    RELEASE_SENDS("simnic_release_sends", FunctionDescriptor.ofVoid(JAVA_INT)),
    FAIL_CALL("simnic_fail_call", returningInt(ADDRESS, JAVA_LONG, JAVA_LONG, JAVA_INT)),
    FAIL_CHAIN("simnic_fail_chain", returningInt(ADDRESS, JAVA_INT, JAVA_INT)),
    FORBID_SLOW_CALLS("simnic_forbid_slow_calls", FunctionDescriptor.ofVoid(JAVA_INT)),
    LAST_FAILED_VERB("simnic_last_failed_verb", FunctionDescriptor.of(ADDRESS)),
    FAIL_QP("simnic_fail_qp", returningInt(ADDRESS, JAVA_INT)),
    FAIL_ALL_QPS("simnic_fail_all_qps", FunctionDescriptor.ofVoid()),
    FAIL_CQS("simnic_fail_cqs", returningInt(ADDRESS)),
    FAIL_DEVICE("simnic_fail_device", returningInt(ADDRESS)),
    COUNT("simnic_count", FunctionDescriptor.of(JAVA_LONG, ADDRESS)),
    CALLS("simnic_calls", FunctionDescriptor.of(JAVA_LONG, ADDRESS)),
    QPS("simnic_qps", returningInt(ADDRESS, JAVA_INT)),
    TAKE_VIOLATION("simnic_take_violation", returningInt(ADDRESS, JAVA_LONG));

    private static final String REMEDY = "Run `make -C native/simnic` and start the JVM with native/simnic/target"
            + " first on LD_LIBRARY_PATH; Maven does both for tests tagged \"sim\".";

    private final String symbol;
    private final FunctionDescriptor descriptor;
    private volatile MethodHandle handle;

    SimNicLibrary(String symbol, FunctionDescriptor descriptor) {
        this.symbol = symbol;
        this.descriptor = descriptor;
    }

    private static FunctionDescriptor returningInt(MemoryLayout... arguments) {
        return FunctionDescriptor.of(JAVA_INT, arguments);
    }

    static String string(MemorySegment pointer) {
        return pointer.address() == 0
                ? null
                : pointer.reinterpret(Long.MAX_VALUE).getString(0);
    }

    Object call(Object... arguments) {
        MethodHandle function = link();
        try (Arena arena = Arena.ofConfined()) {
            return function.invokeWithArguments(Arrays.stream(arguments)
                    .map(argument -> toNative(argument, arena))
                    .toArray());
        } catch (Throwable e) {
            throw new AssertionError(symbol, e);
        }
    }

    /** Calls a function that returns 0 or an errno. */
    void run(Object... arguments) {
        int errno = (int) call(arguments);
        if (errno != 0) {
            String reason = switch (errno) {
                case SimNic.ENOENT -> "unknown name or QP";
                case SimNic.ENODEV -> "no such device";
                case SimNic.EINVAL -> "bad value";
                default -> "errno " + errno;
            };
            throw new IllegalArgumentException(symbol + Arrays.deepToString(arguments) + ": " + reason);
        }
    }

    /** Calls a function that returns a count, or -1 for an unknown name. */
    long read(String name) {
        long value = (long) call(name);
        if (value < 0) {
            throw new IllegalArgumentException(symbol + ": unknown name " + name);
        }
        return value;
    }

    private static Object toNative(Object argument, Arena arena) {
        return switch (argument) {
            case null -> MemorySegment.NULL;
            case String text -> arena.allocateFrom(text);
            case byte[] bytes -> arena.allocateFrom(JAVA_BYTE, bytes);
            default -> argument;
        };
    }

    // Linked late, so that each use without the simulator fails with the remedy and not in a class initializer.
    private MethodHandle link() {
        if (handle == null) {
            SymbolLookup library;
            try {
                library = SymbolLookup.libraryLookup("libibverbs.so.1", Arena.global());
            } catch (IllegalArgumentException e) {
                throw new IllegalStateException("There is no libibverbs.so.1. " + REMEDY, e);
            }
            MemorySegment address = library.find(symbol)
                    .orElseThrow(() ->
                            new IllegalStateException("The loaded libibverbs is not the simulated NIC. " + REMEDY));
            handle = Linker.nativeLinker().downcallHandle(address, descriptor);
        }
        return handle;
    }
}
