package dev.nettyrdma.internal.upgrade;

import dev.nettyrdma.internal.netty.NativeSocket;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.concurrent.TimeUnit;

/**
 * The TCP timestamp in a connection's SYN. Linux starts it at a secret offset, and shows it only to the holders of the
 * two sockets. So a server that can name it holds the other end of this very connection, with no proxy between.
 */
final class SynTimestamp {
    static final long NONE = -1;

    /** The longest IPv4 header and the longest TCP header, with room for IPv6 options. */
    private static final int MAX_SYN_BYTES = 512;

    private static final int IPV6_HEADER_BYTES = 40;
    private static final int TCP_HEADER_BYTES = 20;
    private static final int TIMESTAMP_OPTION = 8;
    private static final int TCPI_OPTIONS = 5;
    private static final int TCPI_OPT_TIMESTAMPS = 1;
    private static final int TCPI_OPT_USEC_TS = 64;
    /** The clock is read in whole milliseconds, and some kernels clear its lowest bit. */
    private static final long SLACK_MILLIS = 3;

    private SynTimestamp() {}

    /** Returns what an accepted socket's SYN said, or {@link #NONE}. The kernel tells it only once. */
    static long of(NativeSocket accepted) {
        try {
            return parse(accepted.get(NativeSocket.Option.TCP_SAVED_SYN, MAX_SYN_BYTES));
        } catch (IOException e) {
            return NONE;
        }
    }

    /** Takes the IP and TCP headers, followed by zeros. */
    static long parse(ByteBuffer syn) {
        syn.order(ByteOrder.BIG_ENDIAN);
        int tcp = switch (syn.get(0) >> 4) {
            case 4 -> 4 * (syn.get(0) & 15);
            case 6 -> IPV6_HEADER_BYTES;
            default -> 0;
        };
        int end = tcp == 0 ? 0 : tcp + 4 * ((syn.get(tcp + 12) & 0xff) >> 4);
        for (int at = tcp + TCP_HEADER_BYTES; at < end && syn.get(at) != 0; ) {
            if (syn.get(at) == TIMESTAMP_OPTION) {
                return Integer.toUnsignedLong(syn.getInt(at + 2));
            }
            at += syn.get(at) == 1 ? 1 : Math.max(2, syn.get(at + 1) & 0xff);
        }
        return NONE;
    }

    /**
     * Whether a client's socket, whose SYN left between the two times, can have had this timestamp. A
     * connection without timestamps has no such proof.
     */
    static boolean matches(NativeSocket client, long claimed, long connectNs, long connectedNs) throws IOException {
        int options = client.get(NativeSocket.Option.TCP_INFO, Long.BYTES).get(TCPI_OPTIONS);
        if ((options & (TCPI_OPT_TIMESTAMPS | TCPI_OPT_USEC_TS)) != TCPI_OPT_TIMESTAMPS) {
            return false;
        }
        long leastMillis = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - connectedNs) - SLACK_MILLIS;
        int ageMillis = client.get(NativeSocket.Option.TCP_TIMESTAMP) - (int) claimed;
        long mostMillis = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - connectNs) + SLACK_MILLIS;
        return claimed != NONE && ageMillis >= leastMillis && ageMillis <= mostMillis;
    }
}
