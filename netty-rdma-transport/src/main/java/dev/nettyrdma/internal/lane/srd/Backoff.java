package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;
import java.util.concurrent.ThreadLocalRandom;

/** Paces the resending of packets that the receiver was not ready for: wait, try one packet, then send the rest. */
final class Backoff {
    static final long MIN_NS = 100_000;
    static final long MAX_NS = 100_000_000;

    private enum State {
        /** Anything may be sent again. */
        OPEN,
        WAITING,
        /** One packet may be, as a trial. */
        DUE,
        TRYING
    }

    private final Loop loop;
    private final Timer timer;
    private State state = State.OPEN;
    private long waitNs = MIN_NS;

    Backoff(Loop loop, Runnable resend) {
        this.loop = loop;
        timer = new Timer(() -> {
            if (state == State.WAITING) {
                state = State.DUE;
            }
            resend.run();
        });
    }

    boolean mayResend() {
        return state == State.OPEN || state == State.DUE;
    }

    void onResend() {
        if (state == State.DUE) {
            state = State.TRYING;
        }
    }

    /** Packets that were in flight together are refused together, and make one wait. */
    void onRefused() {
        if (state == State.OPEN || state == State.TRYING) {
            state = State.WAITING;
            // At random, so that the endpoints of one receiver do not all come back at once.
            loop.schedule(timer, ThreadLocalRandom.current().nextLong(waitNs / 2, waitNs));
            waitNs = Math.min(2 * waitNs, MAX_NS);
        }
    }

    /** A packet that was sent again has arrived. */
    void onAccepted() {
        waitNs = MIN_NS;
        if (state == State.TRYING) {
            state = State.OPEN;
        }
    }

    /** A resend found no send slot. Nothing tells the link when one is free, so it tries again on a timer. */
    void tryAgainSoon() {
        loop.schedule(timer, MIN_NS);
    }

    void cancel() {
        timer.cancel();
    }
}
