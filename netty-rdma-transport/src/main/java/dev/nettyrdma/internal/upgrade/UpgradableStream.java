package dev.nettyrdma.internal.upgrade;

import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.internal.connection.Connection;
import dev.nettyrdma.internal.lane.tcp.MarkerFilter;
import dev.nettyrdma.internal.lane.tcp.PlainConnection;
import dev.nettyrdma.internal.lane.tcp.PlainReader;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.link.ByteStream;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.link.StreamListener;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.memory.BufferBudget;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.netty.WriteQueue;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.buffer.ByteBuf;
import java.io.IOException;
import java.nio.channels.ClosedChannelException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.EnumMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A stream that starts as a {@link PlainConnection} and may hand its socket to a {@link Connection}.
 *
 * <p>The client ends its plain bytes with a marker, the server answers with its own, and the usual hello follows. From
 * its marker until the connection is active, an end's writes stay in the channel's queue, and calls that end the output
 * wait behind them. Bytes that came before the peer's marker are held, and read first.
 */
public abstract sealed class UpgradableStream implements ByteStream permits ClientUpgrade, ServerUpgrade {
    /** Makes the connection that takes the socket over. */
    public interface ConnectionFactory {
        Connection open(Settings settings) throws IOException;
    }

    enum State {
        /** Nothing of ours has been sent on the socket. */
        PLAIN,
        /** This end's marker is sent, and the peer's next step is due. */
        SWITCHING,
        /** The connection has the socket, or is about to, and is building its first lane. */
        OPENING,
        UPGRADED,
        /** Plain for good. */
        SETTLED,
        CLOSED
    }

    /** The most that is read ahead of a paused application at once, which is more than two sockets hold by default. */
    static final long MAX_READ_AHEAD_BYTES = 16 << 20;

    /** Writes wait while the first lane is built, so that gets less time than a connect would give it. */
    private static final Duration LANE_WAIT = Duration.ofMillis(500);

    final NativeSocket socket;
    final Settings settings;
    final PlainConnection plain;
    final MarkerFilter filter;
    final long startNs = System.nanoTime();

    private final PlainReader reader;
    private final ConnectionFactory connections;
    private final ArrayDeque<Runnable> afterSwitch = new ArrayDeque<>(0);
    private final WaitingCalls calls = new WaitingCalls();
    private final Timer endTimer = new Timer(this::onEndOverdue);
    private final Timer callTimer = new Timer(this::wake);

    private volatile State state = State.PLAIN;
    private volatile @Nullable Connection connection;
    private volatile String whyPlain;
    /** Where the channel's calls go. */
    private volatile ByteStream current;

    /** Set when the socket has been handed over, which on a server is a step before {@link #connection} is. */
    private @Nullable Connection opened;

    private @Nullable Attachment on;
    private @Nullable Settings connectionSettings;
    private Runnable onFramed = () -> {};
    /** The server's connection is on the loop to answer the hello, and knows no channel yet. */
    private boolean greeting;

    private boolean greeted;
    private boolean inputShutdown;
    private @Nullable CloseWait closeWait;
    private long contactNs = startNs;

    UpgradableStream(
            NativeSocket socket,
            Settings settings,
            BufferBudget budget,
            ConnectionFactory connections,
            String whyPlain) {
        this.socket = socket;
        this.settings = settings;
        this.connections = connections;
        this.whyPlain = whyPlain;
        plain = new PlainConnection(socket, budget);
        current = plain;
        reader = plain.reader();
        filter = reader.filter();
    }

    // What each end adds. Unless said otherwise, no method from here on runs user code.

    /** The stream is on a loop, and still on the bare socket. */
    abstract void onAttached(Loop loop);

    /** Stops timers and side calls: the stream is leaving its loop, or the bare socket. */
    abstract void onDetached();

    /** The filter has had bytes, or their end. */
    abstract void onInput();

    /** The application is about to write, perhaps for the last time. */
    abstract void beforeWrites(boolean last);

    /** Whether an upgrade may come soon enough for the end of the output to wait for it. */
    abstract boolean isHopeful();

    /** Whether the ends look for each other aside. If not, only a hello can upgrade the stream. */
    abstract boolean isAuto();

    /** Whether the peer may yet send a marker, unasked. */
    boolean isMarkerDue() {
        return false;
    }

    final State state() {
        return state;
    }

    final Loop loop() {
        return Objects.requireNonNull(on).loop;
    }

    final boolean isAttached() {
        return on != null;
    }

    final String whyPlain() {
        return whyPlain;
    }

    final void explain(String why) {
        whyPlain = why;
    }

