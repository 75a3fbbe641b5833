package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.control.Control.Refusal;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.link.ControlSocket;
import dev.nettyrdma.internal.link.FrameSink;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.LinkSite;
import dev.nettyrdma.internal.link.StreamAccess;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stats.Counters;
import dev.nettyrdma.internal.stats.TaggedCounter;
import dev.nettyrdma.internal.stream.Sender;
import dev.nettyrdma.internal.stream.StreamContext;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ProtocolException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * The way that one connection's frames take: its place on the current trunk, and on a candidate that is being built to
 * succeed it. With no trunk they go on the socket.
 *
 * <p>What a trunk reports is queued as an {@link Event}, because a stream may not leave inside a callback of the link.
 */
@SuppressWarnings("ReferenceEquality")
public final class Route implements LinkSite {
    /** What happened to the link of a generation. By the time it is handled, that link may be gone. */
    public sealed interface Event {
        int generation();
    }

    /** The slow steps towards the candidate are done, so it can be opened. */
    record Prepared(int generation) implements Event {}

    /** The candidate is joined to the peer's end. */
    record Connected(int generation) implements Event {}

    /** A probe came in on the candidate. */
    record Probed(int generation) implements Event {}

    /** Another connection has built the trunk that the candidate waits on. */
    record TrunkOpen(int generation) implements Event {}

    /** That connection has given up. Without a refusal, the lane is not to blame. */
    record TrunkAbandoned(int generation, @Nullable Refusal refusal) implements Event {}

    /** A link is of no more use. */
    public record Failed(int generation, LaneException cause) implements Event {}

    private final RouteListener stream;
    private final StreamContext context;
    private final Sender sender;
    private final ControlSocket socket;
    private final Settings settings;
    private final Map<Lane, LaneProvider> providers;
    private final ArrayDeque<Event> events = new ArrayDeque<>(0);
    /** One object, by which a preparation knows this route. */
    private final Runnable onPrepared = this::reportPrepared;

    private volatile Lane lane = Lane.TCP;
    private volatile Map<String, String> details = Map.of();
    private @Nullable TrunkStream current;
    private @Nullable TrunkStream candidate;
    private @Nullable Preparation preparation;
    private int preparedGeneration;
    /** The name of the client's loop, or null if the client does not share links. */
    private @Nullable UUID clientLoop;
    /** Why the stream has no lane, while it has none. */
    private @Nullable String lostBecause;

    private int generation;
    private boolean socketAllowed;
    private boolean fallenBack;
    private boolean peerHasRails;

    /** {@code sender} gets back the frames that a link had not delivered. */
    public Route(
            RouteListener stream,
            StreamContext context,
            Sender sender,
            ControlSocket socket,
            Settings settings,
            Map<Lane, LaneProvider> providers) {
        this.stream = stream;
        this.context = context;
        this.sender = sender;
        this.socket = socket;
        this.settings = settings;
        this.providers = providers;
    }

    /** Returns the lane in use, or the last one that was. Thread-safe. */
    public Lane lane() {
        return lane;
    }

    /** Thread-safe. */
    public Map<String, String> details() {
        return details;
    }

    /** Returns where payload goes: the current trunk, or else the socket if both ends allow that. */
    public @Nullable FrameSink sink() {
        return current != null && !isBypassing() ? current : socketAllowed ? socket : null;
    }

    /** Whether payload goes on the socket for now, because every rail of the current trunk is late. */
    public boolean isBypassing() {
        return current != null && socketAllowed && current.isCutOff();
    }

    /** Whether payload may go on the socket although there is a trunk. A stream that is not proven sends nothing. */
    public boolean mayStayOnSocket() {
        return current != null && socketAllowed && !current.isUnproven();
    }

    /** Returns the current trunk's adapters, if it has any. */
    public @Nullable StreamAccess direct() {
        return current == null ? null : current.direct();
    }

    /** Returns the loop's counters for the lane and device in use. */
    public Counters counters() {
        return current != null
                ? current.trunk.link().counters()
                : loop().stats().of(lane, Counters.NO_DEVICE);
    }

    /** Returns the generation last committed, whether or not its link still lives. */
    public int generation() {
        return generation;
    }

    /** Hands over the frames that have arrived, and returns whether more may still be on their way. */
    public boolean drain() {
        boolean inFlight = false;
        for (TrunkStream on : new TrunkStream[] {current, candidate}) {
            if (on != null) {
                on.drain();
                inFlight |= on.needsAcks();
            }
        }
        return inFlight;
    }

    public @Nullable Event pollEvent() {
        return events.isEmpty() ? null : events.remove();
    }

    /** Leaves every trunk, for good. */
    public void close() {
        dropCandidate(null);
        TrunkStream dropped = current;
        current = null;
        if (dropped != null) {
            dropped.leave(null);
        }
        events.clear();
    }

    // Finding a trunk

    /** On the client: returns the name of the loop that the connection is on now, or null if it must not share. */
    public @Nullable UUID nameLoop() {
        clientLoop = settings.get(ConnectionSettings.SHARE_LINKS)
                ? Trunks.of(loop()).loopId(socket.remoteAddress(), localAddress(), linkSettings(List.of(Lane.values())))
                : null;
        return clientLoop;
    }

