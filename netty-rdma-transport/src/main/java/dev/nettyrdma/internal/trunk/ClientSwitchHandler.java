package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.control.Control.Refusal;
import dev.nettyrdma.internal.control.WireupHandler.HandshakeDone;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import io.netty.channel.ChannelPromise;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The client's part in a switch: it answers offers and probes, and follows commits. */
public final class ClientSwitchHandler extends SwitchHandler {
    private boolean greeted;
    private boolean away;
    private boolean requestSent;
    private boolean answered;
    private int lastGeneration;
    private Control.@Nullable Offer lastOffer;

    public ClientSwitchHandler(Route route, Refusals refusals, List<Lane> lanes) {
        super(route, refusals, lanes, false);
    }

    @Override
    public void onAttached(List<Lane> lanes) {
        if (away) {
            away = false;
            send(new Control.Presence(true, ownLanes, route.nameLoop()));
        }
    }

    @Override
    public void onDetaching() {
        away = true;
        // Say so before dropping the link, or the server would offer a new one while nobody here can answer.
        send(new Control.Presence(false, ownLanes, null));
        super.onDetaching();
    }

    @Override
    public void request(Lane lane, ChannelPromise promise) {
        requests.add(new Request(lane, promise));
        sendNextRequest();
    }

    @Override
    void onHandshakeDone(HandshakeDone event) {
        greeted = true;
        sendNextRequest();
    }

    @Override
    void onControl(Control message) throws ProtocolException {
        switch (message) {
            case Control.Offer offer -> onOffer(offer);
            case Control.Commit commit -> onCommit(commit);
            case Control.Outcome(String failure) when requestSent -> onOutcome(failure);
            case Control.Presence presence -> usePeerLanes(presence.lanes());
            default -> throw new ProtocolException(message.getClass().getSimpleName() + " is out of place");
        }
    }

    private void onOffer(Control.Offer offer) throws ProtocolException {
        if (offer.generation() - lastGeneration <= 0) {
            throw new ProtocolException("generation " + offer.generation() + " was offered after " + lastGeneration);
        }
        lastGeneration = offer.generation();
        lastOffer = offer;
        answered = false;
        answer(offer);
    }

    @Override
    void onPrepared() {
        answer(Objects.requireNonNull(lastOffer));
    }

    private void answer(Control.Offer offer) {
        try {
            if (!ownLanes.contains(offer.lane())) {
                throw new LaneException(Reason.NOT_ALLOWED, "netty.rdma.lanes does not allow it");
            }
            byte[] address = bytesOf(offer.address());
            TrunkStream candidate = route.openCandidate(offer, address);
            if (candidate != null) {
                candidate.trunk.link().connect(address);
            }
        } catch (LaneException e) {
            failCandidate(offer.generation(), e);
        }
    }

    private void onCommit(Control.Commit commit) throws ProtocolException {
        if (commit.generation() - lastGeneration < 0 || !ownLanes.contains(commit.lane())) {
            throw new ProtocolException("generation " + commit.generation() + " on "
                    + commit.lane().label() + " was committed, but is stale or not allowed");
        }
        lastGeneration = commit.generation();
        commit.refusals().forEach(this::record);
        if (commit.join() != null) {
            route.joinCandidate(commit.lane(), commit.generation(), commit.join());
        }
        if (commit.lane() != Lane.TCP && route.candidate(commit.generation()) == null) {
            // This end has dropped the candidate or the trunk, for example by leaving its loop, and the server may not
            // know.
            send(new Control.Down(commit.generation(), Reason.MOVED, "the link was dropped before its commit"));
        }
        commit(commit, ownLanes);
    }

    private void onOutcome(String failure) {
        Request request = requests.remove();
        requestSent = false;
        if (request.promise() != null) {
            boolean lost = failure.isEmpty() && route.lane() != request.lane();
            complete(request, request.promise(), lost ? "it failed as soon as it was built" : failure);
        }
        sendNextRequest();
    }

    private void sendNextRequest() {
        if (greeted && !requestSent && !requests.isEmpty()) {
            requestSent = true;
            send(new Control.Request(requests.getFirst().lane()));
        }
    }

    @Override
    void onCandidateEvent(Route.Event event, TrunkStream candidate) {
        switch (event) {
            case Route.Connected(int generation) -> {
                answered = true;
                send(new Control.Answer(
                        generation, ByteBuffer.wrap(candidate.trunk.link().address())));
            }
            case Route.Probed _ -> candidate.probe();
            case Route.Failed(int generation, LaneException cause) -> onCandidateFailed(generation, cause);
            case Route.Prepared _, Route.TrunkOpen _, Route.TrunkAbandoned _ -> {
                // The first is about no candidate, and only a server waits for a trunk.
            }
        }
    }

    /** Until it has an answer, the server knows none of this end's ports, so this end tries them itself. */
    private void onCandidateFailed(int generation, LaneException cause) {
        Control.Offer offer = lastOffer;
        if (offer != null
                && offer.generation() == generation
                && !answered
                && cause.reason().concernsPath()
                && route.hasUntriedPath(offer.lane(), bytesOf(offer.address()))) {
            route.dropCandidate(ownRefusal(offer.lane(), cause));
            answer(offer);
        } else {
            failCandidate(generation, cause);
        }
    }

    @Override
    void onCandidateDown(Refusal refusal) {
        // The server tries the next lane, and its commit says why.
    }

    @Override
    void onDownBeforeCandidate() {
        route.dropCandidate(null);
    }

    @Override
    void onCurrentLost(Refusal refusal) {
        // The server builds the next link.
    }
}
