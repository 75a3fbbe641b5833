package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.Rdma.DoorbellType;
import dev.nettyrdma.internal.bindings.libc.LibC;
import dev.nettyrdma.internal.bindings.verbs.LibVerbs;
import dev.nettyrdma.internal.bindings.verbs.ibv_device;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.memory.PinnedBudget;
import dev.nettyrdma.internal.os.CFunction;
import dev.nettyrdma.internal.os.ErrnoException;
import dev.nettyrdma.internal.os.Numa;
import dev.nettyrdma.internal.os.Shortage;
import dev.nettyrdma.internal.verbs.Inventory.DeviceInfo;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** The machine's RDMA devices, and those of them that the process has open. Thread-safe. */
public final class Devices {
    /** The result of each device's one probe, by name and GUID. */
    final Map<String, Doorbell> doorbells = new ConcurrentHashMap<>();
    /** By name. This object's lock guards it, and the reference counts of the devices. */
    final Map<String, Device> open = new HashMap<>();

    final PinnedBudget budget;

    /** An {@code ibv_device}, which is valid until its list is freed, or for as long as it is open. */
    record Entry(long handle, String name, boolean infiniBandTransport, Path sysfs) {}

    public Devices(PinnedBudget budget) {
        this.budget = budget;
    }

    /** Returns a new reference to a device, which the caller closes once. */
    public Device open(String name) throws IOException {
        long list = list();
        try {
            for (Entry entry : entries(list)) {
                if (entry.name.equals(name)) {
                    return open(entry);
                }
            }
        } finally {
            free(list);
        }
        throw new IOException("the device is gone; check 'rdma link'");
    }

    /** Opens and queries every device. Never throws. */
    public Inventory scan() {
        long list;
        try {
            list = list();
        } catch (IOException e) {
            boolean missing = e instanceof Library.MissingException;
            boolean noKernel = e instanceof ErrnoException call && call.errno() == LibC.ENOSYS();
            String problem = noKernel
                    ? "the kernel has no RDMA support; load ib_uverbs and the adapter's driver"
                    : Shortage.describe(e);
            return new Inventory(!missing, problem, !missing && !noKernel, List.of(), Map.of());
        }
        List<DeviceInfo> devices = new ArrayList<>();
        Map<String, String> unusable = new LinkedHashMap<>();
        for (Entry entry : entries(list)) {
            try (Device device = open(entry)) {
                devices.add(new DeviceInfo(
                        entry.name,
                        entry.infiniBandTransport,
                        Numa.ofDevice(entry.sysfs),
                        device.limits(),
                        device.ports()));
            } catch (IOException e) {
                boolean denied = e instanceof ErrnoException call
                        && (call.errno() == LibC.EACCES() || call.errno() == LibC.EPERM());
                unusable.put(
                        entry.name,
                        Shortage.describe(e) + (denied ? "; give this user access to /dev/infiniband" : ""));
            }
        }
        free(list);
        String problem = devices.isEmpty() && unusable.isEmpty()
                ? "no RDMA device found; check 'rdma link', and in a container pass /dev/infiniband in"
                : null;
        return new Inventory(true, problem, false, List.copyOf(devices), unusable);
    }

    /** Probes a device, the first time it is asked about. Never throws. */
    public Doorbell doorbell(String name) {
        try (Device device = open(name)) {
            return device.doorbell();
        } catch (IOException e) {
            return new Doorbell(DoorbellType.UNKNOWN, String.valueOf(e.getMessage()), false);
        }
    }

    private synchronized Device open(Entry entry) throws IOException {
        Device device = open.get(entry.name);
        // A device that was reset or plugged in again keeps its name, but the old context is of no use.
        if (device == null || device.isDead() || device.handle() != entry.handle) {
            device = new Device(this, entry);
            open.put(entry.name, device);
        }
        device.retain();
        return device;
    }

    private static long list() throws IOException {
        Library.VERBS.load();
        Shortage.check();
        return CFunction.call(LibVerbs.ibv_get_device_list$address(), 0).pointerOrThrow("ibv_get_device_list");
    }

    private static List<Entry> entries(long list) {
        List<Entry> entries = new ArrayList<>();
        for (long at = list; Mem.getLong(at) != 0; at += Long.BYTES) {
            MemorySegment device = Mem.segment(Mem.getLong(at), ibv_device.sizeof());
            entries.add(new Entry(
                    device.address(),
                    ibv_device.name(device).getString(0),
                    ibv_device.transport_type(device) == LibVerbs.IBV_TRANSPORT_IB(),
                    Path.of(ibv_device.ibdev_path(device).getString(0))));
        }
        return entries;
    }

    private static void free(long list) {
        CFunction.call(LibVerbs.ibv_free_device_list$address(), list);
    }
}
