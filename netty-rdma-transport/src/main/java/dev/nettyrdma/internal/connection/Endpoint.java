package dev.nettyrdma.internal.connection;

import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.control.WireupHandler;
import dev.nettyrdma.internal.control.WireupHandler.Greeted;
import dev.nettyrdma.internal.link.ByteStream;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.link.ControlPath;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.StreamListener;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.onesided.Exposure;
import dev.nettyrdma.internal.onesided.OneSided;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stream.Inbound;
import dev.nettyrdma.internal.stream.Outbox;
import dev.nettyrdma.internal.trunk.ClientSwitchHandler;
import dev.nettyrdma.internal.trunk.Links;
import dev.nettyrdma.internal.trunk.Refusals;
import dev.nettyrdma.internal.trunk.ServerSwitchHandler;
import dev.nettyrdma.internal.trunk.SwitchHandler;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.ChannelPromise;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.ProtocolException;
import java.net.SocketException;
import java.nio.channels.ClosedChannelException;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One end of a connection that speaks the protocol, from handshake to release. Whatever a poll finds is acted on in
 * {@link #visit}, the one place besides the application's own calls where user code runs.
 */
public final class Endpoint implements ByteStream {
    /** What an accepted connection may be sent before its channel's own window is known. */
    private static final int FIRST_WINDOW_BYTES = 16 * 1024;

    private enum State {
        NEW,
        OPEN,
        /** The socket has ended; the link may still hold frames. */
        DRAINING,
        /** Socket and links are gone; what was received can still be read. */
        RELEASED
    }

    private final ControlPath path;
    private final Settings settings;
    private final Carrier carrier;
    private final Inbound receiver;
    private final Outbox outbox;
    private final ControlBridge control;
    private final WritePump pump;
    private final WireupHandler wireup;
    private final SwitchHandler switcher;
    private final Refusals refusals = new Refusals();
    private final boolean server;
    private final Timer setupTimer = new Timer(this::onSetupTimeout);
    private final Timer lingerTimer = new Timer(this::onLingerTimeout);
    private volatile Map<String, String> details = Map.of();
    private State state = State.NEW;
    private @Nullable StreamListener application;
    private @Nullable Consumer<@Nullable IOException> onHandshake;
    private @Nullable Runnable onOutputDone;
    private @Nullable Runnable onClosed;
    private @Nullable IOException failure;
    private boolean mayActivateEarly;
    private boolean settled;
    private boolean inputShutDown;
    private @Nullable LinkDrain drain;

    /**
     * Makes one end. A server starts with {@link #handshake}, a client with {@link #attach}.
     *
     * @param accepting null on a client; on a server, whether the application is taking connections now
     */
    public Endpoint(
            ControlPath path,
            Settings settings,
            Map<Lane, LaneProvider> providers,
            UUID host,
            @Nullable BooleanSupplier accepting) {
        this.path = path;
        this.settings = settings;
        server = accepting != null;
        carrier = new Carrier(path, settings, providers, this::onSwitch);
        receiver = carrier.receiver;
        outbox = carrier.outbox;
        control = new ControlBridge(path, carrier, this::onGreeted);
        pump = new WritePump(carrier, path);
        List<Lane> lanes = settings.get(ConnectionSettings.LANES);
        wireup = accepting != null ? WireupHandler.server(host, lanes, accepting) : WireupHandler.client(host, lanes);
        switcher = server
                ? new ServerSwitchHandler(carrier, carrier.links, refusals, lanes)
                : new ClientSwitchHandler(carrier, carrier.links, refusals, lanes);
    }

    /** Answers the hello on the listener's loop, and then holds what arrives as a kernel's backlog would. */
    public void handshake(Loop loop, Consumer<@Nullable IOException> done) {
        onHandshake = done;
        join(loop);
        if (state == State.OPEN) {
            // The listener may have moved here in mid-handshake.
            if (!control.isGreeted()) {
                loop.schedule(setupTimer, settings.nanos(ConnectionSettings.HANDSHAKE_TIMEOUT));
            }
            path.poll();
        }
        carrier.wake();
    }

    @Override
    public void attach(Loop loop, StreamListener app) {
        application = app;
        receiver.deliverTo(app);
        join(loop);
        if (state == State.OPEN) {
            carrier.applySettings();
            switcher.onAttached(settings.get(ConnectionSettings.LANES));
            if (settled) {
                carrier.meter.start();
            } else if (control.isGreeted()) {
                loop.schedule(setupTimer, settings.nanos(ConnectionSettings.ACTIVATION_TIMEOUT));
            }
        }
        carrier.wake();
    }

    private void join(Loop loop) {
        carrier.attach(loop, this::visit);
        if (state == State.RELEASED) {
            return;
        }
        try {
            path.attach(loop, control);
        } catch (IOException e) {
            release(e, true);
            return;
        }
        if (state == State.NEW) {
            state = State.OPEN;
            carrier.meter.onConnected(loop.nanoTime());
            loop.schedule(setupTimer, settings.nanos(ConnectionSettings.HANDSHAKE_TIMEOUT));
            if (!server) {
                carrier.applySettings();
            }
            control.start(wireup, switcher);
        }
    }

    @Override
    public void detach() {
        if (state == State.DRAINING) {
            endWithSocket();
        } else if (state == State.OPEN) {
            switcher.onDetaching();
            // What the link gave back was reported as written, so it must not wait for the next loop.
            carrier.burst();
            carrier.acknowledgeIfDue();
            path.detach();
        }
        setupTimer.cancel();
        application = null;
        receiver.deliverTo(null);
        carrier.detach();
    }

    private void onGreeted(Greeted greeted) {
        setupTimer.cancel();
        if (server) {
            int window = settings.get(ConnectionSettings.WINDOW);
            receiver.window(greeted.accepting() ? Math.min(window, FIRST_WINDOW_BYTES) : window);
        } else if (greeted.accepting()) {
            carrier.loop().schedule(setupTimer, settings.nanos(ConnectionSettings.ACTIVATION_TIMEOUT));
        } else {
            mayActivateEarly = true;
        }
    }

    private void onSetupTimeout() {
        // The loop may have been too busy to look.
        boolean wasGreeted = control.isGreeted();
        path.poll();
        if (wasGreeted) {
            mayActivateEarly = true;
            carrier.wake();
        } else if (!control.isGreeted()) {
            String limit = settings.print(ConnectionSettings.HANDSHAKE_TIMEOUT);
            carrier.fault(new SocketException("no handshake within " + limit + " (netty.rdma.handshakeTimeout)"));
        }
    }

    private void onSwitch(LaneSwitchEvent event) {
        Link link = carrier.links.current();
        details = link == null ? Map.of() : link.details();
        if (settled) {
            carrier.later(() -> {
                if (application != null && onClosed == null) {
                    application.onEvent(event);
                }
            });
        }
    }

    private void visit() {
        if (state != State.RELEASED) {
            actOnFindings();
        }
        if (receiver.isAckUrgent()) {
            // Before user code, which may take long while the peer waits to close.
            carrier.acknowledgeIfDue();
        }
        if (!settled) {
            settle();
        }
        StreamListener app = application;
        if (app != null && settled) {
            carrier.runUserCode();
            read(app);
            carrier.advanceTransfers();
            pump.run();
            if (state == State.RELEASED || pump.hasFailed()) {
                failWrites(app);
            }
        }
        carrier.acknowledgeIfDue();
        finishEndings();
    }

    private void actOnFindings() {
        for (Links.Event event = carrier.links.pollEvent(); event != null; event = carrier.links.pollEvent()) {
            if (event instanceof Links.Failed) {
                // The peer says why before it closes its end of a link, and that may be no failure at all.
                path.poll();
            }
            if (!control.hasEnded() && carrier.fault() == null) {
                control.fire(event);
            }
        }
        IOException fault = carrier.fault();
        if (fault != null) {
            if (!control.hasEnded() && !(fault instanceof ControlBridge.AbortedException)) {
                control.send(new Control.Abort(String.valueOf(fault.getMessage())));
            }
            release(fault instanceof ProtocolException ? brokenProtocol(fault) : fault, false);
        } else if (control.hasEnded() && state == State.OPEN) {
            if (carrier.links.isEmpty() || (receiver.hasEnded() && !carrier.isAwaitingPeer())) {
                endWithSocket();
            } else {
                state = State.DRAINING;
                drain = new LinkDrain(carrier.loop(), receiver, this::endWithSocket);
            }
        }
    }

    private void endWithSocket() {
        IOException reset = null;
        if (!receiver.hasEnded()) {
            IOException cause = control.endCause();
            reset = new SocketException(
                    "ByteStream reset by peer" + (cause == null ? "" : " or lost: " + cause.getMessage()));
            reset.initCause(cause);
        }
        release(reset, false);
    }

    private void settle() {
        Consumer<@Nullable IOException> done = onHandshake;
        if (done != null && (control.isGreeted() || state == State.RELEASED)) {
            onHandshake = null;
            done.accept(control.isGreeted() ? null : failure);
        }
        boolean usable = carrier.isCommitted() || mayActivateEarly;
        if (application != null && (usable || state == State.RELEASED)) {
            settleNow(application, usable ? null : failure);
        }
    }

    private void settleNow(StreamListener app, @Nullable IOException cause) {
        settled = true;
        setupTimer.cancel();
        if (state != State.RELEASED) {
            carrier.meter.start();
        }
        app.onSettled(cause);
    }

    private void read(StreamListener app) {
        if (onClosed == null && (receiver.isReadable() || input() != Input.OPEN)) {
            app.onReadable();
            if (receiver.isReadable() && (app.wantsToRead() || mustDrain())) {
                carrier.wake();
            }
        }
    }

    /** Failing a write closes the channel, so it waits until everything received has been read. */
    private void failWrites(StreamListener app) {
        Throwable cause = pump.failure();
        if (state == State.RELEASED ? receiver.isReadable() : outbox.isHolding()) {
            return;
        }
        if (outbox.hasFlushed() && onClosed == null) {
            outbox.forget();
            app.onWriteFailed(cause != null ? cause : whyGone());
            read(app);
        }
    }

    private void finishEndings() {
        if (onOutputDone != null && (state == State.RELEASED || (carrier.isOutputEnded() && !outbox.isHolding()))) {
            finishOutput();
            carrier.wake();
        }
        if (lingerTimer.isScheduled() && (state == State.RELEASED || carrier.isEndAcknowledged())) {
            lingerTimer.cancel();
            finishClose(false);
        }
    }

    @Override
    public void flush(ChannelOutboundBuffer buffer) {
        pump.flush(buffer);
        if (state == State.RELEASED) {
            carrier.wake();
        }
    }

    /** Copies, releases and completes a small write that no other is ahead of. If it returns false, queue the write. */
    public boolean flush(ByteBuf bytes, ChannelPromise promise) {
        return pump.flush(bytes, promise);
    }

    @Override
    public void readInterestChanged() {
        if (receiver.isReadable()) {
            carrier.wake();
        }
    }

    @Override
    public boolean isReadable() {
        return receiver.isReadable();
    }

    @Override
    public boolean mustDrain() {
        return state == State.RELEASED && (failure != null || outbox.hasFlushed());
    }

    @Override
    public @Nullable ByteBuf read() {
        return receiver.read();
    }

    @Override
    public Input input() {
        if (receiver.isReadable() || (state == State.RELEASED && outbox.hasFlushed())) {
            return Input.OPEN;
        }
        if (receiver.hasEnded() || inputShutDown) {
            return Input.ENDED;
        }
        return state == State.RELEASED ? Input.FAILED : Input.OPEN;
    }

    @Override
    public IOException failure() {
        return whyGone();
    }

    @Override
    public void shutdownInput() {
        inputShutDown = true;
        receiver.discardNew();
        carrier.wake();
    }

    @Override
    public void shutdownOutput(Runnable done) {
        onOutputDone = done;
        pump.finish();
        finishEndings();
    }

    @Override
    public void close(long lingerNs, Runnable done) {
        onClosed = done;
        carrier.loop().hold();
        carrier.beginClose(new ClosedChannelException());
        if (lingerNs == 0) {
            carrier.burst();
            finishClose(true);
            return;
        }
        carrier.loop().schedule(lingerTimer, lingerNs);
        pump.finish();
        finishEndings();
        carrier.wake();
    }

    private void onLingerTimeout() {
        long unconfirmed = carrier.sender.position() - carrier.sender.acked();
        System.getLogger(Endpoint.class.getName())
                .log(
                        Level.WARNING,
                        "Closed a connection whose peer did not confirm its last " + unconfirmed
                                + " bytes within the linger time (netty.rdma.linger or SO_LINGER)");
        finishClose(false);
    }

    private void finishClose(boolean reset) {
        Loop loop = carrier.loop();
        outbox.complete();
        abort(reset);
        Objects.requireNonNull(onClosed).run();
        loop.release();
    }

    @Override
    public void abort(boolean reset) {
        receiver.discardAll();
        release(new ClosedChannelException(), reset);
        carrier.runUserCode();
        finishOutput();
    }

    private void finishOutput() {
        Runnable outputDone = onOutputDone;
        onOutputDone = null;
        if (outputDone != null) {
            outbox.forget();
            outputDone.run();
        }
    }

    private void release(@Nullable IOException cause, boolean reset) {
        if (state == State.RELEASED) {
            return;
        }
        state = State.RELEASED;
        failure = cause;
        setupTimer.cancel();
        if (drain != null) {
            drain.cancel();
        }
        // The socket goes first, so that the peer does not take the link's end for a failure of the lane.
        path.close(reset);
        control.close();
        carrier.release(whyGone());
        carrier.wake();
    }

    private IOException whyGone() {
        return failure != null ? failure : new SocketException("Broken pipe: the peer has closed the connection");
    }

    private static IOException brokenProtocol(IOException cause) {
        IOException broken = new ProtocolException("the peer broke the netty-rdma protocol: " + cause.getMessage());
        broken.initCause(cause);
        return broken;
    }

    @Override
    public Lane lane() {
        return carrier.lane();
    }

    /** Whether the peer has answered in our protocol, if only to refuse. */
    public boolean isPeerOurs() {
        return control.isGreeted() || carrier.fault() instanceof ControlBridge.AbortedException;
    }

    /** Thread-safe. */
    public Map<String, String> laneDetails() {
        return details;
    }

    /** Thread-safe. */
    public Map<Lane, String> laneRefusals() {
        return refusals.texts();
    }

    /** Reads the settings again that can change on a live connection. */
    public void settingsChanged() {
        if (state == State.OPEN && application != null) {
            carrier.applySettings();
            carrier.wake();
        }
    }

    /** Fails the promise, now or later, if the lane cannot be had. */
    public void switchLane(Lane lane, ChannelPromise promise) {
        if (state == State.OPEN && onClosed == null) {
            switcher.request(lane, promise);
        } else {
            promise.tryFailure(whyGone());
        }
    }

    /** Does nothing to a region that is revoked already, as all are once the connection is ending. */
    public void revoke(Exposure region) {
        carrier.oneSided().target().revoke(region);
    }

    /** Returns null once the connection is ending. */
    public @Nullable OneSided oneSided() {
        return state == State.OPEN && onClosed == null ? carrier.oneSided() : null;
    }
}
