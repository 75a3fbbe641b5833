package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.internal.bindings.verbs.ibv_device_attr;
import java.lang.foreign.MemorySegment;

/**
 * What a device is and what it can do.
 *
 * @param maxReadsOut the RDMA READs that one queue pair may have started
 * @param maxReadsIn the RDMA READs that one queue pair may be answering
 */
public record DeviceLimits(
        int vendorId,
        int partId,
        long guid,
        String firmware,
        int ports,
        int maxQueuePairs,
        int maxQueueDepth,
        int maxCompletions,
        int maxSharedReceives,
        int maxReadsOut,
        int maxReadsIn) {
    private static final int AMAZON = 0x1d0f;
    private static final int BROADCOM = 0x14e4;
    private static final int FIRST_EFA = 0xefa0;
    private static final int MELLANOX_OUI = 0x02c9;
    private static final int MELLANOX_PCI = 0x15b3;

    static DeviceLimits of(MemorySegment attributes) {
        return new DeviceLimits(
                ibv_device_attr.vendor_id(attributes),
                ibv_device_attr.vendor_part_id(attributes),
                Long.reverseBytes(ibv_device_attr.node_guid(attributes)),
                ibv_device_attr.fw_ver(attributes).getString(0),
                Byte.toUnsignedInt(ibv_device_attr.phys_port_cnt(attributes)),
                ibv_device_attr.max_qp(attributes),
                ibv_device_attr.max_qp_wr(attributes),
                ibv_device_attr.max_cqe(attributes),
                ibv_device_attr.max_srq(attributes) > 0 ? ibv_device_attr.max_srq_wr(attributes) : 0,
                ibv_device_attr.max_qp_init_rd_atom(attributes),
                ibv_device_attr.max_qp_rd_atom(attributes));
    }

    public boolean isEfa() {
        return vendorId == AMAZON;
    }

    /** RDMA READ does not work between these and later EFAs, although both offer it. */
    public boolean isFirstEfa() {
        return isEfa() && partId == FIRST_EFA;
    }

    /** Words the refusal of a queue pair with ENOMEM. */
    public String outOfQueuePairs() {
        return "is out of queue pairs: all processes share its " + maxQueuePairs + " ('rdma resource show')";
    }

    public boolean isBroadcom() {
        return vendorId == BROADCOM;
    }

    public boolean isMellanox() {
        return vendorId == MELLANOX_OUI || vendorId == MELLANOX_PCI;
    }
}
