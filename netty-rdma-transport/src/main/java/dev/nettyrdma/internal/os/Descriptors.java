package dev.nettyrdma.internal.os;

import dev.nettyrdma.internal.bindings.libc.LibC;

/** Calls that work on any file descriptor. */
public final class Descriptors {
    private Descriptors() {}

    public static void setNonBlocking(int fd) throws ErrnoException {
        int flags = fcntl(fd, LibC.F_GETFL(), 0).orThrow("fcntl(F_GETFL)");
        fcntl(fd, LibC.F_SETFL(), flags | LibC.O_NONBLOCK()).orThrow("fcntl(F_SETFL)");
    }

    /** Linux frees the descriptor even when it reports an error, so there is none to handle. */
    public static void close(int fd) {
        CFunction.call(LibC.close$address(), fd);
    }

    static long sizeBytes(int fd) throws ErrnoException {
        return CFunction.call(LibC.lseek$address(), fd, 0, LibC.SEEK_END()).longOrThrow("lseek");
    }

    static CFunction.Result fcntl(int fd, int command, int argument) {
        return CFunction.call(LibC.fcntl.address(), fd, command, argument);
    }
}
