package dev.nettyrdma.internal.connection;

import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.control.WireupHandler;
import dev.nettyrdma.internal.control.WireupHandler.HandshakeDone;
import dev.nettyrdma.internal.link.ByteStream;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.link.ControlSocket;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.StreamLink;
import dev.nettyrdma.internal.link.StreamListener;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.memory.BufferBudget;
import dev.nettyrdma.internal.netty.WriteQueue;
import dev.nettyrdma.internal.onesided.Exposure;
import dev.nettyrdma.internal.onesided.OneSided;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stats.Counters;
import dev.nettyrdma.internal.stream.Inbound;
import dev.nettyrdma.internal.stream.Outbound;
import dev.nettyrdma.internal.stream.Sender;
import dev.nettyrdma.internal.stream.StreamContext;
import dev.nettyrdma.internal.trunk.ClientSwitchHandler;
import dev.nettyrdma.internal.trunk.Refusals;
import dev.nettyrdma.internal.trunk.Route;
import dev.nettyrdma.internal.trunk.RouteListener;
import dev.nettyrdma.internal.trunk.ServerSwitchHandler;
import dev.nettyrdma.internal.trunk.SwitchHandler;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelPromise;
import java.io.IOException;
import java.net.ProtocolException;
import java.net.SocketException;
import java.nio.channels.ClosedChannelException;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.UUID;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One end of a connection that speaks our protocol, from handshake to release. It joins an {@link Inbound} and an
 * {@link Outbound} to a {@link Route}, and owns the life cycle.
 *
 * <p>Polls only record what they find, and wake the connection. It acts on that in {@link #process}, which is the one
 * place besides the application's own calls where user code runs.
 */
public final class Connection implements ByteStream, RouteListener {
    /** In the order that a connection goes through them. */
    private enum State {
        NEW,
        /** Hello and welcome are being exchanged. */
        HANDSHAKE,
        /** The first lane is being built. */
        AWAITING_LANE,
        /** The channel may become active, and has not been told yet. */
        READY,
        ACTIVE,
        /** The channel is closed, and the peer has yet to confirm the last bytes. */
        CLOSING,
        /** Socket and links are gone. What was received can still be read. */
        RELEASED,
        /** As {@link #RELEASED}, for a connection that never became {@link #READY}. */
        REFUSED
    }

    final ExitDrain exitDrain;

    private final ControlSocket socket;
    private final Settings settings;
    private final StreamContext context = new StreamContext(this::process);
    private final Inbound inbound;
    private final Sender sender;
    private final Outbound outbound;
    private final FrameDispatcher frames;
    private final Route route;
    private final ControlPipeline control;
    private final WireupHandler wireup;
    private final SwitchHandler switcher;
    private final Refusals refusals = new Refusals();
    private final LaneMeter meter = new LaneMeter();
    private final Timer setupTimer = new Timer(this::onSetupTimeout);
    private final ArrayDeque<Runnable> afterWrites = new ArrayDeque<>(0);

    private final Queue<Exposure> announced = new ConcurrentLinkedQueue<>();
    private State state = State.NEW;
    private @Nullable Consumer<@Nullable IOException> afterHandshake;
    private @Nullable OneSided oneSided;
    private @Nullable LinkDrain drain;
    private @Nullable Linger linger;
    /** Why the connection was released. */
    private @Nullable IOException failure;

    /**
     * Makes one end. A server starts with {@link #handshake}, a client with {@link #attach}.
     *
     * @param accepting null on a client; on a server, whether the application is taking connections now
     */
    public Connection(
            ControlSocket socket,
            Settings settings,
            Map<Lane, LaneProvider> providers,
            UUID host,
            BufferBudget budget,
            @Nullable BooleanSupplier accepting) {
        this.socket = socket;
        this.settings = settings;
        inbound = new Inbound(context, budget);
        sender = new Sender(inbound);
        outbound = new Outbound(context, sender, budget, socket::poll, this::send);
        frames = new FrameDispatcher(
                context, inbound, outbound, sender, () -> isBefore(State.CLOSING) ? ensureOneSided() : null);
        route = new Route(this, context, sender, socket, settings, providers);
        control = new ControlPipeline(socket, inbound, context, frames, this::onHandshakeDone, this::onSocketEnd);
        exitDrain = new ExitDrain(context, settings, inbound, outbound, control);
        List<Lane> lanes = settings.get(ConnectionSettings.LANES);
        wireup = accepting != null
                ? WireupHandler.server(host, lanes, accepting)
                : WireupHandler.client(host, lanes, route::nameLoop);
        switcher = accepting != null
                ? new ServerSwitchHandler(route, refusals, lanes)
                : new ClientSwitchHandler(route, refusals, lanes);
    }

    // Setting up, and moving between loops

    /** Answers the hello on the listener's loop, and then holds what arrives as a kernel's backlog would. */
    public void handshake(Loop loop, Consumer<@Nullable IOException> done) {
        afterHandshake = done;
        join(loop, null);
        socket.poll();
    }

    @Override
    public void attach(Loop loop, StreamListener listener, WriteQueue writes) {
        outbound.attach(writes);
        join(loop, listener);
        if (!isReleased()) {
            switcher.onAttached(settings.get(ConnectionSettings.LANES));
        }
        if (state == State.ACTIVE) {
            meter.start();
        } else if (state == State.AWAITING_LANE) {
            loop.schedule(setupTimer, settings.nanos(ConnectionSettings.ACTIVATION_TIMEOUT));
        }
    }

    private void join(Loop loop, @Nullable StreamListener listener) {
        context.attach(loop, listener);
        useSink(route.counters());
        if (isReleased()) {
            return;
        }
        settingsChanged();
        try {
            socket.attach(loop, control);
        } catch (IOException e) {
            release(e, true);
            return;
        }
        if (state == State.NEW) {
            state = State.HANDSHAKE;
            meter.onConnected(loop.nanoTime());
            control.start(wireup, switcher);
        }
        if (state == State.HANDSHAKE) {
            loop.schedule(setupTimer, settings.nanos(ConnectionSettings.HANDSHAKE_TIMEOUT));
        }
        ConnectionSet.of(loop).add(this);
    }

    @Override
    public void detach() {
        if (!isReleased() && control.hasEnded()) {
            route.drain();
            releaseAfterSocket();
        } else if (!isReleased()) {
            switcher.onDetaching();
            // Send the closed link's unacknowledged bytes again now: their promises have already succeeded.
            outbound.transmit();
            acknowledgeIfDue();
            socket.detach();
        }
        if (oneSided != null) {
            oneSided.onLeavingLoop();
        }
        setupTimer.cancel();
        meter.stop();
        // Counters have one writer, their loop.
        useSink(new Counters(lane(), Counters.NO_DEVICE));
        ConnectionSet.of(context.loop()).remove(this);
        outbound.attach(null);
        exitDrain.check();
        context.detach();
    }

    /** Reads the settings again that can change on a live connection. */
    public void settingsChanged() {
        if (context.listener() != null && !isReleased()) {
            inbound.configure(settings, control.peerHasSendBuffer());
            outbound.configure(settings);
            context.wake();
        }
    }

    private void onHandshakeDone(HandshakeDone greeted) {
        setupTimer.cancel();
        state = State.AWAITING_LANE;
        if (afterHandshake != null) {
            inbound.configureFirstWindow(settings, greeted.accepting(), control.peerHasSendBuffer());
            return;
        }
        inbound.configure(settings, control.peerHasSendBuffer());
        if (greeted.accepting()) {
            context.loop().schedule(setupTimer, settings.nanos(ConnectionSettings.ACTIVATION_TIMEOUT));
        } else {
            // No lane comes until the server's application accepts, and a TCP connect would not wait for that.
            state = State.READY;
        }
    }

    private void onSetupTimeout() {
        if (state == State.AWAITING_LANE) {
            state = State.READY;
            context.wake();
        } else if (state == State.HANDSHAKE) {
            String limit = settings.print(ConnectionSettings.HANDSHAKE_TIMEOUT);
            context.fault(new SocketException("no handshake within " + limit + " (netty.rdma.handshakeTimeout)"));
        }
    }

    /** See {@link ControlPipeline#lastStepNs}. */
    public long lastSetupStepNs() {
        return control.lastStepNs();
    }

    /** Whether the peer has answered in our protocol, if only to refuse. */
    public boolean peerSpeaksProtocol() {
        return control.isHandshakeDone() || context.fault() instanceof ControlPipeline.AbortedException;
    }

    // The route's calls

    @Override
    public void onFrame(StreamLink link, long frame, int length) {
        socket.onTrafficElsewhere();
        frames.onFrame(link, frame, length);
    }

    @Override
    public void onWritable() {
        transmitOneSided();
        outbound.transmit();
        // Now, so that the trunk sees whether the room is used up.
        acknowledgeIfDue();
        context.wake();
    }

    @Override
    public void writeProbe(long frame, long nonce) {
        inbound.writeProbe(frame, nonce);
    }

    @Override
    public void onSinkChanged(@Nullable LaneSwitchEvent event) {
        useSink(route.counters());
        inbound.ackAgain();
        if (oneSided != null) {
            oneSided.onLinkChange();
        }
        if (event != null && state == State.ACTIVE) {
            context.later(() -> {
                StreamListener listener = context.listener();
                if (listener != null && linger == null) {
                    listener.onEvent(event);
                }
            });
        }
        context.wake();
    }

    @Override
    public void onRailsChanged(boolean lost) {
        useSink(route.counters());
        if (lost) {
            inbound.ackAgain();
        } else {
            inbound.ackIfOwed();
        }
        if (oneSided != null) {
            oneSided.onRailsChanged(lost);
        }
        context.wake();
    }

    private void useSink(Counters counters) {
        sender.use(isReleased() ? null : route.sink(), route.isBypassing() ? socketCounters() : counters);
        if (sender.isLinkWaiting() && route.mayStayOnSocket()) {
            sender.useUntilAcknowledged(socket, socketCounters());
        }
        context.onLinkChange(route.generation(), isReleased() ? null : route.direct());
        inbound.use(counters);
        meter.moveTo(counters);
    }

    private Counters socketCounters() {
        return context.loop().stats().of(Lane.TCP, Counters.NO_DEVICE);
    }

    @Override
    public void onCommitted(boolean fallenBack) {
        meter.onCommitted(fallenBack, context.loop().nanoTime());
        if (state == State.AWAITING_LANE) {
            state = State.READY;
        }
    }

    // Acting on what the polls found

    private void process() {
        if (!isReleased()) {
            processTransportEvents();
        }
        if (inbound.isAckUrgent()) {
            // Before user code, which may take long while the peer waits to close.
            acknowledgeIfDue();
        }
        if (state != State.ACTIVE) {
            reportSetup();
        }
        StreamListener listener = context.listener();
        if (listener != null && !isBefore(State.ACTIVE)) {
            processChannel(listener);
        } else {
            outbound.transmit();
        }
        acknowledgeIfDue();
        if (state == State.CLOSING && outbound.isEndAcknowledged()) {
            release(new ClosedChannelException(), false);
        }
        continueClosing();
        exitDrain.check();
    }

    private void processTransportEvents() {
        for (Route.Event event = route.pollEvent(); event != null; event = route.pollEvent()) {
            if (event instanceof Route.Failed) {
                // The peer may have closed its end on purpose, and then has said so on the socket.
                socket.poll();
            }
            if (!control.hasEnded() && context.fault() == null) {
                control.fire(event);
            }
        }
        IOException fault = context.fault();
        if (fault != null) {
            control.sendAbort(fault);
            release(fault, false);
        } else if (control.hasEnded() && drain == null) {
            boolean inFlight = route.drain();
            if (inFlight
                    && (!inbound.hasEnded()
                            || outbound.isAwaitingPeer()
                            || (oneSided != null && oneSided.isAwaitingPeer()))) {
                drain = new LinkDrain(context.loop(), inbound, this::releaseAfterSocket);
            } else {
                releaseAfterSocket();
            }
        }
    }

    /** Tells the listener's backlog, or the channel, how setting up ended. */
    private void reportSetup() {
        Consumer<@Nullable IOException> done = afterHandshake;
        if (done != null && !isBefore(State.AWAITING_LANE)) {
            afterHandshake = null;
            done.accept(control.isHandshakeDone() ? null : failure);
        }
        StreamListener listener = context.listener();
        if (listener != null && !isBefore(State.READY)) {
            if (state == State.READY) {
                state = State.ACTIVE;
                setupTimer.cancel();
                meter.start();
            }
            listener.onSetupDone(state == State.REFUSED ? failure : null);
        }
    }

    private void processChannel(StreamListener listener) {
        context.runLater();
        if (failure != null && outbound.hasWrites()) {
            // Those that the peer acknowledged before it went succeed first.
            outbound.write();
            if (outbound.hasWrites()) {
                listener.onWriteFailed(failure);
            }
        }
        if (inbound.isReadable()) {
            listener.onReadable();
            // A read loop is bounded, so that other channels get their turn.
            if (inbound.isReadable() && listener.wantsToRead()) {
                context.wake();
            }
        }
        if (oneSided != null && !outbound.isStopped()) {
            oneSided.advance();
            transmitOneSided();
        }
        outbound.write();
    }

    private void transmitOneSided() {
        if (oneSided != null && oneSided.hasOutput()) {
            outbound.transmitOperations(oneSided::fill);
        }
    }

    private void acknowledgeIfDue() {
        if (context.isAttached() && !outbound.isStopped()) {
            sender.acknowledgeIfDue(socket);
        }
    }

    // The channel's calls

    @Override
    public void flush() {
        if (isReleased()) {
            context.wake();
        } else {
            outbound.flush();
            exitDrain.check();
        }
    }

    @Override
    public boolean mayUseZeroCopy(int bytes) {
        return outbound.mayUseZeroCopy(bytes);
    }

    @Override
    public void readInterestChanged() {
        if (inbound.isReadable()) {
            context.wake();
        }
    }

    @Override
    public boolean isReadable() {
        return inbound.isReadable();
    }

    @Override
    public boolean isHungUp() {
        // A write to a peer that is gone closes the channel, so what that peer sent must be read first.
        return inbound.isHungUp() || (isReleased() && outbound.hasWrites());
    }

    @Override
    public @Nullable ByteBuf pollBuffer() {
        return inbound.pollBuffer();
    }

    @Override
    public int read(ByteBuf into) throws IOException {
        return inbound.read(into);
    }

    @Override
    public @Nullable IOException writeFailure() {
        return failure;
    }

    // Closing

    @Override
    public void shutdownInput() {
        inbound.discardNew();
        context.wake();
    }

    @Override
    public void shutdownOutput() {
        finishWrites();
    }

    @Override
    public void finishWrites() {
        outbound.finish();
        context.wake();
    }

    @Override
    public void send(Control message) {
        if (control.isHandshakeDone()) {
            control.send(message);
        }
    }

    @Override
    public void afterWrites(Runnable action) {
        afterWrites.add(action);
        continueClosing();
    }

    @Override
    public boolean isResetOnClose(int soLinger) {
        return lingerNs(soLinger) == 0;
    }

    @Override
    public boolean mustLinger(int soLinger) {
        return isBefore(State.CLOSING) && !outbound.isEndAcknowledged();
    }

    private long lingerNs(int soLinger) {
        return soLinger >= 0 ? TimeUnit.SECONDS.toNanos(soLinger) : settings.nanos(ConnectionSettings.LINGER);
    }

    @Override
    public void close(int soLinger, Runnable done) {
        state = State.CLOSING;
        setupTimer.cancel();
        linger = new Linger(context.loop(), lingerNs(soLinger), soLinger > 0, outbound, () -> abort(false), done);
        inbound.discardAll();
        if (oneSided != null) {
            oneSided.beginClose(new ClosedChannelException());
        }
        if (!sender.hasSink() && outbound.hasNoPayload()) {
            // An end mark alone is no payload, so it need not wait for a lane.
            sender.use(socket, sender.counters());
        }
        context.wake();
    }

    private void continueClosing() {
        while (!afterWrites.isEmpty() && (isReleased() || outbound.completesNoMoreWrites())) {
            afterWrites.remove().run();
        }
        if (linger != null && isReleased()) {
            linger.finish();
        } else if (linger != null) {
            linger.checkProgress();
        }
    }

    @Override
    public void abort(boolean reset) {
        if (state == State.ACTIVE && context.isAttached()) {
            // Writes that were coalesced have been reported as written.
            outbound.transmit();
        }
        inbound.discardAll();
        release(new ClosedChannelException(), reset);
        context.runLater();
        continueClosing();
    }

    private void onSocketEnd() {
        outbound.stop();
        if (oneSided != null) {
            oneSided.stopPulling();
        }
    }

    private void releaseAfterSocket() {
        inbound.onDisconnected();
        IOException cause = inbound.hasEnded()
                ? new SocketException("Broken pipe: the peer has closed the connection")
                : control.resetException();
        release(Objects.requireNonNullElse(context.fault(), cause), false);
    }

    private void release(IOException cause, boolean reset) {
        if (isReleased()) {
            return;
        }
        // If the peer closed cleanly before there was a lane, the connect still succeeds.
        state = isBefore(State.READY) && !inbound.hasEnded() ? State.REFUSED : State.RELEASED;
        IOException why = cause;
        if (cause instanceof ProtocolException) {
            why = new ProtocolException("the peer broke the netty-rdma protocol: " + cause.getMessage());
            why.initCause(cause);
        }
        failure = why;
        setupTimer.cancel();
        if (drain != null) {
            drain.cancel();
        }
        meter.stop();
        // The socket goes first, so that the peer does not take the link's end for a failure of the lane.
        control.close(reset);
        if (oneSided != null) {
            oneSided.beginClose(why);
        }
        route.close();
        if (oneSided != null) {
            oneSided.close();
        }
        context.onLinkChange(route.generation(), null);
        outbound.release();
        inbound.release(why);
        if (context.isAttached()) {
            ConnectionSet.of(context.loop()).remove(this);
        }
        context.wake();
    }

    // Lanes and one-sided transfers

    @Override
    public Lane lane() {
        return route.lane();
    }

    /** Thread-safe. */
    public Map<String, String> laneDetails() {
        return route.details();
    }

    /** Thread-safe. */
    public Map<Lane, String> laneRefusals() {
        return refusals.texts();
    }

    /** Fails the promise, now or later, if the lane cannot be had. */
    public void switchLane(Lane lane, ChannelPromise promise) {
        if (isUsable()) {
            switcher.request(lane, promise);
        } else {
            promise.tryFailure(failure != null ? failure : new ClosedChannelException());
        }
    }

    /**
     * Tells of a region whose exposure is on its way to the loop. The peer may get the token by another way, and be
     * faster. Thread-safe.
     */
    public void announce(Exposure region) {
        announced.add(region);
    }

    /** Does nothing to a region that is revoked already, as all are once the connection is ending. */
    public void revoke(Exposure region) {
        ensureOneSided().target().revoke(region);
    }

    /** Returns null once the connection is ending. */
    public @Nullable OneSided oneSided() {
        // An adapter serves a transfer without a frame.
        socket.onTrafficElsewhere();
        return isUsable() ? ensureOneSided() : null;
    }

    private OneSided ensureOneSided() {
        if (oneSided == null) {
            oneSided = new OneSided(context, sender, inbound);
        }
        for (Exposure region; isUsable() && (region = announced.poll()) != null; ) {
            oneSided.target().expose(region);
        }
        return oneSided;
    }

    private boolean isUsable() {
        return isBefore(State.CLOSING) && !control.hasEnded();
    }

    private boolean isReleased() {
        return !isBefore(State.RELEASED);
    }

    private boolean isBefore(State other) {
        return state.compareTo(other) < 0;
    }
}
