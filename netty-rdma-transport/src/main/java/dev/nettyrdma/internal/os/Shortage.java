package dev.nettyrdma.internal.os;

import dev.nettyrdma.internal.bindings.libc.LibC;
import java.lang.foreign.Arena;
import java.util.ArrayList;
import java.util.List;

/** Detects that the process is out of file descriptors, memory mappings or direct memory, and words the remedy. */
public final class Shortage {
    private static final int ENFILE = 23;
    private static final int EMFILE = 24;
    private static final int SPARE_DESCRIPTORS = 8;
    /** A library takes about five, and libibverbs brings two more libraries along. */
    private static final int SPARE_MAPPINGS = 16;

    private Shortage() {}

    /**
     * Throws unless a few descriptors and mappings are free. Call it before code that would hide a shortage: the JDK
     * does not say why a library failed to load, and libibverbs silently skips the devices and drivers it cannot open.
     */
    public static void check() throws ErrnoException {
        List<Runnable> undo = new ArrayList<>();
        try (Arena arena = Arena.ofConfined()) {
            long name = arena.allocateFrom("/dev/null").address();
            for (int i = 0; i < SPARE_DESCRIPTORS; i++) {
                CFunction.Result opened = CFunction.call(LibC.open.address(), name, LibC.O_CLOEXEC());
                if (opened.intValue() >= 0) {
                    undo.add(() -> Descriptors.close(opened.intValue()));
                } else if (isOutOfDescriptors(opened.errno())) {
                    throw new ErrnoException("open", opened.errno());
                }
            }
            for (int i = 0; i < SPARE_MAPPINGS; i++) {
                // Shared, because the kernel would merge private ones into one mapping.
                long page = Pages.mmap(Pages.PAGE_BYTES, false, LibC.MAP_SHARED() | LibC.MAP_ANONYMOUS(), -1, 0);
                undo.add(() -> Pages.unmap(page, Pages.PAGE_BYTES));
            }
        } finally {
            undo.forEach(Runnable::run);
        }
    }

    /** Returns the failure's message, followed by the remedy if the failure is a shortage. */
    public static String describe(Throwable failure) {
        String message = String.valueOf(failure.getMessage());
        if (failure instanceof OutOfMemoryError) {
            return message
                    + (message.contains("thread")
                            ? "; raise the limit on threads ('ulimit -u') or vm.max_map_count"
                            : "; the JVM is out of memory: raise -XX:MaxDirectMemorySize or -Xmx");
        }
        int errno = failure instanceof ErrnoException call ? call.errno() : 0;
        if (isOutOfDescriptors(errno)) {
            return message + "; the process is out of file descriptors: raise 'ulimit -n'";
        }
        boolean outOfMappings = errno == LibC.ENOMEM() && message.startsWith("mmap");
        return message + (outOfMappings ? "; the process is out of mappings or memory: raise vm.max_map_count" : "");
    }

    static boolean isOutOfDescriptors(int errno) {
        return errno == EMFILE || errno == ENFILE;
    }
}
