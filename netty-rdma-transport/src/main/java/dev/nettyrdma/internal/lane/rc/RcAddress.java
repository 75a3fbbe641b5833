package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.verbs.Gid;
import dev.nettyrdma.internal.verbs.PortInfo.GidType;
import java.nio.ByteBuffer;

/**
 * What one end tells the other, big-endian. Later releases may append fields.
 *
 * @param readDepth the RDMA READs that this end answers at once; 0 if it cannot do them
 * @param slotBytes the longest frame that this end can receive
 * @param needsGlobalRoute whether this end's port takes only packets with a global route header
 * @param process the same for all links of one process, which stop together when it is paused
 */
record RcAddress(
        GidType gidType,
        int mtuCode,
        int readDepth,
        int queuePair,
        int psn,
        int slotBytes,
        int lid,
        boolean needsGlobalRoute,
        int process,
        Gid gid) {
    static final int MAX_24_BITS = 0xff_ffff;

    static final int BYTES = 22 + Gid.BYTES;
    private static final int NEEDS_GLOBAL_ROUTE = 1;
    private static final int MAX_MTU_CODE = 5;
    /** Queue pairs 0 and 1 belong to the fabric's management. */
    private static final int MIN_QUEUE_PAIR = 2;

    private static final int MIN_SLOT_BYTES = 2 * Frame.HEADER_BYTES;

    static RcAddress parse(byte[] untrusted) throws LaneException {
        within("length", untrusted.length, BYTES, Integer.MAX_VALUE);
        ByteBuffer in = ByteBuffer.wrap(untrusted);
        return new RcAddress(
                GidType.values()[within("GID type", in.get(), 0, GidType.values().length - 1)],
                within("MTU", in.get(), 1, MAX_MTU_CODE),
                Byte.toUnsignedInt(in.get()),
                within("queue pair number", in.getInt(), MIN_QUEUE_PAIR, MAX_24_BITS),
                within("packet sequence number", in.getInt(), 0, MAX_24_BITS),
                within("buffer size", in.getInt(), MIN_SLOT_BYTES, Integer.MAX_VALUE),
                Short.toUnsignedInt(in.getShort()),
                (in.get() & NEEDS_GLOBAL_ROUTE) != 0,
                in.getInt(),
                Gid.read(in));
    }

    @SuppressWarnings("EnumOrdinal") // GidType says that its order is the protocol's.
    byte[] toBytes() {
        return ByteBuffer.allocate(BYTES)
                .put((byte) gidType.ordinal())
                .put((byte) mtuCode)
                .put((byte) readDepth)
                .putInt(queuePair)
                .putInt(psn)
                .putInt(slotBytes)
                .putShort((short) lid)
                .put((byte) (needsGlobalRoute ? NEEDS_GLOBAL_ROUTE : 0))
                .putInt(process)
                .put(gid.toBytes())
                .array();
    }

    private static int within(String field, int value, int min, int max) throws LaneException {
        if (value < min || value > max) {
            throw new LaneException(Reason.PROTOCOL, "the peer's RC address has a bad " + field + ": " + value);
        }
        return value;
    }
}
