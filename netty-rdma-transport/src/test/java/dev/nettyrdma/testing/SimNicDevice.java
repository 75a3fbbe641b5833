package dev.nettyrdma.testing;

import java.net.InetAddress;
import java.util.List;
import java.util.Locale;

/** One device of the {@link SimNic}. Each has a single port. */
public record SimNicDevice(String name) {
    private static final int PORT_DOWN = 1;
    private static final int PORT_ACTIVE = 4;
    private static final int GID_BYTES = 16;

    /** Limits, capabilities and faults. {@code simnic.h} gives each one's meaning and default. */
    public enum Property {
        OPEN_ERRNO,
        PORT_STATE,
        ACTIVE_MTU,
        ACTIVE_SPEED,
        ACTIVE_WIDTH,
        LID,
        GID_TBL_LEN,
        MAX_QP,
        MAX_QP_WR,
        MAX_RECV_WR,
        MAX_SGE,
        MAX_RECV_SGE,
        MAX_INLINE,
        MAX_CQE,
        MAX_SRQ_WR,
        MAX_MR,
        MAX_AH,
        MAX_RD_ATOMIC,
        MAX_MSG_SIZE,
        MAX_RDMA_SIZE,
        CQ_EVENTS,
        RDMA_READ,
        RDMA_WRITE,
        RNR_RETRY,
        MODERN_STATUS,
        MLX5,
        UDP_SPORT,
        LOW_UDP_SPORT,
        UAR_WC_ERRNO,
        UAR_NC_ERRNO,
        DOORBELLS_EXHAUSTED,
        VENDOR_ID,
        PART_ID,
        SETS_ERRNO,
        CQ_ARMING,
        THREAD_DOMAINS,
        SECOND_PKEY,
        FOREIGN_GIDS,
        FABRIC,
        WIRE_MTU,
        LINE_RATE,
        BLACK_HOLE,
        LOSE_ACKS
    }

    public enum GidType {
        IB,
        ROCE_V1,
        ROCE_V2
    }

    public SimNicDevice set(Property property, long value) {
        SimNicLibrary.SET_PROPERTY.run(name, property.name().toLowerCase(Locale.ROOT), value);
        return this;
    }

    public SimNicDevice set(Property property, boolean on) {
        return set(property, on ? 1 : 0);
    }

    /** Sets a GID from an IP literal. IPv4 becomes {@code ::ffff:a.b.c.d}. */
    public SimNicDevice gid(int index, GidType type, String address) {
        byte[] ip = InetAddress.ofLiteral(address).getAddress();
        byte[] gid = new byte[GID_BYTES];
        gid[10] = gid[11] = (byte) 0xff;
        System.arraycopy(ip, 0, gid, GID_BYTES - ip.length, ip.length);
        SimNicLibrary.SET_GID.run(name, index, gid, type.ordinal());
        return this;
    }

    /** Leaves a hole in the GID table. */
    public SimNicDevice removeGid(int index) {
        SimNicLibrary.SET_GID.run(name, index, null, 0);
        return this;
    }

    /** Raises PORT_ERR. QPs stay as they are, and fail when a send of theirs times out. */
    public SimNicDevice portDown() {
        return set(Property.PORT_STATE, PORT_DOWN);
    }

    public SimNicDevice portUp() {
        return set(Property.PORT_STATE, PORT_ACTIVE);
    }

    /** Nothing gets in or out, and no event says so. */
    public SimNicDevice blackHole(boolean on) {
        return set(Property.BLACK_HOLE, on);
    }

    /** Holds every work request from this device, until {@link SimNic#releaseSends}. */
    public void holdSends() {
        holdSends(-1, 0, 0);
    }

    /** Holds this device's SENDs for which {@code (payload[offset] & mask) == value}. */
    public void holdSends(int offset, int mask, int value) {
        SimNicLibrary.HOLD_SENDS.run(name, offset, mask, value);
    }

    /** Every CQ raises CQ_ERR and falls silent, and its QPs fail. */
    public void failCqs() {
        SimNicLibrary.FAIL_CQS.run(name);
    }

    /** Raises DEVICE_FATAL. Open contexts never complete anything again, not even with a flush. */
    public void fail() {
        SimNicLibrary.FAIL_DEVICE.run(name);
    }

    /** Lets a failed device be opened again. */
    public void revive() {
        set(Property.OPEN_ERRNO, 0);
    }

    /** Takes the device off the list, with no event. Open contexts keep working. */
    public void remove() {
        SimNicLibrary.REMOVE_DEVICE.run(name);
    }

    /** The live QPs, oldest first. */
    public List<SimNicQp> qps() {
        return SimNic.qps().stream().filter(qp -> qp.device().equals(name)).toList();
    }
}
