package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.control.Control.Refusal;
import dev.nettyrdma.internal.control.RailMessage;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.StreamAccess;
import dev.nettyrdma.internal.link.StreamLink;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.stats.Counters;
import org.jspecify.annotations.Nullable;

/**
 * One connection's place on a {@link Trunk}, from joining to leaving.
 *
 * <p>A stream that joins a trunk which is already there gets a nonce on its own socket, and sends it in a probe. That
 * shows the server that the socket and the trunk end in the same place. Until then the stream carries nothing.
 */
final class TrunkStream implements StreamLink {
    private enum State {
        /** On the server: the probe with the nonce has not come. */
        UNPROVEN,
        JOINED,
        LEFT
    }

    final Trunk trunk;
    final int id;
    /** Numbers the links that one connection has had, alike on both ends. */
    final int generation;
    /** 0 for the stream that builds the trunk. */
    final long nonce;

    /** Whether the stream is in a queue of {@link Turns}. */
    boolean waiting;

    boolean waitingForHeader;

    private final Route route;
    private final Rails rails;
    private final Lane lane;
    private final boolean needsAcks;
    private final Turns turns;
    private final @Nullable TrunkAccess access;
    private State state;
    /** The type of a frame without payload that must go before any other, or 0. */
    private int owed;

    /** On a client that has joined, until the server is heard: the rail of its probe, which nothing may overtake. */
    private @Nullable Rail probeRail;

    private long claimed;
    private long sentPosition;
    private long receivedPosition;
    private boolean handedBack;
    private boolean probed;
    /** On the server: the client has found the rail of its probe late. */
    private boolean probeLate;

    private boolean failed;

    @SuppressWarnings("NullAway") // The access only stores this.
    TrunkStream(Trunk trunk, Route route, int id, int generation, long nonce, boolean awaitsProof) {
        this.trunk = trunk;
        this.route = route;
        this.id = id;
        this.generation = generation;
        this.nonce = nonce;
        rails = trunk.rails;
        lane = trunk.link().lane();
        needsAcks = trunk.link().needsAcks();
        turns = trunk.turns;
        state = awaitsProof ? State.UNPROVEN : State.JOINED;
        access = trunk.link().direct() == null ? null : new TrunkAccess(trunk, this);
        trunk.add(this);
    }

    Lane lane() {
        return lane;
    }

    boolean isUnproven() {
        return state == State.UNPROVEN;
    }

    boolean hasLeft() {
        return state == State.LEFT;
    }

    /** Sends a probe, now or when the link has room. */
    void probe() {
        probeRail = id == 0 ? null : rails.primary();
        owed = Frame.PROBE;
        sendOwed();
    }

    void sendLeave() {
        owed = Frame.LEAVE;
        sendOwed();
    }

    private void sendOwed() {
        if (trunk.isClosed()) {
            return;
        }
        claimed = turns.claimHeader(this);
        if (claimed != 0) {
            if (owed == Frame.PROBE) {
                route.writeProbe(claimed, nonce);
            } else {
                Frame.write(claimed, owed, 0, 0, 0, 0, 0);
            }
            owed = 0;
            commit(0);
        }
        flush();
    }

    /** Has the link hand back the frames that the peer may lack. Call it before {@link #leave}. */
    void takeBack() {
        for (Rail rail : rails.all()) {
            if (sentPosition > receivedPosition && rail.link.handBack(id) && !needsAcks && !handedBack) {
                route.onPeerReceived(this, sentPosition);
            }
            rail.forget(id);
        }
    }

    /** Hands over the frames that have arrived, as far as the links can. */
    void drain() {
        for (Rail rail : rails.all()) {
            rail.link.drain();
        }
    }

    /** See {@link Trunk#remove}. Not from a callback of the link. */
    void leave(@Nullable Refusal refusal) {
        state = State.LEFT;
        owed = 0;
        // What was reported as written must be on its way before the peer hears that the socket has closed.
        rails.flush();
        for (Rail rail : rails.all()) {
            rail.forget(id);
        }
        probeRail = null;
        turns.remove(this);
        trunk.remove(this, refusal);
        if (access != null) {
            access.onLeft();
        }
    }

    // The trunk's own messages

    boolean canCarry() {
        return state == State.JOINED && route.current() == this;
    }

    void send(int sequence, int expected, RailMessage message) {
        route.send(new Control.Rail(generation, sequence, expected, message));
    }

    /** A stream that is not proven has no say in the trunk. It learns that this end is running, and may use its socket. */
    void onMessage(Control.Rail envelope) {
        if (state != State.UNPROVEN) {
            trunk.onMessage(this, envelope);
        } else if (trunk.hasRails() && !(envelope.message() instanceof RailMessage.Ack)) {
            send(0, RailControl.acknowledgingNothing(envelope), new RailMessage.Ack());
            if (envelope.message() instanceof RailMessage.Late && !probeLate) {
                probeLate = true;
                route.onRailsChanged(this, false, false);
            }
        }
    }

