package dev.nettyrdma.internal.lane.nic.pending;

import dev.nettyrdma.internal.lane.nic.pending.PendingOperation.Result;
import io.netty.channel.Channel;
import org.jspecify.annotations.Nullable;

/**
 * Makes a link's claims take turns with other links'. Frames are not queued here: when a claim is refused, one reusable
 * <em>send turn</em> joins the link's pending queue, and when that is dispatched the owner is told to claim again.
 */
public final class SendGate {
    private enum State {
        IDLE,
        /** The turn is being written, from inside the owner's burst. */
        QUEUEING,
        QUEUED,
        IN_TURN
    }

    private final Channel channel;
    private final PendingHandler pending;
    private final Runnable onWritable;
    private final PendingOperation turn = this::takeTurn;
    private State state = State.IDLE;
    private @Nullable Quota quota;
    private Result refusal = Result.DONE;

    /**
     * Makes the gate of one link.
     *
     * @param channel the link's internal channel, whose pipeline holds {@code pending}
     * @param onWritable tells the link's owner to send a burst
     */
    public SendGate(Channel channel, PendingHandler pending, Runnable onWritable) {
        this.channel = channel;
        this.pending = pending;
        this.onWritable = onWritable;
    }

    /** Whether a claim may go on to look for resources. If not, {@code onWritable} follows. */
    public boolean admit() {
        if (quota != null ? !quota.isSpent() : pending.mayBypass()) {
            return true;
        }
        refuse(Result.AGAIN);
        return false;
    }

    /**
     * An admitted claim found no resources; {@code onWritable} follows.
     *
     * @param why {@link Result#PARK} or {@link Result#STOP}
     * @return 0, for the claim to return
     */
    public long refuse(Result why) {
        refusal = why;
        if (state == State.IDLE) {
            queueTurn();
        }
        return 0;
    }

    /** The frame of an admitted claim was committed. */
    public void onCommit() {
        if (quota != null) {
            quota.spend();
        }
    }

    private void queueTurn() {
        if (channel.isOpen()) {
            state = State.QUEUEING;
            channel.write(turn, channel.voidPromise());
            state = State.QUEUED;
        }
    }

    private Result takeTurn(Quota granted) {
        if (state == State.QUEUEING) {
            // Nobody was ahead, so the handler dispatches at once, inside the claim that has just been refused.
            return refusal == Result.PARK ? Result.PARK : Result.STOP;
        }
        state = State.IN_TURN;
        quota = granted;
        refusal = Result.DONE;
        try {
            onWritable.run();
        } finally {
            quota = null;
            state = State.IDLE;
        }
        if (refusal == Result.AGAIN) {
            // To the back, or a stream that never runs dry would starve the transfers behind it.
            queueTurn();
            return Result.DONE;
        }
        state = refusal == Result.DONE ? State.IDLE : State.QUEUED;
        return refusal;
    }
}
