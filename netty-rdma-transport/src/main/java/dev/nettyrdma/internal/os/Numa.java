package dev.nettyrdma.internal.os;

import dev.nettyrdma.internal.bindings.libc.LibC;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;

/** Tells which NUMA node a CPU or a device is on. */
public final class Numa {
    public static final int UNKNOWN = -1;

    private Numa() {}

    /** Returns the CPU that the calling thread runs on now. */
    public static int currentCpu() {
        return CFunction.call(LibC.sched_getcpu$address()).intValue();
    }

    public static int ofCpu(int cpu) {
        try (DirectoryStream<Path> nodes =
                Files.newDirectoryStream(Path.of("/sys/devices/system/cpu/cpu" + cpu), "node[0-9]*")) {
            return Integer.parseInt(
                    nodes.iterator().next().getFileName().toString().substring("node".length()));
        } catch (IOException | RuntimeException e) {
            return UNKNOWN;
        }
    }

    /** Takes the device's directory under {@code /sys/class}. */
    public static int ofDevice(Path sysfs) {
        try {
            return Integer.parseInt(
                    Files.readString(sysfs.resolve("device/numa_node")).strip());
        } catch (IOException | NumberFormatException e) {
            return UNKNOWN;
        }
    }
}
