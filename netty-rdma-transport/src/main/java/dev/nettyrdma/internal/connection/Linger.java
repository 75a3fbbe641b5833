package dev.nettyrdma.internal.connection;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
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
    private final BooleanSupplier onTimeout;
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
     * @param onTimeout says, when the close future stops waiting, whether the connection should go on as an orphan
     * @param giveUp releases the connection
     * @param done completes the close future
     */
    Linger(Loop loop, long lingerNs, boolean isDeadline, BooleanSupplier onTimeout, Runnable giveUp, Runnable done) {
        this.loop = loop;
        this.lingerNs = lingerNs;
        this.onTimeout = onTimeout;
        this.giveUp = giveUp;
        this.done = done;
        if (isDeadline) {
            loop.schedule(deadlineTimer, lingerNs);
        }
    }

    /** Takes a number that grows as the peer takes bytes. */
    void onProgress(long now) {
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
            if (!onTimeout.getAsBoolean()) {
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
