package dev.nettyrdma.internal.lane.tcp;

import java.util.Arrays;

/**
 * The bytes that open each direction of a wireup socket, or a marker. The first byte starts neither text nor a TLS record. The last
 * two end a line, which makes most ordinary servers answer or hang up at once. The server's preamble differs from the
 * client's, so that an echo server is noticed.
 */
public enum Preamble {
    CLIENT(0x89),
    SERVER(0x8a),
    /** Starts the marker with which a client leaves a plain stream. */
    CLIENT_MARKER(0x8b),
    SERVER_MARKER(0x8c);

    public static final int BYTES = 8;

    private final byte first;

    Preamble(int first) {
        this.first = (byte) first;
    }

    public byte[] bytes() {
        return new byte[] {first, 'N', 'R', 'D', 'M', 'A', '\r', '\n'};
    }

    /** Whether {@code length} bytes could be the start of this preamble. */
    boolean startsWith(byte[] seen, int length) {
        return Arrays.equals(bytes(), 0, length, seen, 0, length);
    }
}
