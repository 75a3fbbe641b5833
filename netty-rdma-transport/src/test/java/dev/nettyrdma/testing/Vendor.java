package dev.nettyrdma.testing;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.SimNic.Kind;
import dev.nettyrdma.testing.SimNicDevice.Property;
import java.util.Map;

/** Simulated devices that differ as real adapters do, going by rdma-core's providers and the kernel's drivers. */
public enum Vendor {
    MLX5(Kind.ROCE, Map.of()),
    /** It has little inline room, and refuses a QP that asks for more without setting errno. */
    BROADCOM(Kind.ROCE, other(0x14e4, Property.MAX_INLINE, 96, Property.SETS_ERRNO, 0)),
    /** It has no shared receive queues. */
    INTEL_E810(Kind.ROCE, other(0x8086, Property.MAX_INLINE, 101, Property.MAX_SRQ_WR, 0)),
    /** Microsoft's has no inline room either. */
    MANA(Kind.ROCE, other(0x1414, Property.MAX_INLINE, 0, Property.MAX_SRQ_WR, 0)),
    /** The first generation under rdma-core 33 to 37, which takes a completion channel but cannot arm. */
    EFA_OLD(Kind.EFA, Map.of(Property.PART_ID, 0xefa0, Property.CQ_ARMING, 0)),
    EFA_NEW(Kind.EFA, Map.of(Property.PART_ID, 0xefa2, Property.RDMA_WRITE, 1, Property.MODERN_STATUS, 1));

    private final Kind kind;

    @SuppressWarnings("ImmutableEnumChecker") // Map.of made it.
    private final Map<Property, Integer> properties;

    Vendor(Kind kind, Map<Property, Integer> properties) {
        this.kind = kind;
        this.properties = properties;
    }

    private static Map<Property, Integer> other(int id, Property one, int first, Property two, int second) {
        return Map.of(Property.VENDOR_ID, id, Property.MLX5, 0, Property.THREAD_DOMAINS, 0, one, first, two, second);
    }

    public Lane lane() {
        return kind == Kind.EFA ? Lane.SRD : Lane.RC;
    }

    public SimNicDevice add(String name) {
        SimNicDevice device = SimNic.addDevice(name, kind);
        properties.forEach((property, value) -> device.set(property, value));
        return device;
    }
}