    /** Stays on the bare socket. */
    final void settle(String why) {
        if (state == State.PLAIN || state == State.SWITCHING) {
            state = State.SETTLED;
            whyPlain = why;
            endTimer.cancel();
            plain.holdWrites(false);
            onSettled();
            wake();
        }
    }

    void onSettled() {}

    final void sendMarker(byte[] marker) {
        state = State.SWITCHING;
        endTimer.cancel();
        plain.sendMarker(marker);
    }

    /** All that follows on the socket is frames. {@code afterMarkers} is false for a client that began with a hello. */
    final void beginOpening(boolean afterMarkers) {
        state = State.OPENING;
        endTimer.cancel();
        plain.holdWrites(true);
        connectionSettings = afterMarkers ? settingsAfterMarkers() : settings;
        wake();
    }

    /** A connection that works must not fail for being upgraded. */
    private Settings settingsAfterMarkers() {
        Settings own = new Settings().fallBackOn(settings);
        own.set(
                ConnectionSettings.LANES,
                Stream.concat(settings.get(ConnectionSettings.LANES).stream(), Stream.of(Lane.TCP))
                        .toList());
        if (!settings.isSet(ConnectionSettings.ACTIVATION_TIMEOUT)) {
            own.set(ConnectionSettings.ACTIVATION_TIMEOUT, LANE_WAIT);
        }
        if (this instanceof ClientUpgrade) {
            // The server may be paused before its welcome, as it may be at any other time.
            own.set(ConnectionSettings.HANDSHAKE_TIMEOUT, Duration.ofHours(24));
        }
        return own;
    }

    /** The peer has shown that it is ours, so an end of the output that is waiting starts its wait afresh. */
    final void onContact() {
        contactNs = System.nanoTime();
        if (endTimer.isScheduled()) {
            loop().schedule(endTimer, endWaitNs());
        }
    }

    /** No answer is likely soon, so an end of the output that is waiting goes out. */
    final void onNoContact() {
        if (endTimer.isScheduled()) {
            onEndOverdue();
        }
    }

    private long endWaitNs() {
        return isHopeful() ? contactNs + settings.nanos(SocketSettings.AUTO_WAIT) - System.nanoTime() : 0;
    }

    private void onEndOverdue() {
        settle("this end shut its output down before the ends had found each other");
    }

    // The channel's own calls

    /** Sets what is called when the socket begins to carry frames. */
    public final void onFramed(Runnable action) {
        onFramed = action;
    }

    /** Returns the connection, once it has the socket. Thread-safe. */
    public final @Nullable Connection connection() {
        return connection;
    }

    /** Whether a call that needs our protocol would be refused now. Thread-safe. */
    public final boolean refusesCalls() {
        State now = state;
        return now == State.SETTLED || (now == State.PLAIN && callWaitNs() <= 0);
    }

    private long callWaitNs() {
        return isAuto() ? startNs + settings.nanos(ConnectionSettings.ACTIVATION_TIMEOUT) - System.nanoTime() : 0;
    }

    /** Runs {@code action} when there is a connection, or {@code refused} when it seems that there will be none. */
    public final void withConnection(Consumer<Connection> action, Consumer<Throwable> refused) {
        calls.add(action, refused);
        answerCalls();
    }

    private void answerCalls() {
        callTimer.cancel();
        if (calls.isEmpty()) {
            return;
        }
        Connection open = connection;
        if (open != null) {
            calls.run(open);
        } else if (state == State.CLOSED) {
            calls.refuse(ClosedChannelException::new);
        } else if (refusesCalls()) {
            calls.refuse(this::needsProtocol);
        } else if (state == State.PLAIN && on != null) {
            on.loop.schedule(callTimer, callWaitNs());
        }
    }

    public final UnsupportedOperationException needsProtocol() {
        return new UnsupportedOperationException("the connection is on the lane PLAIN: " + whyPlain);
    }

    /** Thread-safe. */
    public final Map<Lane, String> laneRefusals() {
        Connection open = connection;
        if (open != null) {
            return open.laneRefusals();
        }
        Map<Lane, String> refusals = new EnumMap<>(Lane.class);
        if (isAuto()) {
            settings.get(ConnectionSettings.LANES).forEach(lane -> refusals.put(lane, whyPlain));
        }
        return Collections.unmodifiableMap(refusals);
    }

    // Changing over

    final void wake() {
        if (on != null) {
            on.loop.defer(on.task);
        }
    }

