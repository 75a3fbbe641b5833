package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.verbs.Gid;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Where one endpoint is, and what it can take. It travels in wireup and in CTL_REQ.
 *
 * @param packetBytes the longest packet that the endpoint receives
 * @param capabilities a mask of {@link #READ} and {@link #WRITE}
 */
record SrdAddress(long endpointId, Gid gid, int qpn, int qkey, int packetBytes, int capabilities) {
    static final int BYTES = 40;
    static final int READ = 1;
    static final int WRITE = 2;
    /** No capability, but a limit on {@link #READ}: both ends must have it, or neither. */
    static final int FIRST_GENERATION = 4;

    static final int MIN_PACKET_BYTES = Packet.OVERHEAD_BYTES + 16;

    private static final int VERSION = 1;
    private static final int MAX_QPN = 0xff_ffff;

    /** Parses untrusted bytes. Unknown capabilities and trailing bytes are left for later releases. */
    static SrdAddress parse(byte[] bytes) throws LaneException {
        check(bytes.length >= BYTES, "length", bytes.length);
        ByteBuffer in = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
        int version = in.get() & 0xff;
        check(version == VERSION, "version", version);
        int capabilities = in.get() & (READ | WRITE | FIRST_GENERATION);
        in.getShort();
        int packetBytes = in.getInt();
        check(packetBytes >= MIN_PACKET_BYTES, "packet size", packetBytes);
        int qpn = in.getInt();
        check(qpn >= 0 && qpn <= MAX_QPN, "queue pair number", qpn);
        int qkey = in.getInt();
        check(qkey >= 0, "queue key", qkey);
        long endpointId = in.getLong();
        in.order(ByteOrder.BIG_ENDIAN);
        return new SrdAddress(endpointId, Gid.read(in), qpn, qkey, packetBytes, capabilities);
    }

    byte[] toBytes() {
        return ByteBuffer.allocate(BYTES)
                .order(ByteOrder.LITTLE_ENDIAN)
                .put((byte) VERSION)
                .put((byte) capabilities)
                .putShort((short) 0)
                .putInt(packetBytes)
                .putInt(qpn)
                .putInt(qkey)
                .putLong(endpointId)
                .put(gid.toBytes())
                .array();
    }

    /** Leaves out the endpoint id, which is what keeps strangers' packets out of a connection. */
    @Override
    public String toString() {
        return "GID " + gid + " QP " + qpn;
    }

    private static void check(boolean valid, String field, int value) throws LaneException {
        if (!valid) {
            throw new LaneException(
                    Reason.PROTOCOL,
                    "the peer's SRD address has a bad " + field + " (" + Integer.toUnsignedString(value)
                            + "); check that both ends run compatible releases");
        }
    }
}