    void onPeerVersion(int version) {
        peerHasRails = version > 1;
    }

    boolean peerHasRails() {
        return peerHasRails;
    }

    /** On the server: the client has named its loop. */
    void onClientLoop(@Nullable UUID name) {
        clientLoop = name;
    }

    /**
     * On the server: makes the candidate a place on the trunk to the client's loop, which is built if need be.
     *
     * @param mayWait whether to try a path that is known to fail
     * @return null if the call is to be repeated after {@link Prepared}
     */
    @Nullable
    TrunkStream openCandidate(Lane on, int linkGeneration, boolean mayWait) throws LaneException {
        Trunks.Key key = clientLoop != null && settings.get(ConnectionSettings.SHARE_LINKS)
                ? new Trunks.ServerKey(clientLoop, on, localAddress(), linkSettings(List.of(on)))
                : null;
        Trunk trunk = key == null ? null : Trunks.of(loop()).find(key);
        if (trunk == null) {
            LaneException known =
                    mayWait || isPreparing(linkGeneration) ? null : provider(on).knownFailure(this);
            if (known != null) {
                throw known;
            }
            return build(on, linkGeneration, key, key == null ? 0 : Trunks.newSecret(), null);
        }
        dropCandidate(null);
        candidate = new TrunkStream(trunk, this, trunk.nextStreamId(), linkGeneration, Trunks.newSecret(), true);
        return candidate;
    }

    /** See {@link LaneProvider#hasUntriedPath}. */
    boolean hasUntriedPath(Lane on, byte @Nullable [] offer) {
        return providers.containsKey(on) && providers.get(on).hasUntriedPath(this, offer);
    }

    /** On the client: makes the candidate the first stream of the trunk that the server offers. It too may return null. */
    @Nullable
    TrunkStream openCandidate(Control.Offer offer, byte[] address) throws LaneException {
        return build(offer.lane(), offer.generation(), clientKey(offer.lane(), offer.trunk()), offer.trunk(), address);
    }

    /** On the client: makes the candidate the place that the server has named, if this loop has it to give. */
    void joinCandidate(Lane on, int linkGeneration, Control.Join join) {
        dropCandidate(null);
        Trunks.Key key = clientKey(on, join.trunk());
        Trunk trunk = key == null ? null : Trunks.of(loop()).find(key);
        if (trunk != null && !trunk.isUsed(join.stream())) {
            candidate = new TrunkStream(trunk, this, join.stream(), linkGeneration, join.nonce(), false);
            candidate.probe();
        }
    }

    private Trunks.@Nullable Key clientKey(Lane on, long trunkId) {
        return clientLoop == null || trunkId == 0 ? null : new Trunks.ClientKey(clientLoop, on, trunkId);
    }

    LaneProvider provider(Lane on) throws LaneException {
        LaneProvider provider = providers.get(on);
        if (provider == null) {
            throw new LaneException(LaneException.Reason.NOT_ALLOWED, "this release has no such lane");
        }
        return provider;
    }

    private @Nullable TrunkStream build(
            Lane on, int linkGeneration, Trunks.@Nullable Key key, long id, byte @Nullable [] offer)
            throws LaneException {
        LaneProvider provider = provider(on);
        Trunks trunks = Trunks.of(loop());
        try {
            Preparation steps = preparation;
            if (steps == null || preparedGeneration != linkGeneration || steps.isTaken()) {
                dropCandidate(null);
                steps = trunks.prepare(
                        key,
                        () -> provider.prepare(
                                new FixedSite(loop(), settings, localAddress(), remoteAddress(), null), offer));
                preparation = steps;
                preparedGeneration = linkGeneration;
                steps.join(onPrepared);
            }
            if (!steps.isDone()) {
                return null;
            }
            try {
                candidate = new TrunkStream(
                        trunks.open(key, id, this, steps.take(), offer == null), this, 0, linkGeneration, 0, false);
                return candidate;
            } finally {
                dropPreparation();
            }
        } catch (RuntimeException | LinkageError | OutOfMemoryError e) {
            throw new LaneException(LaneException.Reason.SETUP, "could not be set up: " + e, e);
        }
    }

    private void reportPrepared() {
        report(new Prepared(preparedGeneration));
    }

    boolean isPreparing(int linkGeneration) {
        return preparation != null && preparedGeneration == linkGeneration;
    }

    private void dropPreparation() {
        Preparation dropped = preparation;
        preparation = null;
        if (dropped != null) {
            dropped.leave(onPrepared);
        }
    }

    /** Returns the values of the settings that links of these lanes are built with. */
    private List<Object> linkSettings(List<Lane> lanes) {
        List<Object> values = new ArrayList<>();
        for (Lane each : lanes) {
            LaneProvider provider = providers.get(each);
            for (Setting<?> setting : provider == null ? List.<Setting<?>>of() : provider.settings()) {
                values.add(settings.get(setting));
            }
        }
        return values;
    }

