package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.internal.bindings.libc.LibC;
import dev.nettyrdma.internal.lane.nic.Nic;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.os.ErrnoException;
import dev.nettyrdma.internal.os.MemoryLock;
import dev.nettyrdma.internal.os.Shortage;
import dev.nettyrdma.internal.verbs.AsyncEvents.Event;
import dev.nettyrdma.internal.verbs.Device;
import dev.nettyrdma.internal.verbs.Doorbell;
import dev.nettyrdma.internal.verbs.WorkCompletion;

/** Words the failures of a link: the device, the status and the likely remedy. */
final class RcFailures {
    private static final String CHECK_PATH =
            "; check that the peer is alive, the link is up, the path carries the ports' MTU (or set "
                    + NicSettings.MTU.property() + "), UDP port 4791 is open on RoCEv2, and both ends have the same "
                    + NicSettings.PKEY.property() + " on InfiniBand; or choose another path with "
                    + NicSettings.DEVICE.property()
                    + " and "
                    + NicSettings.GID_INDEX.property();

    private RcFailures() {}

    static LaneException creation(Device device, ErrnoException cause) {
        if (cause.errno() != LibC.ENOMEM()) {
            return new LaneException(
                    Reason.SETUP,
                    device.device() + ": " + Shortage.describe(cause) + "; " + NicSettings.SEND_QUEUE_DEPTH.property()
                            + " may be too high",
                    cause);
        }
        Doorbell doorbell = device.doorbell();
        String why = doorbell.outOfPages()
                ? ": ibv_create_qp failed"
                : " " + device.limits().outOfQueuePairs();
        if (!doorbell.outOfPages() && MemoryLock.limitBytes() != MemoryLock.UNLIMITED) {
            why += "; or else, queues count against the memlock limit of " + MemoryLock.limitBytes()
                    + " bytes ('ulimit -l')";
        }
        return new LaneException(Reason.SETUP, device.device() + why + doorbell.explainCreationFailure(), cause);
    }

    static LaneException connection(Path path, RcAddress peer, ErrnoException cause) {
        return new LaneException(
                Reason.SETUP, path + " cannot reach " + peer.gid() + ": " + cause.getMessage() + CHECK_PATH, cause);
    }

    static LaneException event(Path path, Event event) {
        String remedy = switch (event) {
            case QP_ACCESS_ERR -> "; the peer used a key or a range that is not exposed";
            case QP_REQ_ERR -> "; the peer sent an invalid request";
            case QP_LAST_WQE_REACHED -> ", as the queue pair has stopped" + CHECK_PATH;
            default -> Nic.SEE_KERNEL_LOG;
        };
        return new LaneException(Reason.DEVICE_ERROR, path + ": IBV_EVENT_" + event + remedy);
    }

    static LaneException completion(Path path, int status, int vendorError) {
        String name = WorkCompletion.statusName(status);
        String remedy = switch (name) {
            case "RETRY_EXC_ERR" -> ", as the peer's adapter did not answer" + CHECK_PATH;
            case "RNR_RETRY_EXC_ERR" ->
                ", as the peer was too slow to receive; set " + NicSettings.RC_RNR_RETRY_COUNT.property()
                        + " to 7, which waits forever";
            case "WR_FLUSH_ERR" -> ", as the queue pair has stopped" + CHECK_PATH;
            case "REM_ACCESS_ERR" -> ", as the peer refused a key or a range; it may have revoked the region";
            case "REM_INV_REQ_ERR", "REM_OP_ERR" -> ", as the peer's adapter refused the request; see the peer's log";
            case "LOC_LEN_ERR" -> ", as a message was longer than its buffer";
            default -> Nic.SEE_KERNEL_LOG;
        };
        return new LaneException(
                Reason.COMPLETION,
                path + ": a work request failed with IBV_WC_" + name + " (vendor error 0x"
                        + Integer.toHexString(vendorError) + ")" + remedy);
    }
}
