package dev.nettyrdma.internal.os;

import dev.nettyrdma.internal.bindings.libc.LibC;
import java.io.IOException;

/** A native call failed. */
public final class ErrnoException extends IOException {
    private static final long serialVersionUID = 1;

    private final int errno;

    public ErrnoException(String call, int errno) {
        super(call + " failed: " + describe(errno));
        this.errno = errno;
    }

    public static String describe(int errno) {
        return LibC.strerror(errno).getString(0) + " (errno " + errno + ")";
    }

    public int errno() {
        return errno;
    }

    @Override
    public String getMessage() {
        return String.valueOf(super.getMessage());
    }
}
