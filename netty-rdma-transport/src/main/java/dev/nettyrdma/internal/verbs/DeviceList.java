package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.internal.bindings.verbs.LibVerbs;
import dev.nettyrdma.internal.bindings.verbs.ibv_device;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.os.CFunction;
import dev.nettyrdma.internal.os.Shortage;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** The devices present now. An entry's handle is good until the list is closed, or for as long as it is open. */
final class DeviceList implements AutoCloseable {
    private final long list;

    /** {@code infiniBandTransport} also holds for RoCE, but not for iWARP or EFA. */
    record Entry(long handle, String name, boolean infiniBandTransport, Path sysfs) {}

    DeviceList() throws IOException {
        Library.VERBS.load();
        Shortage.check();
        list = CFunction.call(LibVerbs.ibv_get_device_list$address(), 0).pointerOrThrow("ibv_get_device_list");
    }

    List<Entry> entries() {
        List<Entry> entries = new ArrayList<>();
        for (long at = list; Mem.getLong(at) != 0; at += Long.BYTES) {
            var device = Mem.segment(Mem.getLong(at), ibv_device.sizeof());
            entries.add(new Entry(
                    device.address(),
                    ibv_device.name(device).getString(0),
                    ibv_device.transport_type(device) == LibVerbs.IBV_TRANSPORT_IB(),
                    Path.of(ibv_device.ibdev_path(device).getString(0))));
        }
        return entries;
    }

    @Override
    public void close() {
        CFunction.call(LibVerbs.ibv_free_device_list$address(), list);
    }
}