    // Switching

    @Nullable
    TrunkStream current() {
        return current;
    }

    @Nullable
    TrunkStream current(int linkGeneration) {
        return current != null && current.generation == linkGeneration ? current : null;
    }

    @Nullable
    TrunkStream candidate(int linkGeneration) {
        return candidate != null && candidate.generation == linkGeneration ? candidate : null;
    }

    /** Says whether both ends allow payload on the socket. */
    void allowSocket(boolean allowed) {
        socketAllowed = allowed;
        if (current == null) {
            stream.onSinkChanged(null);
        }
    }

    /** {@code refusal} is null unless the lane is to blame. */
    void dropCandidate(@Nullable Refusal refusal) {
        dropPreparation();
        TrunkStream dropped = candidate;
        candidate = null;
        if (dropped != null) {
            dropped.leave(refusal);
        }
    }

    /** Leaves the current trunk and takes back what the peer may not have. The stream goes on the socket, or waits. */
    void dropCurrent(String label, String reason) {
        leaveCurrent();
        useCurrent(label, reason);
    }

    /** Moves the stream to the candidate if it has this generation, and otherwise off any trunk. */
    void commit(int linkGeneration, Lane to, String label, String reason, boolean fallenBack) {
        leaveCurrent();
        current = candidate(linkGeneration);
        if (current != null) {
            candidate = null;
            current.trunk.open();
            current.trunk.onCarrierChanged(current);
        }
        dropCandidate(null);
        generation = linkGeneration;
        useCurrent(label, reason);
        this.fallenBack = fallenBack;
        if (current != null ? !current.isUnproven() || isBypassing() : to == Lane.TCP) {
            stream.onCommitted(fallenBack);
        }
    }

    private void useCurrent(String label, String reason) {
        Lane before = lane;
        LaneSwitchEvent event = null;
        if (sink() == null) {
            lostBecause = reason;
        } else if (current != null || before != Lane.TCP) {
            lane = current != null ? current.lane() : Lane.TCP;
            details = current != null ? current.trunk.details() : Map.of();
            counters().increment(TaggedCounter.LANE_SWITCHES, label);
            event = new LaneSwitchEvent(before, lane, Objects.requireNonNullElse(lostBecause, reason));
            lostBecause = null;
        }
        stream.onSinkChanged(event);
    }

    private void leaveCurrent() {
        if (current != null) {
            // The peer would send these frames again, but only once it has a loop and a lane.
            current.drain();
            current.takeBack();
            current.leave(null);
            current = null;
            rewind();
        }
    }

    private void rewind() {
        try {
            sender.rewind();
        } catch (ProtocolException e) {
            context.fault(e);
        }
    }

    // What the handlers and the trunk need to know

    @Override
    public Loop loop() {
        return context.loop();
    }

    @Override
    public Settings settings() {
        return settings;
    }

    ControlSocket.Origin origin() {
        return socket.origin();
    }

    @Override
    public InetAddress localAddress() {
        return socket.localAddress();
    }

    @Override
    public InetAddress remoteAddress() {
        return socket.remoteAddress();
    }

    /** Runs user code later, where that is safe. */
    void later(Runnable userCode) {
        context.later(userCode);
    }

    // The calls of a TrunkStream

    void report(Event event) {
        events.add(event);
        context.wake();
    }

    void wake() {
        context.wake();
    }

    void send(Control message) {
        stream.send(message);
    }

    boolean allowsSocket() {
        return socketAllowed;
    }

    /** With {@code resend}, all that the peer has not acknowledged goes again. */
    void onRailsChanged(TrunkStream from, boolean resend, boolean lost) {
        if (from != current) {
            return;
        }
        if (resend) {
            from.takeBack();
            rewind();
        }
        details = from.trunk.details();
        stream.onRailsChanged(lost);
        if (from.isUnproven() && isBypassing()) {
            stream.onCommitted(fallenBack);
        }
    }

    /** Only now does the commit count: a channel that became active sooner could not send what it flushed. */
    void onProven(TrunkStream from) {
        if (from == current) {
            stream.onCommitted(fallenBack);
            context.wake();
        }
    }

    void writeProbe(long frame, long nonce) {
        stream.writeProbe(frame, nonce);
    }

    void onFrame(TrunkStream from, long frame, int length) {
        stream.onFrame(from, frame, length);
    }

    void onWritable(TrunkStream from) {
        if (from == current) {
            stream.onWritable();
        }
    }

    void onPeerReceived(TrunkStream from, long position) {
        try {
            if (from == current) {
                sender.onReceived(position);
            }
        } catch (ProtocolException e) {
            context.fault(e);
        }
    }

    void keep(TrunkStream from, int type, long position, long payload, int length) {
        try {
            if (from == current) {
                sender.keep(type, position, payload, length);
            }
        } catch (ProtocolException e) {
            context.fault(e);
        } catch (OutOfMemoryError e) {
            context.fault(new IOException("no direct memory is left for bytes that the peer has not acknowledged", e));
        }
    }
}
