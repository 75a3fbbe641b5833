package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.internal.bindings.libc.LibC;
import dev.nettyrdma.internal.lane.nic.Nic;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.os.ErrnoException;
import dev.nettyrdma.internal.verbs.Device;
import dev.nettyrdma.internal.verbs.WorkCompletion;
import java.io.IOException;

/** Words EFA's failures. They are told apart by vendor error, since the status differs between rdma-core releases. */
final class SrdErrors {
    static final String SECURITY_GROUPS =
            "check that the security groups of both instances allow all inbound and outbound traffic between them";

    static final int FLUSHED = 1;
    static final int BAD_REMOTE_ADDRESS = 7;
    static final int RECEIVER_NOT_READY = 10;

    private static final int RESET_BY_PEER = 8;
    private static final int BAD_DESTINATION = 9;
    private static final int RECEIVE_TOO_SHORT = 11;
    private static final int UNRESPONSIVE = 13;
    private static final int UNKNOWN_PEER = 14;
    private static final int UNREACHABLE = 15;

    private SrdErrors() {}

    /** The peer's device did not answer, which no orderly close explains. */
    static boolean isSilence(int vendorError) {
        return vendorError == UNRESPONSIVE || vendorError == UNREACHABLE;
    }

    /** Words a failed completion of {@code what}, such as "a send to" and the peer. */
    static LaneException completion(String device, String what, int status, int vendorError) {
        String why = switch (vendorError) {
            case FLUSHED -> ": the queue pair has failed" + Nic.SEE_KERNEL_LOG;
            case BAD_REMOTE_ADDRESS ->
                ": the peer refused the key or the address; keep memory exposed until its transfers end";
            case RESET_BY_PEER, BAD_DESTINATION -> ": the peer's queue pair is gone or has failed; see the peer's log";
            case RECEIVE_TOO_SHORT ->
                ": the peer's receive buffer is shorter than it said; check that both ends run compatible"
                        + " releases";
            case UNRESPONSIVE -> ": the peer stopped answering; check that its instance is running";
            case UNKNOWN_PEER -> ": the peer holds no address handle for this device; see the peer's log";
            case UNREACHABLE -> ": the peer never answered; " + SECURITY_GROUPS;
            default -> Nic.SEE_KERNEL_LOG;
        };
        return new LaneException(
                Reason.COMPLETION,
                device + ": " + what + " failed with IBV_WC_" + WorkCompletion.statusName(status) + " (vendor error "
                        + vendorError + ")" + why);
    }

    static IOException creation(Device device, ErrnoException cause) {
        return cause.errno() != LibC.ENOMEM()
                ? cause
                : new LaneException(
                        Reason.SETUP,
                        device.device() + " " + device.limits().outOfQueuePairs()
                                + ", and each event loop with a connection takes one; use fewer loops",
                        cause);
    }

    static LaneException addressHandle(String device, SrdAddress peer, ErrnoException cause) {
        String why = Nic.SEE_KERNEL_LOG;
        if (cause.errno() == LibC.ENOMEM()) {
            why = "; the device's table of address handles is full, so talk to fewer hosts at once";
        } else if (cause.errno() == LibC.EINVAL()) {
            why = "; EFA reaches only instances in the same availability zone and VPC";
        }
        return new LaneException(Reason.SETUP, device + ": for " + peer + ", " + cause.getMessage() + why, cause);
    }
}
