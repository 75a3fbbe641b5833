package dev.nettyrdma.internal.lane.tcp;

import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;

/** Addresses on the wire: 16 bytes, with an IPv4 address mapped into IPv6, and a 2-byte port, little-endian. */
public final class Addresses {
    public static final int HOST_BYTES = 16;
    public static final int BYTES = HOST_BYTES + Short.BYTES;

    private Addresses() {}

    public static void put(ByteBuffer out, InetSocketAddress address) {
        put(out, address.getAddress());
        out.putShort((short) address.getPort());
    }

    public static void put(ByteBuffer out, InetAddress host) {
        if (host instanceof Inet4Address) {
            out.put(new byte[] {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, -1, -1});
        }
        out.put(host.getAddress());
    }

    public static InetSocketAddress get(ByteBuffer in) {
        return new InetSocketAddress(getHost(in), Short.toUnsignedInt(in.getShort()));
    }

    public static InetAddress getHost(ByteBuffer in) {
        byte[] bytes = new byte[HOST_BYTES];
        in.get(bytes);
        try {
            return InetAddress.getByAddress(bytes);
        } catch (UnknownHostException e) {
            throw new AssertionError("only a wrong length is refused", e);
        }
    }
}
