package dev.nettyrdma.examples.net;

/** The Soft-RoCE guest, in which ./run starts a command that has {@code --soft-roce}. */
public final class Guest {
    /** That of the second device, rxe1. A client of it gets rxe0. */
    public static final String SERVER_ADDRESS = "192.0.2.2";

    /** By how much to stretch a timeout: the guest's CPU is emulated. */
    public static final int SLOWNESS = isInside() ? 20 : 1;

    private Guest() {}

    /** Outside the guest its addresses are not ours, and must not be used. */
    public static boolean isInside() {
        return System.getenv("RXE_GUEST") != null;
    }
}
