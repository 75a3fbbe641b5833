package dev.nettyrdma.internal.connection;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.stream.Outbound;
import java.lang.System.Logger.Level;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * The wait of a closed connection for its peer to confirm the last bytes.
 *
 * <p>While the peer makes progress, the close future waits and the loop cannot end. After the linger time without
 * progress both are let go, but the connection goes on as an <em>orphan</em>, as a closed socket does in the kernel.
 */
final class Linger {
    /** An orphan is dropped after this long without progress, which is about when Linux drops one. */
    private static final long ORPHAN_NS = TimeUnit.MINUTES.toNanos(5);

    private final Loop loop;
    private final long lingerNs;
    private final Outbound outbound;
    private final Runnable giveUp;
    private final Timer stallTimer = new Timer(this::onStalled);
    /** SO_LINGER bounds the close future's wait, whatever the progress. */
    private final Timer deadlineTimer = new Timer(this::onDeadline);

    private @Nullable Runnable done;
    private long progress = -1;
    private boolean holdsLoop;

    /**
     * Starts to wait.
     *
     * @param giveUp releases the connection
     * @param done completes the close future
     */
    Linger(Loop loop, long lingerNs, boolean isDeadline, Outbound outbound, Runnable giveUp, Runnable done) {
        this.loop = loop;
        this.lingerNs = lingerNs;
        this.outbound = outbound;
        this.giveUp = giveUp;
        this.done = done;
        if (isDeadline) {
            loop.schedule(deadlineTimer, lingerNs);
        }
        checkProgress();
    }

    void checkProgress() {
        long now = outbound.peerProgress();
        if (now != progress) {
            progress = now;
            holdLoop(true);
            loop.schedule(stallTimer, lingerNs);
        }
    }

    private void onStalled() {
        if (holdsLoop) {
            holdLoop(false);
            loop.schedule(stallTimer, ORPHAN_NS);
            onDeadline();
        } else {
            giveUp.run();
        }
    }

    private void onDeadline() {
        if (done != null) {
            System.getLogger(Connection.class.getName())
                    .log(
                            Level.WARNING,
                            "Closed a connection whose peer did not confirm its last " + outbound.unconfirmedBytes()
                                    + " bytes within the linger time (netty.rdma.linger or SO_LINGER)");
            // No orphan is needed if the peer can read the rest without one. None is allowed if zero-copy
            // writes are about to fail, because the adapter would go on reading their buffers.
            if (outbound.isDelivered() || !outbound.takesNoMoreWrites()) {
                giveUp.run();
            }
            complete();
        }
    }

    /** The connection is released. */
    void finish() {
        stallTimer.cancel();
        deadlineTimer.cancel();
        complete();
        holdLoop(false);
    }

    private void complete() {
        Runnable action = done;
        done = null;
        if (action != null) {
            action.run();
        }
    }

    private void holdLoop(boolean hold) {
        if (hold && !holdsLoop) {
            loop.hold();
        } else if (!hold && holdsLoop) {
            loop.release();
        }
        holdsLoop = hold;
    }
}