    /** It runs user code. */
    private void process() {
        if (state == State.OPENING && connection == null && (greeted || !greeting) && on != null) {
            open(on);
        }
        answerCalls();
        if (state == State.SETTLED || state == State.CLOSED) {
            runAfterSwitch();
        }
        if (on != null && isFramed() && reader.heldBytes() > 0) {
            on.channel.onReadable();
            readInterestChanged();
        }
    }

    private void open(Attachment attachment) {
        Connection made = opened;
        if (made == null) {
            try {
                made = connections.open(Objects.requireNonNull(connectionSettings));
            } catch (IOException | RuntimeException | OutOfMemoryError e) {
                state = State.SWITCHING;
                plain.failInput(new IOException("could not take the connection over: " + e.getMessage(), e));
                settle(String.valueOf(e.getMessage()));
                return;
            }
            opened = made;
            onDetached();
            plain.detach();
            attachment.writes.restartProgress();
            onFramed.run();
        }
        if (this instanceof ServerUpgrade && !greeted) {
            greeting = true;
            made.handshake(attachment.loop, _ -> onGreeted());
            return;
        }
        if (greeting) {
            greeting = false;
            made.detach();
        }
        made.attach(attachment.loop, attachment, attachment.writes);
        connection = made;
        if (inputShutdown) {
            made.shutdownInput();
        }
    }

    /** A failure shows when the connection is attached. */
    private void onGreeted() {
        greeted = true;
        wake();
    }

    /** It runs user code. */
    private void onActive(Connection active, StreamListener channel, boolean failed) {
        state = State.UPGRADED;
        current = active;
        if (connectionSettings != null && !connectionSettings.equals(settings)) {
            connectionSettings.parse(ConnectionSettings.HANDSHAKE_TIMEOUT, "");
        }
        boolean closing = closeWait != null;
        answerCalls();
        runAfterSwitch();
        if (!failed && !closing && state == State.UPGRADED) {
            channel.onEvent(new LaneSwitchEvent(Lane.PLAIN, active.lane(), "both ends run netty-rdma"));
        }
    }

    private boolean isFramed() {
        return opened != null;
    }

    private boolean isSwitching() {
        return state == State.SWITCHING || state == State.OPENING;
    }

    /** Runs a step in ending the output: now, or when it is known where the waiting writes go. It runs user code. */
    private void inOrder(Runnable step) {
        if (isSwitching()) {
            afterSwitch.add(step);
        } else {
            step.run();
        }
    }

    private void runAfterSwitch() {
        for (Runnable step = afterSwitch.poll(); step != null; step = afterSwitch.poll()) {
            step.run();
        }
    }

    // The stream

    @Override
    public final Lane lane() {
        return current.lane();
    }

    @Override
    public final void attach(Loop loop, StreamListener listener, WriteQueue writes) {
        Attachment attachment = new Attachment(loop, listener, writes);
        on = attachment;
        if (state != State.PLAIN || !calls.isEmpty()) {
            wake();
        }
        Connection open = connection;
        if (open != null) {
            open.attach(loop, attachment, writes);
        } else if (!isFramed()) {
            onAttached(loop);
            plain.attach(loop, listener, writes);
        }
    }

    @Override
    public final void detach() {
        if (endTimer.isScheduled()) {
            // No loop would be there to send the end of the output.
            onEndOverdue();
            runAfterSwitch();
        }
        if (connection != null || greeting) {
            Objects.requireNonNull(opened).detach();
        }
        greeting = false;
        plain.detach();
        leaveLoop();
    }

    private void leaveLoop() {
        onDetached();
        endTimer.cancel();
        callTimer.cancel();
        if (on != null) {
            on.task.cancel();
            on = null;
        }
    }

    @Override
    public final void flush() {
        if (state == State.PLAIN) {
            beforeWrites(false);
        }
        if (!isSwitching()) {
            current.flush();
        }
    }

    @Override
    public final boolean mayUseZeroCopy(int bytes) {
        return current.mayUseZeroCopy(bytes);
    }

    @Override
    public final void readInterestChanged() {
        if (isFramed() && reader.heldBytes() > 0 && on != null && on.channel.wantsToRead()) {
            wake();
        }
        current.readInterestChanged();
    }

    @Override
    public final boolean isReadable() {
        return (isFramed() && reader.heldBytes() > 0) || current.isReadable();
    }

    @Override
    public final boolean isHungUp() {
        return current.isHungUp();
    }

    @Override
    public final @Nullable ByteBuf pollBuffer() {
        return reader.heldBytes() > 0 ? null : current.pollBuffer();
    }