    /** Whether no rail can take the stream's frames for now. */
    boolean isCutOff() {
        return !rails.isFlowing() || probeLate;
    }

    boolean allowsSocket() {
        return route.allowsSocket();
    }

    // Sending

    @Nullable
    Rail onlyRail() {
        return probeRail;
    }

    @Override
    public long claim() {
        claimed = state == State.JOINED && owed == 0 ? turns.claim(this) : 0;
        return claimed;
    }

    @Override
    public int claimedPayloadBytes() {
        return rails.inUse().link.claimedPayloadBytes();
    }

    @Override
    public long claimHeader() {
        claimed = state == State.JOINED && owed == 0 ? turns.claimHeader(this) : 0;
        return claimed;
    }

    @Override
    public void commit(int payloadBytes) {
        beforeCommit(payloadBytes);
        rails.inUse().link.commit(payloadBytes);
    }

    void commitCopy(long payload, int payloadBytes) {
        Mem.copy(payload, claimed + Frame.HEADER_BYTES, payloadBytes);
        commit(payloadBytes);
    }

    void beforeCommit(int payloadBytes) {
        if (payloadBytes > 0) {
            sentPosition = Frame.position(claimed) + payloadBytes;
            rails.inUse().onCommit(id, sentPosition, payloadBytes);
        }
        Frame.stream(claimed, id);
        turns.onCommit(payloadBytes);
    }

    @Override
    public void flush() {
        turns.flush(trunk.isShared());
    }

    @Override
    public void onPeerReceived(long position) {
        receivedPosition = position;
        for (Rail rail : rails.all()) {
            rail.link.onPeerReceived(id, position);
        }
    }

    @Override
    public boolean needsAcks() {
        return needsAcks;
    }

    @Override
    public boolean mayReorder() {
        return rails.hadSeveral();
    }

    @Override
    public void onOverflow() {
        onFailed(new LaneException(LaneException.Reason.OTHER, "too many frames came out of order"));
    }

    @Override
    public Counters counters() {
        return rails.inUse().link.counters();
    }

    @Override
    public boolean isStalled() {
        return state == State.UNPROVEN || turns.isStalled();
    }

    @Override
    public @Nullable StreamAccess direct() {
        return access;
    }

    // The trunk's calls

    void onConnected() {
        route.report(new Route.Connected(generation));
    }

    void wake() {
        if (state != State.LEFT) {
            route.wake();
        }
    }

    /** Sends again, by another way, what a rail that is late or has failed may hold. */
    void onRailsChanged(boolean lost) {
        boolean resend = !rails.isFlowing() && allowsSocket();
        for (Rail rail : rails.all()) {
            resend |= isToBeLeft(rail) && rail.holds(id, receivedPosition);
        }
        if (probeRail != null && isToBeLeft(probeRail)) {
            probeRail = rails.primary();
            owed = Frame.PROBE;
        }
        route.onRailsChanged(this, resend, lost);
        if (owed != 0) {
            sendOwed();
        }
    }

    private boolean isToBeLeft(Rail rail) {
        return rail.state() == Rail.State.FAILED || (rail.state() == Rail.State.LATE && rails.isFlowing());
    }

    void onTrunkOpen() {
        route.report(new Route.TrunkOpen(generation));
    }

    void onTrunkAbandoned(@Nullable Refusal refusal) {
        route.report(new Route.TrunkAbandoned(generation, refusal));
    }

    void onFailed(LaneException cause) {
        if (!failed) {
            failed = true;
            route.report(new Route.Failed(generation, cause));
        }
    }

    /** Returns whether the frame was taken. */
    boolean onFrame(long frame, int length) {
        int type = Frame.type(frame);
        if (state == State.UNPROVEN) {
            if (type != Frame.PROBE || Frame.position(frame) != nonce) {
                return false;
            }
            state = State.JOINED;
            if (probeLate) {
                probeLate = false;
                route.onRailsChanged(this, false, false);
            }
            route.onProven(this);
            trunk.onCarrierChanged(this);
        }
        if (probeRail != null) {
            probeRail = null;
        }
        if (type == Frame.LEAVE && access != null && trunk.key != null) {
            access.onPeerLeft();
            return true;
        }
        route.onFrame(this, frame, length);
        if (type == Frame.PROBE && !probed && id == 0) {
            probed = true;
            route.report(new Route.Probed(generation));
        }
        return true;
    }

    void onWritable() {
        if (owed != 0) {
            sendOwed();
        }
        if (state == State.JOINED) {
            route.onWritable(this);
        }
    }

    void keep(int type, long position, long payload, int length) {
        if (!handedBack && !needsAcks) {
            // Such a link hands back only from the first frame that the peer did not take.
            route.onPeerReceived(this, position);
        }
        handedBack = true;
        route.keep(this, type, position, payload, length);
    }
}
