package dev.nettyrdma.internal.upgrade;

import dev.nettyrdma.internal.lane.tcp.Preamble;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.UUID;

/**
 * The bytes that end each direction of a plain stream. Each repeats a random number that its reader chose, so it cannot
 * be the application's, and it proves that both ends are on one stream.
 */
final class Markers {
    private static final int RANDOM_BYTES = 16;

    /** The preamble, the server's nonce, and the client's secret, which crosses only the socket. */
    static final int CLIENT_BYTES = Preamble.BYTES + 2 * RANDOM_BYTES;

    private Markers() {}

    /** Returns the part of a client's marker that the server knows beforehand. */
    static byte[] clientStart(UUID nonce) {
        return Arrays.copyOf(client(nonce, nonce), Preamble.BYTES + RANDOM_BYTES);
    }

    static byte[] client(UUID nonce, UUID secret) {
        ByteBuffer out = ByteBuffer.allocate(CLIENT_BYTES).order(ByteOrder.LITTLE_ENDIAN);
        return SideMessage.put(SideMessage.put(out.put(Preamble.CLIENT_MARKER.bytes()), nonce), secret)
                .array();
    }

    /** Returns the answer to a client's marker: the preamble and that marker's secret. */
    static byte[] server(byte[] clientMarker) {
        return ByteBuffer.allocate(Preamble.BYTES + RANDOM_BYTES)
                .put(Preamble.SERVER_MARKER.bytes())
                .put(clientMarker, CLIENT_BYTES - RANDOM_BYTES, RANDOM_BYTES)
                .array();
    }
}
