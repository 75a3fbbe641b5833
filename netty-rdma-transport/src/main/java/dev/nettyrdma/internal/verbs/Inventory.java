package dev.nettyrdma.internal.verbs;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The machine's RDMA devices at one moment. Plain data: it holds nothing open.
 *
 * @param problem why there is no device to list, with the remedy; null if there is one
 * @param mayPass whether the problem may go away by itself
 * @param unusable the devices that could not be opened or queried, each with its reason
 */
public record Inventory(
        boolean hasLibrary,
        @Nullable String problem,
        boolean mayPass,
        List<DeviceInfo> devices,
        Map<String, String> unusable) {
    /** A device that works. {@code infiniBandTransport} also holds for RoCE, but not for iWARP or EFA. */
    public record DeviceInfo(
            String name, boolean infiniBandTransport, int numaNode, DeviceLimits limits, List<PortInfo> ports) {}
}
