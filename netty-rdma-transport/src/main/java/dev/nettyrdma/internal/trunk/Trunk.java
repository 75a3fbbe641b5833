package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.internal.link.ControlSocket;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.FrameSink;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stats.Counters;
import dev.nettyrdma.internal.stats.TaggedCounter;
import dev.nettyrdma.internal.stream.Sender;
import dev.nettyrdma.internal.stream.StreamContext;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ProtocolException;
import java.util.ArrayDeque;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Joins two event loops. It owns the links between them: the current one, and a candidate that is being built to
 * succeed it. Each link has a generation, the same on both ends. A trunk carries one stream, which falls back on its
 * socket while there is no link.
 *
 * <p>What a link reports is queued as an {@link Event}, because a link may not be closed from its own callback.
 */
public final class Trunk implements LinkOwner {
    /** What happened to the link of a generation. By the time it is handled, that link may be gone. */
    public sealed interface Event {
        int generation();
    }

    /** The candidate is joined to the peer's end. */
    record Connected(int generation) implements Event {}

    /** A probe came in on the candidate. */
    record Probed(int generation) implements Event {}

    /** A link is of no more use. */
    public record Failed(int generation, LaneException cause) implements Event {}

    private final TrunkListener stream;
    private final StreamContext context;
    private final Sender sender;
    private final ControlSocket socket;
    private final Settings settings;
    private final Map<Lane, LaneProvider> providers;
    private final ArrayDeque<Event> events = new ArrayDeque<>(0);
    private volatile Lane lane = Lane.TCP;
    private volatile Map<String, String> details = Map.of();
    private @Nullable Slot current;
    private @Nullable Slot candidate;
    /** Why the stream has no lane, while it has none. */
    private @Nullable String lostBecause;

    private int generation;
    private boolean socketAllowed;

