package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.settings.Settings;
import java.net.InetAddress;
import java.util.ArrayDeque;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A connection's links: the current one, and a candidate that is being built and proven to succeed it. Each has a
 * generation, the same on both ends. What a link reports is queued, because it may not be closed from its own callback.
 */
public final class Links implements LinkOwner {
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

    private final Stream stream;
    private final Map<Lane, LaneProvider> providers;
    private final ArrayDeque<Event> events = new ArrayDeque<>(0);
    private @Nullable Slot current;
    private @Nullable Slot candidate;
    private int generation;

    public Links(Stream stream, Map<Lane, LaneProvider> providers) {
        this.stream = stream;
        this.providers = providers;
    }

    public @Nullable Link current() {
        return current == null ? null : current.link;
    }

    /** Returns the generation last committed, whether or not its link still lives. */
    public int generation() {
        return generation;
    }

    public boolean isEmpty() {
        return current == null && candidate == null;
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
        stream.useLink(null, label, reason);
    }

    /** Moves the stream to the candidate if it has this generation, and otherwise off any link. */
    void commit(int linkGeneration, String label, String reason) {
        closeCurrent();
        if (candidate(linkGeneration) != null) {
            current = candidate;
            candidate = null;
        }
        dropCandidate();
        generation = linkGeneration;
        stream.useLink(current(), label, reason);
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
            // The peer sends again what is not read here, but only once it has a loop and a lane.
            current.link.drain();
            current.link.close();
            current = null;
            stream.rewind();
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
        stream.wake();
    }

    @Override
    public Loop loop() {
        return stream.loop();
    }

    @Override
    public Settings settings() {
        return stream.settings();
    }

    @Override
    public InetAddress localAddress() {
        return stream.localAddress();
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
        stream.onLinkFrame(link, frame, length);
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
            stream.onLinkWritable();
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
        if (current != null) {
            stream.onPeerReceived(position);
        }
    }

    @Override
    public void keep(int type, long position, long payload, int length) {
        if (current != null) {
            stream.keep(type, position, payload, length);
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
