package dev.nettyrdma.internal.os;

import dev.nettyrdma.internal.bindings.libc.LibC;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.file.Path;

/** Calls that work on any file descriptor. */
public final class Descriptors {
    private static final int O_PATH = 0x200000;
    private static final int O_NOFOLLOW = "aarch64".equals(System.getProperty("os.arch")) ? 0x8000 : 0x20000;

    private Descriptors() {}

    /** Returns a descriptor that names a file of any kind, or a link itself, and gives no access to it. */
    public static int openName(Path file) throws ErrnoException {
        try (Arena arena = Arena.ofConfined()) {
            long name = arena.allocateFrom(file.toString()).address();
            return CFunction.call(LibC.open.address(), name, O_PATH | O_NOFOLLOW | LibC.O_CLOEXEC())
                    .orThrow("open");
        }
    }

    public static void setNonBlocking(int fd) throws ErrnoException {
        int flags = fcntl(fd, LibC.F_GETFL(), 0).orThrow("fcntl(F_GETFL)");
        fcntl(fd, LibC.F_SETFL(), flags | LibC.O_NONBLOCK()).orThrow("fcntl(F_SETFL)");
    }

    /** Linux frees the descriptor even when it reports an error, so there is none to handle. */
    public static void close(int fd) {
        CFunction.call(LibC.close$address(), fd);
    }

    /** Returns the bytes written to a TCP socket that the peer's kernel has not acknowledged; 0 if it cannot tell. */
    public static int unacknowledgedBytes(int socket) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment bytes = arena.allocate(ValueLayout.JAVA_INT);
            CFunction.call(LibC.ioctl.address(), socket, LibC.SIOCOUTQ(), bytes.address());
            return bytes.get(ValueLayout.JAVA_INT, 0);
        }
    }

    static long sizeBytes(int fd) throws ErrnoException {
        return CFunction.call(LibC.lseek$address(), fd, 0, LibC.SEEK_END()).longOrThrow("lseek");
    }

    static CFunction.Result fcntl(int fd, int command, int argument) {
        return CFunction.call(LibC.fcntl.address(), fd, command, argument);
    }
}
