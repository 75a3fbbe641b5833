package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.control.RailMessage;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.loop.Timer;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * Carries a trunk's {@link RailMessage}s to the peer, once each and in order. A trunk has no socket of its own, so they
 * go on that of one of its streams. When that stream leaves or is silent, they go again on another's.
 */
@SuppressWarnings("ReferenceEquality")
final class RailControl {
    private static final long FIRST_RETRY_NS = 100_000_000;
    /** Far more than an honest peer leaves unacknowledged. */
    private static final int MAX_UNACKNOWLEDGED = 8 * Rails.MAX_RAILS;

    private final Trunk trunk;
    private final ArrayDeque<RailMessage> unacknowledged = new ArrayDeque<>(0);
    private final Timer retry = new Timer(this::resend);

    private @Nullable TrunkStream carrier;
    /** The stream of the last message that is yet to be acknowledged. */
    private @Nullable TrunkStream askedOn;

    private long retryNs = FIRST_RETRY_NS;
    private int nextSequence;
    private int expected;
    private boolean closed;

    RailControl(Trunk trunk) {
        this.trunk = trunk;
    }

    boolean isIdle() {
        return unacknowledged.isEmpty();
    }

    /** Not inside a poll or a burst. */
    void send(RailMessage message) {
        if (closed) {
            return;
        }
        unacknowledged.add(message);
        nextSequence++;
        if (unacknowledged.size() > MAX_UNACKNOWLEDGED) {
            trunk.rails.failAll(new LaneException(Reason.OTHER, "the peer does not acknowledge messages about rails"));
        } else if (carrier == null) {
            resend();
        } else {
            carrier.send(nextSequence - 1, expected, message);
            watch();
        }
    }

    /** Returns the message, if it is the next. */
    @Nullable
    RailMessage receive(TrunkStream from, Control.Rail envelope) {
        int acknowledged = envelope.expected() - (nextSequence - unacknowledged.size());
        if (acknowledged > 0 && acknowledged <= unacknowledged.size()) {
            for (int i = 0; i < acknowledged; i++) {
                unacknowledged.remove();
            }
            retryNs = FIRST_RETRY_NS;
            retry.cancel();
            watch();
        }
        if (envelope.message() instanceof RailMessage.Ack) {
            return null;
        }
        askedOn = from;
        if (envelope.sequence() != expected) {
            return null;
        }
        expected++;
        return envelope.message();
    }

    /** Returns a number to expect that is far behind all that the sender of a message still holds. */
    static int acknowledgingNothing(Control.Rail envelope) {
        return envelope.sequence() - 2 * MAX_UNACKNOWLEDGED;
    }

    void acknowledge() {
        if (askedOn != null && !closed) {
            askedOn.send(0, expected, new RailMessage.Ack());
        }
        askedOn = null;
    }

    /** A stream has left, or can now carry messages. Safe anywhere on the loop. */
    void onStreamChanged(TrunkStream stream) {
        askedOn = askedOn == stream ? null : askedOn;
        if (carrier == null || carrier == stream) {
            carrier = null;
            if (!isIdle()) {
                trunk.loop().schedule(retry, 0);
            }
        }
    }

    void close() {
        closed = true;
        unacknowledged.clear();
        retry.cancel();
    }

    private void resend() {
        TrunkStream next = trunk.nextCarrier(carrier);
        carrier = next;
        if (next != null) {
            int sequence = nextSequence - unacknowledged.size();
            for (RailMessage message : unacknowledged) {
                next.send(sequence++, expected, message);
            }
            watch();
        }
    }

    /** The wait doubles without bound, so that a paused peer gets only a few copies. */
    private void watch() {
        if (!isIdle() && !retry.isScheduled()) {
            trunk.loop().schedule(retry, retryNs);
            retryNs = Math.min(2 * retryNs, Long.MAX_VALUE / 4);
        }
    }
}