    @Override
    public final int read(ByteBuf into) throws IOException {
        if (!isFramed() || reader.heldBytes() == 0) {
            return current.read(into);
        }
        int count = reader.readHeld(into);
        PlainConnection.countRead(loop().stats().of(Lane.PLAIN, Counters.NO_DEVICE), count);
        return count;
    }

    @Override
    public final @Nullable IOException writeFailure() {
        return current.writeFailure();
    }

    @Override
    public final void shutdownInput() {
        inputShutdown = true;
        plain.endReads();
        Connection open = connection;
        if (open != null) {
            open.shutdownInput();
        }
    }

    @Override
    public final void finishWrites() {
        if (state == State.PLAIN) {
            beforeWrites(true);
        }
        inOrder(() -> {
            if (state != State.CLOSED) {
                current.finishWrites();
            }
        });
    }

    @Override
    public final void afterWrites(Runnable action) {
        inOrder(() -> current.afterWrites(action));
    }

    @Override
    public final void shutdownOutput() throws IOException {
        long waitNs = state == State.PLAIN && on != null ? endWaitNs() : 0;
        if (waitNs > 0 || isSwitching()) {
            // After a FIN the socket could carry no marker, so it waits a little for the ends to find each other.
            plain.endWrites();
            afterSwitch.add(this::endOutput);
            if (waitNs > 0) {
                loop().schedule(endTimer, waitNs);
            }
        } else {
            onEndOverdue();
            current.shutdownOutput();
        }
    }

    private void endOutput() {
        try {
            if (state != State.CLOSED) {
                current.shutdownOutput();
            }
        } catch (IOException e) {
            // The connection has failed, which its input reports.
        }
    }

    @Override
    public final boolean isResetOnClose(int soLinger) {
        return current.isResetOnClose(soLinger);
    }

    @Override
    public final boolean mustLinger(int soLinger) {
        if (isSwitching() || isMarkerDue()) {
            return true;
        }
        return state != State.CLOSED && current.mustLinger(soLinger);
    }

    @Override
    public final void close(int soLinger, Runnable done) {
        reader.discard();
        if (isSwitching()) {
            CloseWait wait = new CloseWait(loop(), socket, settings, soLinger, false, () -> abort(false));
            closeWait = wait;
            afterSwitch.add(() -> {
                wait.cancel();
                closeNow(soLinger, done);
            });
        } else {
            closeNow(soLinger, done);
        }
    }

    private void closeNow(int soLinger, Runnable done) {
        settle("the connection was closed before the ends had found each other");
        if (state != State.CLOSED && isMarkerDue()) {
            // If the marker met a closed socket, the kernel would reset it and drop what it has still to send.
            endOutput();
            closeWait = new CloseWait(loop(), socket, settings, soLinger, true, () -> {
                abort(false);
                done.run();
            });
        } else if (state != State.CLOSED && current.mustLinger(soLinger)) {
            release();
            current.close(soLinger, done);
        } else {
            abort(false);
            done.run();
        }
    }

    @Override
    public final void abort(boolean reset) {
        release();
        if (closeWait != null) {
            closeWait.cancel();
        }
        (opened != null ? opened : plain).abort(reset);
        runAfterSwitch();
    }

    /** Lets go of all but the stream underneath. */
    private void release() {
        state = State.CLOSED;
        reader.discard();
        leaveLoop();
        answerCalls();
    }

    /** What ties the stream to one loop. To the connection, it is the channel. */
    private final class Attachment implements StreamListener {
        final Loop loop;
        final StreamListener channel;
        final WriteQueue writes;
        final Task task = new Task(UpgradableStream.this::process);

        Attachment(Loop loop, StreamListener channel, WriteQueue writes) {
            this.loop = loop;
            this.channel = channel;
            this.writes = writes;
        }

        @Override
        public boolean wantsToRead() {
            return channel.wantsToRead();
        }

        @Override
        public boolean drainsOnHangUp() {
            return channel.drainsOnHangUp();
        }

        @Override
        public @Nullable ByteBuf newReceiveBuffer(boolean first) {
            return reader.heldBytes() > 0 ? null : channel.newReceiveBuffer(first);
        }

        @Override
        public void onSetupDone(@Nullable IOException failure) {
            if (state == State.OPENING) {
                onActive(Objects.requireNonNull(opened), channel, failure != null);
            }
        }

        @Override
        public void onReadable() {
            channel.onReadable();
        }

        @Override
        public void onWriteFailed(Throwable cause) {
            channel.onWriteFailed(cause);
        }

        @Override
        public void onEvent(Object event) {
            channel.onEvent(event);
        }
    }
}
