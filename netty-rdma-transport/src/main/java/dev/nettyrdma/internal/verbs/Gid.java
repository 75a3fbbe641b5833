package dev.nettyrdma.internal.verbs;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;

/** A port's 128-bit address. On RoCE it is an IPv6 address, or an IPv4 address mapped to one. */
public record Gid(long high, long low) {
    public static final int BYTES = 16;

    private static final long IPV4_PREFIX = 0xffff;

    public static Gid of(InetAddress address) {
        ByteBuffer bytes = ByteBuffer.wrap(address.getAddress());
        return bytes.remaining() == BYTES
                ? read(bytes)
                : new Gid(0, IPV4_PREFIX << 32 | Integer.toUnsignedLong(bytes.getInt()));
    }

    /** Reads from a big-endian buffer. */
    public static Gid read(ByteBuffer bytes) {
        return new Gid(bytes.getLong(), bytes.getLong());
    }

    static Gid read(MemorySegment raw) {
        return read(ByteBuffer.wrap(raw.toArray(ValueLayout.JAVA_BYTE)));
    }

    public byte[] toBytes() {
        return ByteBuffer.allocate(BYTES).putLong(high).putLong(low).array();
    }

    public boolean isIpv4() {
        return high == 0 && low >>> 32 == IPV4_PREFIX;
    }

    public boolean isLinkLocal() {
        return high >>> 54 == 0xfe80 >>> 6;
    }

    public int commonPrefixBits(Gid other) {
        int bits = Long.numberOfLeadingZeros(high ^ other.high);
        return bits < Long.SIZE ? bits : bits + Long.numberOfLeadingZeros(low ^ other.low);
    }

    @Override
    public String toString() {
        try {
            return InetAddress.getByAddress(toBytes()).getHostAddress();
        } catch (UnknownHostException e) {
            throw new AssertionError(e);
        }
    }
}
