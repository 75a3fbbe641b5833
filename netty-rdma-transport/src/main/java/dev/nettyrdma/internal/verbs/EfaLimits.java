package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.internal.bindings.efa.LibEfa;
import dev.nettyrdma.internal.bindings.efa.efadv_device_attr;
import dev.nettyrdma.internal.os.CFunction;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * What an EFA device and the installed libefa can do together.
 *
 * @param canLimitRnrRetries whether a send can give up on a receiver that is not ready; otherwise it tries forever
 */
public record EfaLimits(
        int maxSends,
        int maxReceives,
        int maxMessageBytes,
        int maxRdmaBytes,
        boolean canRead,
        boolean canWrite,
        boolean canLimitRnrRetries) {
    /** Reported by rdma-core 46 and later, whose headers are newer than the bindings. */
    private static final int CAPS_RDMA_WRITE = 1 << 3;
    /** Before rdma-core 57, the length of a longer receive wraps. */
    private static final int MAX_RECEIVE_BYTES = 0xffff;

    /** Loads libefa, and asks the device. */
    public static EfaLimits of(Device device) throws IOException {
        Library.EFA.load();
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment efa = efadv_device_attr.allocate(arena);
            CFunction.call(LibEfa.efadv_query_device$address(), device.context(), efa.address(), efa.byteSize())
                    .zeroOrThrow("efadv_query_device");
            int caps = efadv_device_attr.device_caps(efa);
            int maxRdmaBytes = saturate(efadv_device_attr.max_rdma_size(efa));
            return new EfaLimits(
                    saturate(efadv_device_attr.max_sq_wr(efa)),
                    saturate(efadv_device_attr.max_rq_wr(efa)),
                    (int) Math.min(device.ports().getFirst().maxMessageBytes(), MAX_RECEIVE_BYTES),
                    maxRdmaBytes,
                    maxRdmaBytes > 0 && (caps & LibEfa.EFADV_DEVICE_ATTR_CAPS_RDMA_READ()) != 0,
                    maxRdmaBytes > 0 && (caps & CAPS_RDMA_WRITE) != 0,
                    (caps & LibEfa.EFADV_DEVICE_ATTR_CAPS_RNR_RETRY()) != 0);
        }
    }

    private static int saturate(int unsigned) {
        return unsigned < 0 ? Integer.MAX_VALUE : unsigned;
    }
}
