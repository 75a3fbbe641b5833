package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.internal.bindings.mlx5.LibMlx5;
import dev.nettyrdma.internal.os.CFunction;
import java.io.IOException;

/** The mlx5 direct verbs. libmlx5 is loaded only for a Mellanox device, and only when one of these is called. */
public final class Mlx5 {
    private Mlx5() {}

    /**
     * Sets the UDP source port of a queue pair in RTS.
     *
     * @return false if mlx5 does not drive the device
     * @throws IOException if the library or the function is missing, or the call is refused
     */
    public static boolean setUdpSourcePort(Device device, QueuePair queuePair, int port) throws IOException {
        if (!drives(device)) {
            return false;
        }
        try {
            CFunction.call(LibMlx5.mlx5dv_modify_qp_udp_sport$address(), queuePair.handle(), port)
                    .zeroOrThrow("mlx5dv_modify_qp_udp_sport");
            return true;
        } catch (LinkageError e) {
            throw new IOException("libmlx5 lacks mlx5dv_modify_qp_udp_sport; install rdma-core 33 or later", e);
        }
    }

    static boolean drives(Device device) throws IOException {
        if (!device.limits().isMellanox()) {
            return false;
        }
        Library.MLX5.load();
        // A C bool fills one byte of its register.
        return (byte) CFunction.call(LibMlx5.mlx5dv_is_supported$address(), device.handle())
                        .value()
                != 0;
    }
}
