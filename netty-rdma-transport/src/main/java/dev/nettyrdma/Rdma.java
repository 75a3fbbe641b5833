package dev.nettyrdma;

import dev.nettyrdma.memory.Mem;
import io.netty.channel.epoll.Epoll;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Tells whether the transport can work here. No method but {@link #ensureAvailability()} throws. */
public final class Rdma {
    @SuppressWarnings("StaticAssignmentOfThrowable") // It is the answer to a question, as in Netty's Epoll.
    private static final @Nullable Throwable UNAVAILABILITY_CAUSE = findUnavailabilityCause();

    private Rdma() {}

    /** Whether channels can be made. That takes no adapter: without one they use shared memory or TCP. */
    public static boolean isAvailable() {
        return UNAVAILABILITY_CAUSE == null;
    }

    /** Returns why the transport is not {@linkplain #isAvailable() available}, or null if it is. */
    public static @Nullable Throwable unavailabilityCause() {
        return UNAVAILABILITY_CAUSE;
    }

    /**
     * Insists that the transport is {@linkplain #isAvailable() available}.
     *
     * @throws UnsatisfiedLinkError if it is not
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
            Mem.segment(0, 0);
        } catch (LinkageError e) {
            String module = Rdma.class.getModule().isNamed() ? "dev.nettyrdma,io.netty.common" : "ALL-UNNAMED";
            return new UnsupportedOperationException(
                    "netty-rdma is denied native access; start the JVM with --enable-native-access=" + module, e);
        }
        Throwable epoll;
        try {
            epoll = Epoll.unavailabilityCause();
        } catch (LinkageError e) {
            epoll = e;
        }
        return epoll == null
                ? null
                : new UnsupportedOperationException(
                        "netty-rdma needs netty-transport-native-epoll for this platform, which did not load: " + epoll,
                        epoll);
    }
}
