package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.control.Control.Refusal;
import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.StreamLink;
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
    private final Link link;
    private final Turns turns;
    private final @Nullable StreamAccess access;
    private State state;
    /** The type of a frame without payload that must go before any other, or 0. */
    private int owed;

    private long claimed;
    private long sentPosition;
    private long receivedPosition;
    private boolean handedBack;
    private boolean probed;
    private boolean failed;

    @SuppressWarnings("NullAway") // The access only stores this.
    TrunkStream(Trunk trunk, Route route, int id, int generation, long nonce, boolean awaitsProof) {
        this.trunk = trunk;
        this.route = route;
        this.id = id;
        this.generation = generation;
        this.nonce = nonce;
        link = trunk.link;
        turns = trunk.turns;
        state = awaitsProof ? State.UNPROVEN : State.JOINED;
        DirectAccess direct = link.direct();
        access = direct == null ? null : new StreamAccess(trunk, this, direct);
        trunk.add(this);
    }

    Lane lane() {
        return link.lane();
    }

    boolean isUnproven() {
        return state == State.UNPROVEN;
    }

    boolean hasLeft() {
        return state == State.LEFT;
    }

    /** Sends a probe, now or when the link has room. */
    void probe() {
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
        if (sentPosition > receivedPosition && link.handBack(id) && !link.needsAcks() && !handedBack) {
            route.onPeerReceived(this, sentPosition);
        }
    }

    /** See {@link Trunk#remove}. Not from a callback of the link. */
    void leave(@Nullable Refusal refusal) {
        state = State.LEFT;
        owed = 0;
        // What was reported as written must be on its way before the peer hears that the socket has closed.
        link.flush();
        link.forget(id);
        turns.remove(this);
        trunk.remove(this, refusal);
        if (access != null) {
            access.onLeft();
        }
    }

    // Sending

    @Override
    public long claim() {
        claimed = state == State.JOINED && owed == 0 ? turns.claim(this) : 0;
        return claimed;
    }

    @Override
    public int claimedPayloadBytes() {
        return link.claimedPayloadBytes();
    }

    @Override
    public long claimHeader() {
        claimed = state == State.JOINED && owed == 0 ? turns.claimHeader(this) : 0;
        return claimed;
    }

    @Override
    public void commit(int payloadBytes) {
        beforeCommit(payloadBytes);
        link.commit(payloadBytes);
    }

    void beforeCommit(int payloadBytes) {
        if (payloadBytes > 0) {
            sentPosition = Frame.position(claimed) + payloadBytes;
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
        link.onPeerReceived(id, position);
    }

    @Override
    public boolean needsAcks() {
        return link.needsAcks();
    }

    @Override
    public Counters counters() {
        return link.counters();
    }

    @Override
    public boolean isStalled() {
        return state == State.UNPROVEN || turns.isStalled();
    }

    @Override
    public @Nullable DirectAccess direct() {
        return access;
    }

    // The trunk's calls

    void onConnected() {
        route.report(new Route.Connected(generation));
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
            route.onProven(this);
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
        if (!handedBack && !link.needsAcks()) {
            // Such a link hands back only from the first frame that the peer did not take.
            route.onPeerReceived(this, position);
        }
        handedBack = true;
        route.keep(this, type, position, payload, length);
    }
}
