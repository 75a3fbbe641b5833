package dev.nettyrdma.internal.os;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import dev.nettyrdma.internal.bindings.libc.LibC;
import java.lang.foreign.Arena;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.net.Inet6Address;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Who holds a TCP socket of this network namespace, as the kernel's sock_diag tells anyone.
 *
 * @param accepted false while the socket is in a listener's backlog, or after its close; the user is then unknown
 */
public record TcpOwner(int uid, boolean accepted) {
    private static final MemorySegment SOCKET =
            Linker.nativeLinker().defaultLookup().findOrThrow("socket");

    // From linux/netlink.h, linux/sock_diag.h and linux/inet_diag.h.
    private static final int AF_INET = 2;
    private static final int AF_INET6 = 10;
    private static final int AF_NETLINK = 16;
    private static final int SOCK_DGRAM = 2;
    private static final int NETLINK_SOCK_DIAG = 4;
    private static final short SOCK_DIAG_BY_FAMILY = 20;
    private static final short NLM_F_REQUEST = 1;
    private static final int IPPROTO_TCP = 6;
    private static final int TCP_LISTEN = 10;
    private static final int REQUEST_BYTES = 72;
    private static final int REPLY_TYPE = 4;
    private static final int REPLY_STATE = 17;
    private static final int REPLY_UID = 80;
    private static final int REPLY_INODE = 84;
    private static final int REPLY_BYTES = 88;

    /** Returns null if this namespace has no socket with these two ends, or the kernel does not tell. */
    public static @Nullable TcpOwner of(InetSocketAddress own, InetSocketAddress peer) throws ErrnoException {
        CFunction.Result opened = CFunction.call(SOCKET, AF_NETLINK, SOCK_DGRAM | LibC.O_CLOEXEC(), NETLINK_SOCK_DIAG);
        if (opened.intValue() < 0 && !Shortage.isOutOfDescriptors(opened.errno())) {
            return null;
        }
        int fd = opened.orThrow("socket(AF_NETLINK)");
        try (Arena arena = Arena.ofConfined()) {
            // The kernel has answered by the time the request is sent.
            MemorySegment reply = arena.allocate(REPLY_BYTES, Long.BYTES);
            if (transfer(LibC.sendmsg$address(), fd, arena.allocateFrom(JAVA_BYTE, request(own, peer)), arena) < 0
                    || transfer(LibC.recvmsg$address(), fd, reply, arena) < REPLY_BYTES
                    || reply.get(JAVA_SHORT, REPLY_TYPE) != SOCK_DIAG_BY_FAMILY
                    // Where there is no such connection, it names the listener that would take it.
                    || reply.get(JAVA_BYTE, REPLY_STATE) == TCP_LISTEN) {
                return null;
            }
            return new TcpOwner(reply.get(JAVA_INT, REPLY_UID), reply.get(JAVA_INT, REPLY_INODE) != 0);
        } finally {
            Descriptors.close(fd);
        }
    }

    /** Returns an {@code nlmsghdr} and an {@code inet_diag_req_v2}. */
    private static byte[] request(InetSocketAddress own, InetSocketAddress peer) {
        ByteBuffer out = ByteBuffer.allocate(REQUEST_BYTES).order(ByteOrder.nativeOrder());
        out.putInt(REQUEST_BYTES)
                .putShort(SOCK_DIAG_BY_FAMILY)
                .putShort(NLM_F_REQUEST)
                .putLong(0);
        int family = own.getAddress() instanceof Inet6Address ? AF_INET6 : AF_INET;
        int allStates = -1;
        out.put((byte) family).put((byte) IPPROTO_TCP).putShort((short) 0).putInt(allStates);
        out.order(ByteOrder.BIG_ENDIAN).putShort((short) own.getPort()).putShort((short) peer.getPort());
        out.put(Arrays.copyOf(own.getAddress().getAddress(), 16));
        out.put(Arrays.copyOf(peer.getAddress().getAddress(), 16));
        int device = own.getAddress() instanceof Inet6Address six ? six.getScopeId() : 0;
        long anyCookie = -1;
        return out.order(ByteOrder.nativeOrder())
                .putInt(device)
                .putLong(anyCookie)
                .array();
    }

    private static long transfer(MemorySegment function, int fd, MemorySegment bytes, Arena arena) {
        MemorySegment header = FdPassing.header(arena, bytes, MemorySegment.NULL);
        return CFunction.call(function, fd, header.address(), LibC.MSG_DONTWAIT())
                .value();
    }
}
