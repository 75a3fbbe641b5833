package dev.nettyrdma;

import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.netty.NettyCheck;
import dev.nettyrdma.internal.settings.Settings;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Tells whether the transport and each of its lanes can work here, and why not. No method but {@link
 * #ensureAvailability()} throws.
 */
public final class Rdma {
    @SuppressWarnings("StaticAssignmentOfThrowable") // Kept for unavailabilityCause(), as in Netty's Epoll.
    private static final @Nullable Throwable UNAVAILABILITY_CAUSE = findUnavailabilityCause();

    /** The kind of doorbell page that an mlx5 adapter can map. */
    public enum DoorbellType {
        /** Write-combining pages, through which small messages go fastest. */
        WRITE_COMBINING,
        /** Only non-cached pages, as in some virtual machines. */
        NON_CACHED,
        /** The device could not be opened or asked; {@link Rdma#report()} says why. */
        UNKNOWN,
        /** The device is of another kind. */
        NOT_MLX5
    }

    private Rdma() {}

    /** Whether channels can be made. That takes no adapter: without one they use shared memory or TCP. */
    public static boolean isAvailable() {
        return UNAVAILABILITY_CAUSE == null;
    }

    /** Whether this end could build the lane now; see {@link #unavailabilityCause(Lane)}. */
    public static boolean isAvailable(Lane lane) {
        return unavailabilityCause(lane) == null;
    }

    /**
     * Returns why the transport is not {@linkplain #isAvailable() available}, or null if it is. It needs Linux, native
     * access, and Netty 4.2.5 or later with its epoll library. If a mix of Netty versions is at fault, this names them.
     */
    public static @Nullable Throwable unavailabilityCause() {
        return UNAVAILABILITY_CAUSE;
    }

    /**
     * Returns why this end cannot build the lane, with the remedy, or null if it can. System properties and the
     * environment count, except {@code netty.rdma.lanes}. Each call asks the devices again, so it may block. The peer
     * or the network may still refuse the lane: see {@link RdmaSocketChannel#laneRefusals()}.
     */
    public static @Nullable Throwable unavailabilityCause(Lane lane) {
        return isAvailable() ? new Diagnosis(new Settings()).check(lane).cause() : UNAVAILABILITY_CAUSE;
    }

    /**
     * Returns the doorbell type of a device such as {@code mlx5_0}, found by allocating one page the first time. It is
     * a diagnostic: the transport works the same with either kind.
     */
    public static DoorbellType doorbellType(String device) {
        return isAvailable() ? Diagnosis.doorbellType(device) : DoorbellType.UNKNOWN;
    }

    /** Describes this machine, with the settings of system properties and the environment. It may block. */
    public static RdmaReport report() {
        return UNAVAILABILITY_CAUSE == null ? report(new RdmaIoHandlerConfig()) : RdmaReport.of(UNAVAILABILITY_CAUSE);
    }

    /** Describes this machine as a group made with {@code config} would find it. It may block. */
    public static RdmaReport report(RdmaIoHandlerConfig config) {
        return UNAVAILABILITY_CAUSE == null
                ? new RdmaReport(new Diagnosis(config.copySettings()).facts())
                : RdmaReport.of(UNAVAILABILITY_CAUSE);
    }

    /**
     * Throws unless the transport is {@linkplain #isAvailable() available}.
     *
     * @throws UnsatisfiedLinkError with the {@linkplain #unavailabilityCause() cause}
     */
    public static void ensureAvailability() {
        if (UNAVAILABILITY_CAUSE != null) {
            UnsatisfiedLinkError error = new UnsatisfiedLinkError(UNAVAILABILITY_CAUSE.getMessage());
            error.initCause(UNAVAILABILITY_CAUSE);
            throw error;
        }
    }

    private static @Nullable Throwable findUnavailabilityCause() {
        String os = System.getProperty("os.name", "");
        String arch = System.getProperty("os.arch", "");
        if (!os.equals("Linux") || !Set.of("amd64", "x86_64", "aarch64").contains(arch)) {
            return new UnsupportedOperationException(
                    "netty-rdma needs Linux on x86-64 or arm64, not " + os + " on " + arch);
        }
        try {
            // Loading Mem makes the first restricted call.
            Mem.segment(0, 0);
        } catch (LinkageError e) {
            String module = Rdma.class.getModule().isNamed() ? "dev.nettyrdma,io.netty.common" : "ALL-UNNAMED";
            return new UnsupportedOperationException(
                    "netty-rdma is denied native access; start the JVM with --enable-native-access=" + module, e);
        }
        return NettyCheck.unavailabilityCause();
    }
}
