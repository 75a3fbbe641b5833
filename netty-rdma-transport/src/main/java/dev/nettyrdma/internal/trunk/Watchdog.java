package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;

/**
 * Finds out that one rail is late. Silence alone does not show that, since the peer may just be paused. So after a
 * silence it asks the peer by other ways, and the rail is late only if it stays silent after the peer has answered.
 */
final class Watchdog {
    private static final long MAX_LIMIT_NS = 1_000_000_000;
    /** A long wait counts half as much after each of these. */
    private static final long HALF_LIFE_NS = 1_000_000_000;
    /** Traffic with gaps this long stops the timer each time, so that it wakes no idle loop. */
    private static final long SPARSE_NS = 1_000_000;

    private enum State {
        OFF,
        IDLE,
        WATCHING,
        ASKING,
        /** The peer has answered. */
        CONFIRMING,
        /** Its verdict is given, and nothing has come since. */
        LATE
    }

    private final Loop loop;
    private final long minNs;
    private final Backlog backlog;
    private final Runnable askPeer;
    private final Runnable onLate;
    private final Timer timer = new Timer(this::onTimer);

    private State state = State.OFF;
    private int waits;
    private long progress;
    private long progressBefore;
    private long silentSinceNs;
    private long idleSinceNs;
    private long longestNs;
    private long longestAtNs;

    /** With a {@code minNs} of 0 it never starts. */
    Watchdog(Loop loop, long minNs, Backlog backlog, Runnable askPeer, Runnable onLate) {
        this.loop = loop;
        this.minNs = minNs;
        this.backlog = backlog;
        this.askPeer = askPeer;
        this.onLate = onLate;
    }

    boolean isOn() {
        return minNs > 0;
    }

    void start() {
        if (isOn()) {
            watch();
        }
    }

    void stop() {
        state = State.OFF;
        timer.cancel();
    }

    /** Returns a number that grows whenever the rail shows a sign of life. */
    long progress() {
        return progress;
    }

    /** Returns how long a silence must be: at least the setting, and well above what completions have been taking. */
    long limitNs() {
        long halvings = Math.min(Long.SIZE - 1, (loop.nanoTime() - longestAtNs) / HALF_LIFE_NS);
        return Math.max(
                minNs, Math.min(MAX_LIMIT_NS, Math.max(4 * backlog.completionNs(), (2 * longestNs) >> halvings)));
    }

    /** A wait this long would be no surprise now. */
    void expect(long waitNs) {
        longestNs = waitNs;
        longestAtNs = loop.nanoTime();
    }

    void onWaitBegan() {
        waits++;
        if (state == State.IDLE) {
            watch();
        }
    }

    void onWaitEnded() {
        waits--;
        onProgress();
    }

    /** A frame from the peer counts too: this end's acknowledgements may be queued behind many of those. */
    void onProgress() {
        progress++;
        switch (state) {
            case OFF, IDLE -> {}
            case WATCHING -> {
                if (waits == 0 && loop.selectedNs() - idleSinceNs > SPARSE_NS) {
                    idleSinceNs = loop.selectedNs();
                    watch();
                }
            }
            case ASKING, CONFIRMING, LATE -> {
                // One pause must not raise the limit by much, least of all if it was the peer's.
                expect(Math.min(loop.nanoTime() - silentSinceNs, (state == State.ASKING ? 1 : 2) * limitNs()));
                if (state == State.LATE) {
                    stop();
                } else {
                    watch();
                }
            }
        }
    }

    void onPeerRunning() {
        if (state == State.ASKING) {
            state = State.CONFIRMING;
            loop.schedule(timer, limitNs());
        }
    }

    private void watch() {
        if (waits == 0) {
            state = State.IDLE;
            timer.cancel();
        } else {
            state = State.WATCHING;
            progressBefore = progress;
            silentSinceNs = loop.nanoTime();
            loop.schedule(timer, limitNs());
        }
    }

    private void onTimer() {
        if (state == State.CONFIRMING) {
            // This loop may have been paused itself, with the completions waiting.
            loop.drainPollers();
            if (state == State.CONFIRMING) {
                state = State.LATE;
                onLate.run();
            }
        } else if (waits == 0 || progress != progressBefore) {
            watch();
        } else {
            state = State.ASKING;
            askPeer.run();
        }
    }
}
