package dev.nettyrdma.internal.upgrade;

import dev.nettyrdma.internal.lane.tcp.Addresses;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.UUID;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * What the ends of a plain connection tell each other aside. All types have one size, so an answer amplifies nothing.
 *
 * @param client the client's end of the TCP connection, as the client sees it
 * @param server the address that the client is connected to
 * @param token the client's random number, which an answer repeats
 * @param nonce the server's random number for this connection, from {@link Type#FOUND} on
 * @param number what the type says
 */
record SideMessage(Type type, InetSocketAddress client, InetAddress server, UUID token, UUID nonce, long number) {
    static final int BYTES = 86;
    static final UUID NO_NONCE = new UUID(0, 0);

    private static final long MAGIC_AND_VERSION = 0x01_414d44524e_8dL;
    private static final int TYPE_SHIFT = 56;
    private static final List<Type> TYPES = List.of(Type.values());

    /** The order is part of the wire protocol. */
    enum Type {
        /** From the client: do you hold this connection? */
        PROBE,
        /** Yes. The number is the TCP timestamp of its SYN, or -1. */
        FOUND,
        /** No. The number names the listener that says so. */
        UNKNOWN,
        /** From the client: my marker would be at this offset. */
        PROPOSE,
        /** The server will look for a marker at this offset, and never takes that back. */
        AGREE,
        /** Ask again later. */
        BUSY,
        /** The connection stays plain. */
        DECLINE;

        boolean isRequest() {
            return this == PROBE || this == PROPOSE;
        }
    }

    SideMessage with(Type newType, UUID newNonce, long newNumber) {
        return new SideMessage(newType, client, server, token, newNonce, newNumber);
    }

    SideMessage answer(Type newType, long newNumber) {
        return with(newType, nonce, newNumber);
    }

    byte[] encode() {
        ByteBuffer out = ByteBuffer.allocate(BYTES).order(ByteOrder.LITTLE_ENDIAN);
        out.putLong(MAGIC_AND_VERSION | (long) TYPES.indexOf(type) << TYPE_SHIFT);
        Addresses.put(out, client);
        Addresses.put(out, server);
        put(put(out, token), nonce).putLong(number);
        return out.putInt(checksum(out.array())).array();
    }

    /** Returns null for anything but a whole message of this version. */
    static @Nullable SideMessage decode(byte[] bytes) {
        if (bytes.length != BYTES) {
            return null;
        }
        ByteBuffer in = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
        long head = in.getLong();
        long type = head >>> TYPE_SHIFT;
        if ((head ^ type << TYPE_SHIFT) != MAGIC_AND_VERSION
                || type >= TYPES.size()
                || in.getInt(BYTES - Integer.BYTES) != checksum(bytes)) {
            return null;
        }
        return new SideMessage(
                TYPES.get((int) type), Addresses.get(in), Addresses.getHost(in), get(in), get(in), in.getLong());
    }

    private static int checksum(byte[] bytes) {
        CRC32C sum = new CRC32C();
        sum.update(bytes, 0, BYTES - Integer.BYTES);
        return (int) sum.getValue();
    }

    static ByteBuffer put(ByteBuffer out, UUID id) {
        return out.putLong(id.getMostSignificantBits()).putLong(id.getLeastSignificantBits());
    }

    static UUID get(ByteBuffer in) {
        return new UUID(in.getLong(), in.getLong());
    }
}
