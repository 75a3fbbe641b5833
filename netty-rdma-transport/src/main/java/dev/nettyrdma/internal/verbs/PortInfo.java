package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.internal.bindings.verbs.LibVerbs;
import dev.nettyrdma.internal.bindings.verbs.ibv_port_attr;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.List;

/**
 * A port as it was when asked.
 *
 * @param mtuCode the active MTU as verbs encodes it: 1 is 256 bytes, 5 is 4096
 * @param gids the entries in use in this network namespace; the table may have holes
 * @param sysfs the port's directory, which holds {@code counters} and, on most devices, {@code hw_counters}
 */
public record PortInfo(
        int number,
        String state,
        boolean active,
        String linkLayer,
        int mtuCode,
        int lid,
        int megabitsPerSecond,
        long maxMessageBytes,
        boolean needsGlobalRoute,
        List<GidEntry> gids,
        List<Integer> partitionKeys,
        Path sysfs) {
    private static final List<String> STATES =
            List.of("unknown", "down", "init", "armed", "active", "active, deferred");
    /** By bit of {@code active_width} and of {@code active_speed}. */
    private static final List<Integer> LANES = List.of(1, 4, 8, 12, 2);

    private static final List<Integer> LANE_MEGABITS =
            List.of(2_500, 5_000, 10_000, 10_000, 14_000, 25_000, 50_000, 100_000);

    /** What packets from a GID look like. Both ends must use the same. The order is part of the wire protocol. */
    public enum GidType {
        INFINIBAND("InfiniBand"),
        ROCE_V1("RoCEv1"),
        ROCE_V2("RoCEv2");

        private final String label;

        GidType(String label) {
            this.label = label;
        }

        public String label() {
            return label;
        }
    }

    /** One row of the GID table. */
    public record GidEntry(int index, Gid gid, GidType type) {}

    static PortInfo of(
            int number, MemorySegment attributes, List<GidEntry> gids, List<Integer> partitionKeys, Path deviceSysfs) {
        int state = ibv_port_attr.state(attributes);
        int layer = ibv_port_attr.link_layer(attributes);
        String other = layer == LibVerbs.IBV_LINK_LAYER_INFINIBAND() ? "InfiniBand" : "unspecified";
        return new PortInfo(
                number,
                STATES.get(state >= 0 && state < STATES.size() ? state : 0),
                state == LibVerbs.IBV_PORT_ACTIVE(),
                layer == LibVerbs.IBV_LINK_LAYER_ETHERNET() ? "Ethernet" : other,
                ibv_port_attr.active_mtu(attributes),
                Short.toUnsignedInt(ibv_port_attr.lid(attributes)),
                byBit(LANES, ibv_port_attr.active_width(attributes))
                        * byBit(LANE_MEGABITS, ibv_port_attr.active_speed(attributes)),
                Integer.toUnsignedLong(ibv_port_attr.max_msg_sz(attributes)),
                (ibv_port_attr.flags(attributes) & LibVerbs.IBV_QPF_GRH_REQUIRED()) != 0,
                gids,
                partitionKeys,
                deviceSysfs.resolve("ports").resolve(Integer.toString(number)));
    }

    public int mtuBytes() {
        return 128 << mtuCode;
    }

    private static int byBit(List<Integer> values, byte mask) {
        int bit = Integer.numberOfTrailingZeros(mask);
        return bit < values.size() ? values.get(bit) : 0;
    }
}
