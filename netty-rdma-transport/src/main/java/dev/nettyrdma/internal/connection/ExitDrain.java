package dev.nettyrdma.internal.connection;

import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.stream.Inbound;
import dev.nettyrdma.internal.stream.Outbound;
import dev.nettyrdma.internal.stream.StreamContext;

/** One connection's part in the exit of the JVM. {@link ExitHook} waits until it is done. */
final class ExitDrain {
    private enum State {
        NOT_EXITING,
        DRAINING,
        DONE
    }

    private final StreamContext context;
    private final Inbound inbound;
    private final Outbound outbound;
    private final ControlChannel control;
    private volatile State state = State.NOT_EXITING;

    ExitDrain(StreamContext context, Inbound inbound, Outbound outbound, ControlChannel control) {
        this.context = context;
        this.inbound = inbound;
        this.outbound = outbound;
        this.control = control;
    }

    void begin() {
        state = State.DRAINING;
        outbound.beginExit();
        // The peer may be in this JVM, and waiting just the same.
        inbound.ackAgain();
        context.wake();
    }

    /** Once the peer has everything, tells it that the coming end of the socket is a clean one. */
    void check() {
        if (state == State.DRAINING && outbound.isDelivered()) {
            if (control.isGreeted() && !outbound.hasWrites() && !outbound.isFinished()) {
                control.send(new Control.Exiting(outbound.takenOffset()));
            }
            state = State.DONE;
        }
    }

    /** Does the selector's work on the hook's thread, where no user code may run. */
    void pollWithoutChannel() {
        context.attach(context.loop(), null);
        control.poll();
    }

    boolean isPending() {
        return state != State.DONE;
    }

    boolean hasBytesAtStake() {
        return !outbound.isDelivered();
    }

    long peerProgress() {
        return outbound.peerProgress();
    }
}