    /** {@code sender} gets back the frames that a link had not delivered. */
    public Trunk(
            TrunkListener stream,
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

    /** Returns where payload goes: the current link, or else the socket if both ends allow that. */
    public @Nullable FrameSink sink() {
        return current != null ? current.link : socketAllowed ? socket : null;
    }

    /** Returns the loop's counters for the lane and device in use. */
    public Counters counters() {
        return current != null ? current.link.counters() : loop().stats().of(lane, Counters.NO_DEVICE);
    }

    public @Nullable Link current() {
        return current == null ? null : current.link;
    }

    /** Returns the generation last committed, whether or not its link still lives. */
    public int generation() {
        return generation;
    }

    /** Hands over the frames that have arrived, and returns whether more may still be on their way. */
    public boolean drain() {
        boolean inFlight = false;
        for (Slot slot : new Slot[] {current, candidate}) {
            if (slot != null) {
                slot.link.drain();
                inFlight |= slot.link.needsAcks();
            }
        }
        return inFlight;
    }

    /** Says whether both ends allow payload on the socket. */
    void allowSocket(boolean allowed) {
        socketAllowed = allowed;
        if (current == null) {
            stream.onSinkChanged(null);
        }
    }

    /** Runs user code later, where that is safe. */
    void later(Runnable userCode) {
        context.later(userCode);
    }

    public @Nullable Event pollEvent() {
        return events.poll();
    }

    boolean isCurrent(int linkGeneration) {
        return current != null && current.generation == linkGeneration;
    }

    @Nullable
    Link candidate(int linkGeneration) {
        return candidate != null && candidate.generation == linkGeneration ? candidate.link : null;
    }

    Link openCandidate(Lane lane, int linkGeneration, byte @Nullable [] offer) throws LaneException {
        dropCandidate();
        LaneProvider provider = providers.get(lane);
        if (provider == null) {
            throw new LaneException(LaneException.Reason.NOT_ALLOWED, "this release has no such lane");
        }
        Link link;
        try {
            link = provider.open(this, offer);
        } catch (RuntimeException | LinkageError | OutOfMemoryError e) {
            throw new LaneException(LaneException.Reason.SETUP, "could not be set up: " + e, e);
        }
        candidate = new Slot(link, linkGeneration);
        return link;
    }

    /** Sends a probe on the candidate, now or when it can. */
    void probe() {
        if (candidate != null) {
            candidate.owesProbe = true;
            sendProbe(candidate);
        }
    }

    void dropCandidate() {
        Slot dropped = candidate;
        candidate = null;
        if (dropped != null) {
            dropped.link.close();
        }
    }

    /** Closes the current link and takes back what the peer may not have. The stream goes on the socket, or waits. */
    void dropCurrent(String label, String reason) {
        closeCurrent();
        useCurrent(label, reason);
    }

    /** Moves the stream to the candidate if it has this generation, and otherwise off any link. */
    void commit(int linkGeneration, String label, String reason, boolean fallenBack) {
        closeCurrent();
        if (candidate(linkGeneration) != null) {
            current = candidate;
            candidate = null;
        }
        dropCandidate();
        generation = linkGeneration;
        useCurrent(label, reason);
        stream.onCommitted(fallenBack);
    }

    private void useCurrent(String label, String reason) {
        Lane before = lane;
        LaneSwitchEvent event = null;
        if (sink() == null) {
            lostBecause = reason;
        } else if (current != null || before != Lane.TCP) {
            lane = current != null ? current.link.lane() : Lane.TCP;
            details = current != null ? current.link.details() : Map.of();
            counters().increment(TaggedCounter.LANE_SWITCHES, label);
            event = new LaneSwitchEvent(before, lane, Objects.requireNonNullElse(lostBecause, reason));
            lostBecause = null;
        }
        stream.onSinkChanged(event);
    }

    /** Closes everything, for good. */
    public void close() {
        dropCandidate();
        Slot dropped = current;
        current = null;
        events.clear();
        if (dropped != null) {
            dropped.link.close();
        }
    }

    private void closeCurrent() {
        if (current != null) {
            // The peer would send these frames again, but only once it has a loop and a lane.
            current.link.drain();
            current.link.close();
            current = null;
            try {
                sender.rewind();
            } catch (ProtocolException e) {
                context.fault(e);
            }
        }
    }

    private void sendProbe(Slot slot) {
        long frame = slot.link.claimHeader();
        if (frame != 0) {
            slot.owesProbe = false;
            stream.writeProbe(frame);
            slot.link.commit(0);
        }
        slot.link.flush();
    }

    private @Nullable Slot slotOf(Link link) {
        if (current != null && current.link == link) {
            return current;
        }
        return candidate != null && candidate.link == link ? candidate : null;
    }

    private void report(Event event) {
        events.add(event);
        context.wake();
    }

    @Override
    public Loop loop() {
        return context.loop();
    }

    @Override
    public Settings settings() {
        return settings;
    }

    @Override
    public InetAddress localAddress() {
        return socket.localAddress();
    }

    @Override
    public void onConnected(Link link) {
        if (candidate != null && candidate.link == link) {
            report(new Connected(candidate.generation));
        }
    }

    @Override
    public void onFrame(Link link, long frame, int length) {
        Slot slot = slotOf(link);
        if (slot == null) {
            return;
        }
        stream.onFrame(link, frame, length);
        if (!slot.probed && length >= Frame.HEADER_BYTES && Frame.type(frame) == Frame.PROBE) {
            slot.probed = true;
            report(new Probed(slot.generation));
        }
    }

    @Override
    public void onWritable(Link link) {
        Slot slot = slotOf(link);
        if (slot != null && slot.owesProbe) {
            sendProbe(slot);
        }
        if (current != null && current.link == link) {
            stream.onWritable();
        }
    }

    @Override
    public void onFailed(Link link, LaneException cause) {
        Slot slot = slotOf(link);
        if (slot != null && !slot.failed) {
            slot.failed = true;
            report(new Failed(slot.generation, cause));
        }
    }

    @Override
    public void onPeerReceived(long position) {
        try {
            if (current != null) {
                sender.onReceived(position);
            }
        } catch (ProtocolException e) {
            context.fault(e);
        }
    }

    @Override
    public void keep(int type, long position, long payload, int length) {
        try {
            if (current != null) {
                sender.keep(type, position, payload, length);
            }
        } catch (ProtocolException e) {
            context.fault(e);
        } catch (OutOfMemoryError e) {
            context.fault(new IOException("no direct memory is left for bytes that the peer has not acknowledged", e));
        }
    }

    private static final class Slot {
        final Link link;
        final int generation;
        boolean owesProbe;
        boolean probed;
        boolean failed;

        Slot(Link link, int generation) {
            this.link = link;
            this.generation = generation;
        }
    }
}
