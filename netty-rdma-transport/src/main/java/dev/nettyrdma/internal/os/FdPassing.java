package dev.nettyrdma.internal.os;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.nettyrdma.internal.bindings.libc.LibC;
import dev.nettyrdma.internal.bindings.libc.cmsghdr;
import dev.nettyrdma.internal.bindings.libc.iovec;
import dev.nettyrdma.internal.bindings.libc.msghdr;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/** Passes one file descriptor, with a short message, over a Unix socket. Neither call blocks. */
public final class FdPassing {
    private static final long HEADER_BYTES = cmsghdr.sizeof();
    /** Room for one descriptor and, through padding, a second. The kernel closes those that do not fit. */
    private static final long CONTROL_BYTES = HEADER_BYTES + Long.BYTES;

    private FdPassing() {}

    public static void send(int socket, byte[] message, int fd) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment control = arena.allocate(CONTROL_BYTES, Long.BYTES);
            cmsghdr.cmsg_len(control, HEADER_BYTES + Integer.BYTES);
            cmsghdr.cmsg_level(control, LibC.SOL_SOCKET());
            cmsghdr.cmsg_type(control, LibC.SCM_RIGHTS());
            control.set(JAVA_INT, HEADER_BYTES, fd);
            MemorySegment header = header(arena, arena.allocateFrom(JAVA_BYTE, message), control);
            int flags = LibC.MSG_NOSIGNAL() | LibC.MSG_DONTWAIT();
            long sent = CFunction.call(LibC.sendmsg$address(), socket, header.address(), flags)
                    .longOrThrow("sendmsg");
            if (sent != message.length) {
                throw new IOException("sendmsg took " + sent + " of " + message.length + " bytes");
            }
        }
    }

    /**
     * Fills {@code message} and returns the descriptor that came with it.
     *
     * @return -1 unless a whole message with exactly one descriptor was waiting; whatever came is then closed
     */
    public static int receive(int socket, byte[] message) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment data = arena.allocate(message.length);
            MemorySegment control = arena.allocate(CONTROL_BYTES, Long.BYTES);
            MemorySegment header = header(arena, data, control);
            int flags = LibC.MSG_CMSG_CLOEXEC() | LibC.MSG_DONTWAIT();
            long length = CFunction.call(LibC.recvmsg$address(), socket, header.address(), flags)
                    .value();
            if (length < 0) {
                return -1;
            }
            List<Integer> fds = descriptors(control, msghdr.msg_controllen(header));
            boolean truncated = (msghdr.msg_flags(header) & (LibC.MSG_TRUNC() | LibC.MSG_CTRUNC())) != 0;
            if (truncated || length != message.length || fds.size() != 1) {
                fds.forEach(Descriptors::close);
                return -1;
            }
            MemorySegment.copy(data, JAVA_BYTE, 0, message, 0, message.length);
            return fds.getFirst();
        }
    }

    private static List<Integer> descriptors(MemorySegment control, long controlBytes) {
        List<Integer> fds = new ArrayList<>();
        if (controlBytes >= HEADER_BYTES
                && cmsghdr.cmsg_level(control) == LibC.SOL_SOCKET()
                && cmsghdr.cmsg_type(control) == LibC.SCM_RIGHTS()) {
            long end = Math.min(cmsghdr.cmsg_len(control), CONTROL_BYTES);
            for (long offset = HEADER_BYTES; offset + Integer.BYTES <= end; offset += Integer.BYTES) {
                fds.add(control.get(JAVA_INT, offset));
            }
        }
        return fds;
    }

    static MemorySegment header(Arena arena, MemorySegment data, MemorySegment control) {
        MemorySegment vector = iovec.allocate(arena);
        iovec.iov_base(vector, data);
        iovec.iov_len(vector, data.byteSize());
        MemorySegment header = msghdr.allocate(arena);
        msghdr.msg_iov(header, vector);
        msghdr.msg_iovlen(header, 1);
        msghdr.msg_control(header, control);
        msghdr.msg_controllen(header, control.byteSize());
        return header;
    }
}
