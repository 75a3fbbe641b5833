package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.Rdma.DoorbellType;
import dev.nettyrdma.internal.bindings.libc.LibC;
import dev.nettyrdma.internal.bindings.mlx5.LibMlx5;
import dev.nettyrdma.internal.os.CFunction;
import dev.nettyrdma.internal.os.ErrnoException;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.Locale;

/**
 * The kind of doorbell page that an mlx5 device can map, found by allocating one through DevX and freeing it. Verbs
 * queue pairs cannot use that page, so this is a diagnostic and changes nothing.
 *
 * @param detail what was refused, if anything
 * @param outOfPages whether a refusal was for lack of pages
 */
public record Doorbell(DoorbellType type, String detail, boolean outOfPages) {
    private static final Logger LOG = System.getLogger(Doorbell.class.getName());

    /** Returns the type as the report words it. */
    public String label() {
        return type.name().toLowerCase(Locale.ROOT).replace('_', '-');
    }

    /** Returns what to add to the message of a queue pair that ENOMEM refused: nothing, or a cause and its remedy. */
    public String explainCreationFailure() {
        String remedy = ": set MLX5_SHUT_UP_BF=1 in the environment, or raise PF_LOG_BAR_SIZE with mlxconfig";
        if (outOfPages) {
            return "; the device is out of doorbell pages (" + detail + ")" + remedy;
        }
        // The pages may have run out after the probe.
        return type == DoorbellType.WRITE_COMBINING ? "; if write-combining doorbell pages have run out" + remedy : "";
    }

    static Doorbell probe(Device device) {
        try {
            if (!Mlx5.drives(device)) {
                return new Doorbell(DoorbellType.NOT_MLX5, "", false);
            }
            int combining = tryPage(device, LibMlx5.MLX5DV_UAR_ALLOC_TYPE_BF());
            if (combining == 0) {
                return new Doorbell(DoorbellType.WRITE_COMBINING, "", false);
            }
            String first = refusal("write-combining", LibMlx5.MLX5DV_UAR_ALLOC_TYPE_BF(), combining);
            LOG.log(Level.DEBUG, () -> device.device() + ": " + first + "; trying non-cached");
            int plain = tryPage(device, LibMlx5.MLX5DV_UAR_ALLOC_TYPE_NC());
            boolean outOfPages = combining == LibC.ENOMEM() || plain == LibC.ENOMEM();
            return plain == 0
                    ? new Doorbell(DoorbellType.NON_CACHED, first, outOfPages)
                    : unknown(
                            device,
                            first + ", " + refusal("non-cached", LibMlx5.MLX5DV_UAR_ALLOC_TYPE_NC(), plain),
                            outOfPages);
        } catch (IOException e) {
            return unknown(device, String.valueOf(e.getMessage()), false);
        } catch (LinkageError e) {
            return unknown(device, "libmlx5 lacks mlx5dv_devx_alloc_uar", false);
        }
    }

    /** Returns 0 or errno. */
    private static int tryPage(Device device, int flags) {
        CFunction.Result page = CFunction.call(LibMlx5.mlx5dv_devx_alloc_uar$address(), device.context(), flags);
        if (page.value() == 0) {
            return page.errno() != 0 ? page.errno() : LibC.EINVAL();
        }
        CFunction.call(LibMlx5.mlx5dv_devx_free_uar$address(), page.value());
        return 0;
    }

    private static String refusal(String kind, int flags, int errno) {
        return kind + " UAR (flags 0x" + Integer.toHexString(flags) + ") refused: " + ErrnoException.describe(errno);
    }

    private static Doorbell unknown(Device device, String detail, boolean outOfPages) {
        LOG.log(Level.WARNING, () -> device.device() + ": cannot tell the doorbell type: " + detail);
        return new Doorbell(DoorbellType.UNKNOWN, detail, outOfPages);
    }
}
