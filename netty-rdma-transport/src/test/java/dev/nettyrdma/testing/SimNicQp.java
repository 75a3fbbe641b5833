package dev.nettyrdma.testing;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;

/**
 * A snapshot of one QP of the {@link SimNic}. The components are in the order of {@code struct simnic_qp_info}.
 *
 * @param udpSport the port its RoCEv2 packets leave from: set by mlx5dv, or derived as the kernel does; otherwise 0
 * @param sendWrs the work requests that were ever posted to it
 */
public record SimNicQp(
        String device,
        int qpn,
        boolean srd,
        State state,
        int destQpn,
        int sgidIndex,
        int dlid,
        int pathMtu,
        int flowLabel,
        int trafficClass,
        int hopLimit,
        int sl,
        int timeout,
        int retryCount,
        int rnrRetry,
        int minRnrTimer,
        int udpSport,
        boolean udpSportByMlx5dv,
        int maxSendWr,
        int maxInline,
        int sendSlotsUsed,
        long sendWrs) {

    private static final int NAME_BYTES = 64;
    private static final long STRUCT_BYTES = NAME_BYTES + 20 * Integer.BYTES + Long.BYTES;

    public enum State {
        RESET,
        INIT,
        RTR,
        RTS,
        SQD,
        SQE,
        ERR
    }

    /** Raises QP_FATAL and flushes the QP's work. */
    public void fail() {
        SimNicLibrary.FAIL_QP.run(device, qpn);
    }

    static List<SimNicQp> all() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment structs;
            int capacity;
            int count = 16;
            do {
                capacity = 2 * count;
                structs = arena.allocate(capacity * STRUCT_BYTES, Long.BYTES);
                count = (int) SimNicLibrary.QPS.call(structs, capacity);
            } while (count > capacity);
            List<SimNicQp> qps = new ArrayList<>();
            for (int i = 0; i < count; i++) {
                qps.add(read(structs.asSlice(i * STRUCT_BYTES, STRUCT_BYTES)));
            }
            return qps;
        }
    }

    private static SimNicQp read(MemorySegment struct) {
        ByteBuffer in = struct.asSlice(NAME_BYTES).asByteBuffer().order(ByteOrder.nativeOrder());
        return new SimNicQp(
                struct.getString(0),
                in.getInt(),
                in.getInt() != 0,
                State.values()[in.getInt()],
                in.getInt(),
                in.getInt(),
                in.getInt(),
                in.getInt(),
                in.getInt(),
                in.getInt(),
                in.getInt(),
                in.getInt(),
                in.getInt(),
                in.getInt(),
                in.getInt(),
                in.getInt(),
                in.getInt(),
                in.getInt() != 0,
                in.getInt(),
                in.getInt(),
                in.getInt(),
                in.getLong());
    }
}
