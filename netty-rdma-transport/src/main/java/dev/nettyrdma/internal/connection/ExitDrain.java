package dev.nettyrdma.internal.connection;

import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stream.Inbound;
import dev.nettyrdma.internal.stream.Outbound;
import dev.nettyrdma.internal.stream.StreamContext;
import java.net.SocketException;
import org.jspecify.annotations.Nullable;

/** One connection's part in the exit of the JVM. {@link ExitHook} waits until it is done. */
final class ExitDrain {
    private final StreamContext context;
    private final Settings settings;
    private final Inbound inbound;
    private final Outbound outbound;
    private final ControlPipeline control;
    /** Null until the exit begins. */
    private @Nullable Timer stallTimer;

    private long progress;
    private volatile boolean done;

    ExitDrain(StreamContext context, Settings settings, Inbound inbound, Outbound outbound, ControlPipeline control) {
        this.context = context;
        this.settings = settings;
        this.inbound = inbound;
        this.outbound = outbound;
        this.control = control;
    }

    void begin() {
        stallTimer = new Timer(() -> context.fault(
                new SocketException("the JVM is exiting, and the peer took no bytes within netty.rdma.linger")));
        outbound.beginExit();
        acknowledge();
    }

    /** The peer may be in this JVM, and waiting just the same. */
    private void acknowledge() {
        if (control.isHandshakeDone()) {
            inbound.ackNow();
        }
        context.wake();
    }

    void check() {
        if (stallTimer == null) {
            return;
        }
        done = outbound.isSafeToExit();
        // Another shutdown hook may be waiting for a write, and must not wait for ever.
        if (!outbound.hasWrites() || !outbound.isAwaitingPeer()) {
            stallTimer.cancel();
        } else if (progress != outbound.peerProgress() || !stallTimer.isScheduled()) {
            progress = outbound.peerProgress();
            context.loop().schedule(stallTimer, settings.nanos(ConnectionSettings.LINGER));
        }
    }

    /** Does the selector's work on the hook's thread, where no user code may run. Sending keeps the link polled. */
    void pollWithoutChannel() {
        context.attach(context.loop(), null);
        control.poll();
        acknowledge();
    }

    boolean isPending() {
        return !done;
    }

    boolean hasUndeliveredBytes() {
        return !outbound.isSafeToExit();
    }

    long peerProgress() {
        return outbound.peerProgress();
    }
}
