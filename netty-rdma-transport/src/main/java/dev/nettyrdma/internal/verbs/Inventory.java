package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.internal.bindings.libc.LibC;
import dev.nettyrdma.internal.os.ErrnoException;
import dev.nettyrdma.internal.os.Shortage;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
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
    public record DeviceInfo(String name, boolean infiniBandTransport, DeviceLimits limits, List<PortInfo> ports) {}

    /** Asks the library. Never throws. */
    public static Inventory scan() {
        List<DeviceInfo> devices = new ArrayList<>();
        Map<String, String> unusable = new LinkedHashMap<>();
        try (DeviceList list = new DeviceList()) {
            for (DeviceList.Entry entry : list.entries()) {
                try (Device device = Device.open(entry)) {
                    devices.add(
                            new DeviceInfo(entry.name(), entry.infiniBandTransport(), device.limits(), device.ports()));
                } catch (IOException e) {
                    unusable.put(entry.name(), Shortage.describe(e) + remedy(e));
                }
            }
        } catch (IOException e) {
            boolean missing = e instanceof Library.MissingException;
            boolean noKernel = e instanceof ErrnoException call && call.errno() == LibC.ENOSYS();
            String problem = noKernel
                    ? "the kernel has no RDMA support; load ib_uverbs and the adapter's driver"
                    : Shortage.describe(e);
            return new Inventory(!missing, problem, !missing && !noKernel, List.of(), Map.of());
        }
        String problem = devices.isEmpty() && unusable.isEmpty()
                ? "no RDMA device found; check 'rdma link', and in a container pass /dev/infiniband in"
                : null;
        return new Inventory(true, problem, false, List.copyOf(devices), unusable);
    }

    private static String remedy(IOException e) {
        boolean denied =
                e instanceof ErrnoException call && (call.errno() == LibC.EACCES() || call.errno() == LibC.EPERM());
        return denied ? "; give this user access to /dev/infiniband" : "";
    }
}
