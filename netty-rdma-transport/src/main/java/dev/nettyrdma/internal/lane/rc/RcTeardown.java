package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.internal.lane.nic.Nic;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.os.ErrnoException;
import dev.nettyrdma.internal.verbs.QueuePair;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;

/**
 * Destroys a queue pair that draws on a shared receive queue: error state, last-WQE event, drain, destroy. In any other
 * order mlx5 discards its completions, and with them the receive buffers that they would have returned.
 */
final class RcTeardown {
    private static final Logger LOG = System.getLogger(RcTeardown.class.getName());
    private static final long MAX_WAIT_NS = 1_000_000_000;

    private final Nic nic;
    private final QueuePair queuePair;
    private final Runnable whenDestroyed;
    private final Task finish = new Task(this::finish);
    private final Timer giveUp = new Timer(this::lookOnceMore);
    private boolean lastWqeReached;
    private boolean started;
    private boolean destroyed;

    RcTeardown(Nic nic, QueuePair queuePair, Runnable whenDestroyed) {
        this.nic = nic;
        this.queuePair = queuePair;
        this.whenDestroyed = whenDestroyed;
    }

    /** For a queue pair that may have received. */
    void start() {
        started = true;
        try {
            if (lastWqeReached || nic.failure() != null) {
                nic.loop().defer(finish);
                return;
            }
            queuePair.toError();
            nic.loop().schedule(giveUp, MAX_WAIT_NS);
        } catch (ErrnoException e) {
            LOG.log(Level.DEBUG, () -> nic.name() + ": " + e.getMessage());
            nic.retire();
            nic.loop().defer(finish);
        }
    }

    /** The queue pair takes no more receives; or the device has failed, and will never say so. */
    void onLastWqe() {
        lastWqeReached = true;
        if (started) {
            nic.loop().defer(finish);
        }
    }

    /** Without waiting: for a queue pair that never received, and at the loop's end. */
    void destroyNow() {
        if (!destroyed) {
            destroyed = true;
            giveUp.cancel();
            queuePair.close();
            whenDestroyed.run();
        }
    }

    /** After a pause of the JVM the timer is due while the event lies unread. */
    private void lookOnceMore() {
        boolean more = true;
        while (more) {
            more = nic.device().events().drain();
        }
        // Behind the events that this or another loop has just passed on.
        nic.execute(this::giveUp);
    }

    private void giveUp() {
        if (lastWqeReached || destroyed) {
            return;
        }
        LOG.log(Level.DEBUG, () -> nic.name() + ": no last-WQE event for queue pair " + queuePair.number());
        // A receive buffer may be lost, so later links get a new queue.
        nic.retire();
        finish();
    }

    private void finish() {
        if (!destroyed) {
            nic.drain();
            queuePair.close();
            // Other drivers leave the last completions behind, and the queue pair's number may be used again.
            nic.drain();
            destroyNow();
        }
    }
}
