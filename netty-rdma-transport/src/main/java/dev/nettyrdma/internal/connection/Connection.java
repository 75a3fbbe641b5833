package dev.nettyrdma.internal.connection;

import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.control.WireupHandler;
import dev.nettyrdma.internal.control.WireupHandler.Greeted;
import dev.nettyrdma.internal.link.ByteStream;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.link.ControlSocket;
import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.StreamListener;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.memory.BufferBudget;
import dev.nettyrdma.internal.netty.WriteQueue;
import dev.nettyrdma.internal.onesided.Exposure;
import dev.nettyrdma.internal.onesided.OneSided;
import dev.nettyrdma.internal.onesided.OneSidedOwner;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stats.Counters;
import dev.nettyrdma.internal.stream.Inbound;
import dev.nettyrdma.internal.stream.Outbound;
import dev.nettyrdma.internal.stream.Sender;
import dev.nettyrdma.internal.trunk.ClientSwitchHandler;
import dev.nettyrdma.internal.trunk.Refusals;
import dev.nettyrdma.internal.trunk.ServerSwitchHandler;
import dev.nettyrdma.internal.trunk.Stream;
import dev.nettyrdma.internal.trunk.SwitchHandler;
import dev.nettyrdma.internal.trunk.Trunk;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelPromise;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.ProtocolException;
import java.net.SocketException;
import java.nio.channels.ClosedChannelException;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One end of a connection that speaks our protocol, from handshake to release. It joins an {@link Inbound} and an
 * {@link Outbound} to a {@link Trunk}, and owns the life cycle.
 *
 * <p>Polls only record what they find, and wake the connection. It acts on that in {@link #process}, which is the one
 * place besides the application's own calls where user code runs.
 */
public final class Connection implements ByteStream {

    /** A loop that has not looked at its sockets for this long may have missed a reset. */
    private static final long STALE_NS = 10_000_000;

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

    private final ControlSocket socket;
    private final Settings settings;
    private final Callbacks callbacks = new Callbacks();
    private final Inbound inbound;
    private final Sender sender;
    private final Outbound outbound;
    private final FrameDispatcher frames;
    private final Trunk trunk;
    private final ControlChannel control;
    private final WireupHandler wireup;
    private final SwitchHandler switcher;
    private final Refusals refusals = new Refusals();
    private final LaneMeter meter = new LaneMeter();
    private final ArrayDeque<Runnable> userCode = new ArrayDeque<>(0);
    private final Timer setupTimer = new Timer(this::onSetupTimeout);

    private State state = State.NEW;
    private long lastSetupStepNs;
    private @Nullable Loop loop;
    private @Nullable Task task;
    private @Nullable StreamListener listener;
    private @Nullable OneSided oneSided;
    private @Nullable LinkDrain drain;
    private @Nullable Linger linger;
    /** Why the connection is ending, unless both ends closed it in good order. */
    private @Nullable IOException failure;

    // Callers that wait for something.
    private @Nullable Consumer<@Nullable IOException> afterHandshake;
    private @Nullable Runnable afterWrites;
    private volatile Exit exit = Exit.NONE;

    /** How far this connection is with the exit of the JVM, which can come in any state. */
    private enum Exit {
        NONE,
        WAITING,
        DONE
    }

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
        inbound = new Inbound(budget);
        sender = new Sender(inbound);
        outbound = new Outbound(callbacks, sender, budget);
        frames =
                new FrameDispatcher(inbound, outbound, sender, () -> isBefore(State.CLOSING) ? ensureOneSided() : null);
        trunk = new Trunk(callbacks, sender, socket, settings, providers);
        control = new ControlChannel(socket, inbound, callbacks);
        List<Lane> lanes = settings.get(ConnectionSettings.LANES);
        wireup = accepting != null ? WireupHandler.server(host, lanes, accepting) : WireupHandler.client(host, lanes);
        switcher = accepting != null
                ? new ServerSwitchHandler(trunk, refusals, lanes)
                : new ClientSwitchHandler(trunk, refusals, lanes);
    }

    // Joining and leaving loops

    /** Answers the hello on the listener's loop, and then holds what arrives as a kernel's backlog would. */
    public void handshake(Loop on, Consumer<@Nullable IOException> done) {
        afterHandshake = done;
        join(on, null, null);
        socket.poll();
    }

    @Override
    public void attach(Loop on, StreamListener channel, WriteQueue writes) {
        join(on, channel, writes);
        if (!isReleased()) {
            switcher.onAttached(settings.get(ConnectionSettings.LANES));
        }
        if (state == State.ACTIVE) {
            meter.start();
        } else if (state == State.AWAITING_LANE) {
            on.schedule(setupTimer, settings.nanos(ConnectionSettings.ACTIVATION_TIMEOUT));
        }
    }

    private void join(Loop on, @Nullable StreamListener channel, @Nullable WriteQueue writes) {
        loop = on;
        task = new Task(this::process);
        listener = channel;
        inbound.attach(on, channel);
        outbound.attach(on, writes);
        useSink(trunk.counters());
        wake();
        if (isReleased()) {
            return;
        }
        settingsChanged();
        try {
            socket.attach(on, control);
        } catch (IOException e) {
            release(e, true);
            return;
        }
        if (state == State.NEW) {
            state = State.HANDSHAKE;
            lastSetupStepNs = on.nanoTime();
            meter.onConnected(lastSetupStepNs);
            control.start(wireup, switcher);
        }
        if (state == State.HANDSHAKE) {
            on.schedule(setupTimer, settings.nanos(ConnectionSettings.HANDSHAKE_TIMEOUT));
        }
        ConnectionSet.of(on).add(this);
    }

    @Override
    public void detach() {
        if (!isReleased() && control.hasEnded()) {
            trunk.drain();
            endWithSocket();
        } else if (!isReleased()) {
            switcher.onDetaching();
            // What the link gave back was reported as written, so it must not wait for the next loop.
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
        ConnectionSet.of(loop()).remove(this);
        inbound.attach(null, null);
        outbound.attach(null, null);
        Objects.requireNonNull(task).cancel();
        task = null;
        listener = null;
        loop = null;
    }

    /** Reads the settings again that can change on a live connection. */
    public void settingsChanged() {
        if (listener != null && !isReleased()) {
            inbound.configure(settings);
            outbound.configure(settings);
            wake();
        }
    }

    private void useSink(Counters counters) {
        sender.use(isReleased() ? null : trunk.sink(), counters);
        inbound.use(counters);
        meter.moveTo(counters);
    }

    private void onSetupTimeout() {
        if (state == State.AWAITING_LANE) {
            state = State.READY;
            wake();
        } else if (state == State.HANDSHAKE) {
            String limit = settings.print(ConnectionSettings.HANDSHAKE_TIMEOUT);
            fault(new SocketException("no handshake within " + limit + " (netty.rdma.handshakeTimeout)"));
        }
    }

    // Acting on what the polls found

    private void wake() {
        if (loop != null && task != null) {
            loop.defer(task);
        }
    }

    private void process() {
        if (!isReleased()) {
            processTransportEvents();
        }
        if (inbound.isAckUrgent()) {
            // Before user code, which may take long while the peer waits to close.
            acknowledgeIfDue();
        }
        if (state != State.ACTIVE) {
            settle();
        }
        if (listener != null && !isBefore(State.ACTIVE)) {
            runUserCode();
            read();
            sendOneSided();
            outbound.write();
        } else {
            outbound.transmit();
        }
        acknowledgeIfDue();
        if (state != State.ACTIVE || afterWrites != null || exit == Exit.WAITING) {
            processEndings();
        }
    }

    private void processTransportEvents() {
        for (Trunk.Event event = trunk.pollEvent(); event != null; event = trunk.pollEvent()) {
            if (event instanceof Trunk.Failed) {
                // The peer says why on the socket before it closes its end of a link, and that may be no failure at
                // all.
                socket.poll();
            }
            if (!control.hasEnded() && failure == null) {
                control.fire(event);
            }
        }
        if (failure == null && control.hasEnded() && drain == null) {
            boolean inFlight = trunk.drain();
            boolean awaited =
                    !inbound.hasEnded() || outbound.isHolding() || (oneSided != null && oneSided.isAwaitingPeer());
            if (inFlight && awaited) {
                drain = new LinkDrain(loop(), inbound, this::endWithSocket);
            } else {
                endWithSocket();
            }
        }
        if (failure != null && !isReleased()) {
            if (!(failure instanceof ControlChannel.AbortedException)) {
                control.send(new Control.Abort(String.valueOf(failure.getMessage())));
            }
            release(failure, false);
        }
    }

    /** Tells the listener's backlog, or the channel, how setting up ended. */
    private void settle() {
        Consumer<@Nullable IOException> done = afterHandshake;
        if (done != null && !isBefore(State.AWAITING_LANE)) {
            afterHandshake = null;
            done.accept(control.isGreeted() ? null : failure);
        }
        if (listener != null && !isBefore(State.READY)) {
            if (state == State.READY) {
                state = State.ACTIVE;
                setupTimer.cancel();
                meter.start();
            }
            listener.onSettled(state == State.REFUSED ? failure : null);
        }
    }

    private void runUserCode() {
        for (Runnable next = userCode.poll(); next != null; next = userCode.poll()) {
            next.run();
        }
    }

    private void read() {
        StreamListener channel = listener;
        if (channel != null && linger == null && isReadable()) {
            channel.onReadable();
            // A read loop is bounded, so that other channels get their turn.
            if (isReadable() && channel.wantsToRead()) {
                wake();
            }
        }
    }

    private void sendOneSided() {
        if (oneSided != null && !outbound.isStopped()) {
            oneSided.advance();
            if (oneSided.hasOutput()) {
                outbound.transmit(oneSided::fill);
            }
        }
    }

    private void acknowledgeIfDue() {
        if (loop != null && !outbound.isStopped()) {
            sender.acknowledgeIfDue(socket, loop.selectedNs());
        }
    }

    private void processEndings() {
        if (state == State.CLOSING && outbound.isEndAcknowledged()) {
            release(new ClosedChannelException(), false);
        }
        if (isReleased() || outbound.isFinished()) {
            runAfterWrites();
        }
        if (linger != null && isReleased()) {
            linger.finish();
        } else if (linger != null) {
            linger.onProgress(sender.peerProgress());
        } else if (isReleased() && listener != null && outbound.hasWrites()) {
            // Failing a write closes the channel, so the application first reads all that came.
            listener.onReadable();
            if (listener != null && outbound.hasWrites()) {
                listener.onWriteFailed(whyGone());
            }
        }
        if (exit == Exit.WAITING && outbound.isDelivered()) {
            if (state == State.ACTIVE && !outbound.hasWrites() && !outbound.isFinished()) {
                control.send(new Control.Exiting(sender.offset()));
            }
            exit = Exit.DONE;
        }
    }

    // The channel's calls

    @Override
    public void flush() {
        if (isReleased()) {
            wake();
        } else {
            outbound.flush();
        }
    }

    @Override
    public void readInterestChanged() {
        if (isReadable()) {
            wake();
        }
    }

    @Override
    public boolean isReadable() {
        return inbound.isReadable() || inbound.isShutDown() || isReleased();
    }

    @Override
    public boolean isHungUp() {
        return inbound.isEndVisible() || (isReleased() && (!inbound.hasEnded() || outbound.hasWrites()));
    }

    @Override
    public @Nullable ByteBuf pollBuffer() {
        return inbound.pollBuffer();
    }

    @Override
    public int read(ByteBuf into) throws IOException {
        if (inbound.isReadable()) {
            return inbound.read(into);
        }
        if (!inbound.isShutDown() && isReleased()) {
            throw whyGone();
        }
        return inbound.isShutDown() ? -1 : 0;
    }

    @Override
    public void shutdownInput() {
        inbound.discardNew();
        wake();
    }

    @Override
    public void finishWrites() {
        outbound.finish();
        wake();
    }

    @Override
    public void shutdownOutput() {
        finishWrites();
    }

    @Override
    public void afterWrites(Runnable action) {
        Runnable earlier = afterWrites;
        afterWrites = earlier == null
                ? action
                : () -> {
                    earlier.run();
                    action.run();
                };
        if (isReleased() || outbound.isFinished()) {
            runAfterWrites();
        }
    }

    private void runAfterWrites() {
        Runnable action = afterWrites;
        afterWrites = null;
        if (action != null) {
            action.run();
        }
    }

    @Override
    public boolean isResetOnClose(int soLinger) {
        return lingerNs(soLinger) == 0;
    }

    @Override
    public boolean mustLinger(int soLinger) {
        return state == State.ACTIVE && !outbound.isEndAcknowledged();
    }

    private long lingerNs(int soLinger) {
        return soLinger >= 0 ? TimeUnit.SECONDS.toNanos(soLinger) : settings.nanos(ConnectionSettings.LINGER);
    }

    @Override
    public void close(int soLinger, Runnable done) {
        state = State.CLOSING;
        linger = new Linger(loop(), lingerNs(soLinger), soLinger > 0, this::onLingerTimeout, () -> abort(false), done);
        linger.onProgress(sender.peerProgress());
        inbound.discardAll();
        if (oneSided != null) {
            oneSided.beginClose(new ClosedChannelException());
        }
        if (!sender.hasSink() && outbound.hasNoPayload()) {
            // An end mark alone is no payload, so it need not wait for a lane.
            sender.use(socket, sender.counters());
        }
        wake();
    }

    /** Returns whether to go on. Not if that gains nothing, or if the adapter would read buffers whose writes fail now. */
    private boolean onLingerTimeout() {
        System.getLogger(Connection.class.getName())
                .log(
                        Level.WARNING,
                        "Closed a connection whose peer did not confirm its last " + outbound.unconfirmedBytes()
                                + " bytes within the linger time (netty.rdma.linger or SO_LINGER)");
        return outbound.isFinished() && !outbound.isDelivered();
    }

    @Override
    public void abort(boolean reset) {
        // Coalesced writes were reported as written.
        if (state == State.ACTIVE && loop != null) {
            outbound.transmit();
        }
        inbound.discardAll();
        release(new ClosedChannelException(), reset);
        runUserCode();
        runAfterWrites();
        if (linger != null) {
            linger.finish();
        }
    }

    @Override
    public @Nullable IOException writeFailure() {
        return outbound.isStopped() ? whyGone() : null;
    }

    // Ending

    /** Ends the connection, at the next {@link #process}. */
    private void fault(IOException cause) {
        if (failure == null && !isReleased()) {
            failure = cause;
            outbound.stop();
            wake();
        }
    }

    private void endWithSocket() {
        inbound.onDisconnected();
        release(failure != null ? failure : inbound.hasEnded() ? null : control.resetException(), false);
    }

    private void release(@Nullable IOException cause, boolean reset) {
        if (isReleased()) {
            return;
        }
        state = isBefore(State.READY) ? State.REFUSED : State.RELEASED;
        failure = cause instanceof ProtocolException ? brokenProtocol(cause) : cause;
        setupTimer.cancel();
        if (drain != null) {
            drain.cancel();
        }
        meter.stop();
        // The socket goes first, so that the peer does not take the link's end for a failure of the lane.
        control.close(reset);
        if (oneSided != null) {
            oneSided.close(whyGone());
        }
        trunk.close();
        outbound.release();
        inbound.release();
        if (loop != null) {
            ConnectionSet.of(loop).remove(this);
        }
        wake();
    }

    private IOException whyGone() {
        return failure != null ? failure : new SocketException("Broken pipe: the peer has closed the connection");
    }

    private static IOException brokenProtocol(IOException cause) {
        IOException broken = new ProtocolException("the peer broke the netty-rdma protocol: " + cause.getMessage());
        broken.initCause(cause);
        return broken;
    }

    // The exit of the JVM: see ExitHook

    void beginExit() {
        exit = Exit.WAITING;
        outbound.beginExit();
        inbound.ackAgain();
        wake();
    }

    /** Does the loop's work on the hook's thread, where no user code may run. */
    void pollForExit() {
        listener = null;
        inbound.attach(loop, null);
        socket.poll();
        wake();
    }

    boolean isExitPending() {
        return exit != Exit.DONE;
    }

    boolean isDelivered() {
        return outbound.isDelivered();
    }

    long peerProgress() {
        return sender.acked();
    }

    // Lanes and one-sided transfers

    @Override
    public Lane lane() {
        return trunk.lane();
    }

    /** Thread-safe. */
    public Map<String, String> laneDetails() {
        return trunk.details();
    }

    /** Thread-safe. */
    public Map<Lane, String> laneRefusals() {
        return refusals.texts();
    }

    /** Returns when setting up began, or last heard from the peer. */
    public long lastSetupStepNs() {
        return lastSetupStepNs;
    }

    /** Whether the peer has answered in our protocol, if only to refuse. */
    public boolean isPeerOurs() {
        return control.isGreeted() || failure instanceof ControlChannel.AbortedException;
    }

    /** Fails the promise, now or later, if the lane cannot be had. */
    public void switchLane(Lane lane, ChannelPromise promise) {
        if (isUsable()) {
            switcher.request(lane, promise);
        } else {
            promise.tryFailure(whyGone());
        }
    }

    /** Does nothing to a region that is revoked already, as all are once the connection is ending. */
    public void revoke(Exposure region) {
        ensureOneSided().target().revoke(region);
    }

    /** Returns null once the connection is ending. */
    public @Nullable OneSided oneSided() {
        return isUsable() ? ensureOneSided() : null;
    }

    private OneSided ensureOneSided() {
        if (oneSided == null) {
            oneSided = new OneSided(callbacks, sender, inbound);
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

    private Loop loop() {
        return Objects.requireNonNull(loop, "the connection is on no event loop");
    }

    /** What the connection's parts may ask of it. Only {@link #onWriteFailed} runs user code. */
    private final class Callbacks implements Stream, Outbound.Owner, ControlChannel.Owner, OneSidedOwner {
        @Override
        public Loop loop() {
            return Connection.this.loop();
        }

        @Override
        public void wake() {
            Connection.this.wake();
        }

        @Override
        public void later(Runnable action) {
            userCode.add(action);
            wake();
        }

        @Override
        public void fault(IOException cause) {
            Connection.this.fault(cause);
        }

        @Override
        public boolean hasFault() {
            return failure != null;
        }

        @Override
        public void onFrame(Link link, long frame, int length) {
            receive(link, frame, length);
        }

        @Override
        public int onSocketFrame(long frame, int length) {
            if (isBefore(State.READY) && Frame.type(frame) == Frame.CONTROL) {
                lastSetupStepNs = loop().nanoTime();
            }
            return receive(null, frame, length);
        }

        private int receive(@Nullable Link from, long frame, int length) {
            wake();
            try {
                return failure == null ? frames.dispatch(from, frame, length) : 0;
            } catch (ProtocolException e) {
                fault(e);
            } catch (OutOfMemoryError e) {
                fault(new IOException(
                        "no direct memory is left for received bytes; raise -XX:MaxDirectMemorySize," + " or lower "
                                + BufferBudget.BUFFER_MEMORY.property() + " or the window",
                        e));
            } catch (RuntimeException | Error e) {
                fault(new IOException("could not take in a frame: " + e, e));
            }
            return 0;
        }

        @Override
        public void onGreeted(Greeted greeted) {
            setupTimer.cancel();
            state = State.AWAITING_LANE;
            if (afterHandshake != null) {
                inbound.configureFirstWindow(settings, greeted.accepting());
            } else if (greeted.accepting()) {
                loop().schedule(setupTimer, settings.nanos(ConnectionSettings.ACTIVATION_TIMEOUT));
            } else {
                // No lane comes until the server's application accepts, and a TCP connect would not wait for that.
                state = State.READY;
            }
        }

        @Override
        public void onSocketEnd() {
            outbound.stop();
            if (oneSided != null) {
                oneSided.stopPulling();
            }
            wake();
        }

        @Override
        public void onWritable() {
            if (oneSided != null && oneSided.hasOutput() && !outbound.isStopped()) {
                outbound.transmit(oneSided::fill);
            }
            outbound.transmit();
            wake();
        }

        @Override
        public void writeProbe(long frame) {
            inbound.writeProbe(frame);
        }

        @Override
        public void onSinkChanged(@Nullable LaneSwitchEvent event) {
            useSink(trunk.counters());
            inbound.ackAgain();
            outbound.onLinkChange(trunk.generation());
            if (oneSided != null) {
                oneSided.onLinkChange();
            }
            if (event != null && state == State.ACTIVE) {
                later(() -> {
                    if (listener != null && linger == null) {
                        listener.onEvent(event);
                    }
                });
            }
            wake();
        }

        @Override
        public void onCommitted(boolean fallenBack) {
            meter.onCommitted(fallenBack, loop().nanoTime());
            if (state == State.AWAITING_LANE) {
                state = State.READY;
            }
        }

        @Override
        public void checkForReset() {
            if (loop().nanoTime() - loop().selectedNs() > STALE_NS) {
                socket.poll();
            }
        }

        @Override
        public void requestCredit(long finalOffset) {
            control.send(new Control.Closing(finalOffset));
        }

        @Override
        public void onWriteFailed(Throwable cause) {
            if (listener != null) {
                listener.onWriteFailed(cause);
            }
        }

        @Override
        public int generation() {
            return trunk.generation();
        }

        @Override
        public @Nullable DirectAccess direct() {
            return sender.direct();
        }
    }
}
