package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.control.Control.Refusal;
import dev.nettyrdma.internal.control.Control.SwitchReason;
import dev.nettyrdma.internal.control.WireupHandler.HandshakeDone;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.loop.Timer;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelPromise;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The server's part in a switch. In a <em>round</em> it tries lanes in the client's order until one is proven, and
 * commits to it. Rounds start at wireup, after a failure, on request, and on a timer while a better lane may return.
 */
public final class ServerSwitchHandler extends SwitchHandler {
    /** Links that fail sooner than this are counted as failures in a row. */
    private static final long STABLE_NS = 10_000_000_000L;
    /** With no TCP to fall back on, a failed lane is rebuilt at once, up to this many times in a row. */
    private static final int MAX_FAILURES_WITHOUT_TCP = 8;

    private static final String OTHER_HOST = "the ends are on different hosts or network namespaces;"
            + " containers on one host need netty.rdma.shm.directory on both";

    /** Pairs of ports that one round tries for a lane: all of those between two hosts with eight each. */
    private static final int MAX_PATHS = 64;

    private enum State {
        IDLE,
        PREPARING,
        OFFERED,
        CONNECTING,
        PROVING,
        /** Another connection is building the trunk that this one is to join. */
        WAITING
    }

    private final ArrayDeque<Lane> round = new ArrayDeque<>(4);
    private final Timer attemptTimer = new Timer(this::onAttemptTimeout);
    private final Timer retryTimer = new Timer(() -> want(SwitchReason.RECOVERY));
    private State state = State.IDLE;
    private SwitchReason motive = SwitchReason.WIREUP;
    /** Why the next round is needed, if it is. */
    private @Nullable SwitchReason wanted = SwitchReason.WIREUP;
    /** A lane that fails too often for the next round to try it. */
    private @Nullable Lane skipped;

    /** The lane that the round is trying. */
    private Lane trying = Lane.TCP;

    private int pathsTried;
    private boolean present;
    private boolean peerPresent = true;
    private boolean sameHost;
    private int generation;
    private int failures;
    private long committedNs;
    private long backoffNs;

    public ServerSwitchHandler(Route route, Refusals refusals, List<Lane> lanes) {
        super(route, refusals, lanes, true);
    }

    @Override
    public void onAttached(List<Lane> lanes) {
        if (!lanes.equals(ownLanes)) {
            ownLanes = lanes;
            usePeerLanes(peerLanes);
            send(new Control.Presence(true, lanes, null));
        }
        present = true;
        startRound();
    }

    @Override
    public void onDetaching() {
        present = false;
        suspend();
        super.onDetaching();
    }

    @Override
    public void request(Lane lane, ChannelPromise promise) {
        requests.add(new Request(lane, promise));
        startRound();
    }

    @Override
    public void handlerRemoved(ChannelHandlerContext ctx) {
        present = false;
        attemptTimer.cancel();
        retryTimer.cancel();
        super.handlerRemoved(ctx);
    }

    @Override
    void onHandshakeDone(HandshakeDone greeted) throws IOException {
        sameHost = greeted.sameHost();
        route.onClientLoop(greeted.clientLoop());
        if (peerLanes.stream().noneMatch(this::isCommon)) {
            peerLanes.forEach(lane -> record(notAllowed(lane)));
            throw noLane();
        }
    }

    @Override
    void onControl(Control message) throws ProtocolException {
        switch (message) {
            case Control.Answer answer -> onAnswer(answer);
            case Control.Request(Lane lane)
            when requests.stream().allMatch(other -> other.promise() != null) -> {
                requests.add(new Request(lane, null));
                startRound();
            }
            case Control.Presence presence -> onPresence(presence);
            default -> throw new ProtocolException(message.getClass().getSimpleName() + " is out of place");
        }
    }

    private void onPresence(Control.Presence presence) {
        peerPresent = presence.present();
        route.onClientLoop(presence.loop());
        if (peerPresent) {
            startRound();
            return;
        }
        suspend();
        TrunkStream current = route.current();
        if (current != null && current.isUnproven()) {
            failCurrent(new LaneException(Reason.MOVED, "the client left its event loop"));
        }
    }

    private void onAnswer(Control.Answer answer) {
        TrunkStream candidate = route.candidate(answer.generation());
        if (candidate != null && state == State.OFFERED) {
            state = State.CONNECTING;
            try {
                candidate.trunk.link().connect(bytesOf(answer.address()));
            } catch (LaneException e) {
                giveUp(candidate, e);
            }
        }
    }

    @Override
    void onCandidateEvent(Route.Event event, TrunkStream candidate) {
        switch (event) {
            case Route.Failed failed -> giveUp(candidate, failed.cause());
            case Route.Connected _
            when state == State.CONNECTING && candidate.trunk.link().needsProof() -> {
                state = State.PROVING;
                candidate.probe();
            }
            case Route.Connected _ when state == State.CONNECTING -> commitTo(candidate.lane());
            case Route.Probed _ when state == State.PROVING -> commitTo(candidate.lane());
            case Route.TrunkOpen _ -> commitTo(candidate.lane());
            case Route.TrunkAbandoned abandoned -> onTrunkAbandoned(candidate.lane(), abandoned.refusal());
            default -> {}
        }
    }

    private void onTrunkAbandoned(Lane lane, @Nullable Refusal refusal) {
        route.dropCandidate(null);
        if (refusal != null) {
            onCandidateDown(refusal);
        } else {
            round.addFirst(lane);
            tryNext();
        }
    }

    @Override
    void onCandidateDown(Refusal refusal) {
        record(refusal);
        if (refusal.reason().concernsPath() && ++pathsTried < MAX_PATHS && route.hasUntriedPath(refusal.lane(), null)) {
            round.addFirst(refusal.lane());
        }
        tryNext();
    }

    @Override
    void onDownBeforeCandidate() {
        // The client has not been offered this generation yet.
    }

    @Override
    void onCurrentLost(Refusal refusal) {
        if (refusal.reason() != Reason.MOVED) {
            boolean stable = route.loop().nanoTime() - committedNs >= STABLE_NS;
            failures = stable ? 1 : failures + 1;
            backoffNs = stable ? 0 : backoffNs;
            skipped = failures > (isCommon(Lane.TCP) ? 1 : MAX_FAILURES_WITHOUT_TCP) ? refusal.lane() : null;
        }
        want(refusal.reason() == Reason.MOVED ? SwitchReason.RECOVERY : SwitchReason.FAILOVER);
    }

    private void want(SwitchReason why) {
        wanted = why;
        startRound();
    }

    private void startRound() {
        if (state != State.IDLE || !present || !peerPresent) {
            return;
        }
        round.clear();
        pathsTried = 0;
        if (wanted != null) {
            motive = wanted;
            wanted = null;
            TrunkStream current = route.current();
            peerLanes.stream()
                    .takeWhile(lane -> current == null || lane != current.lane())
                    .filter(lane -> lane != skipped && isWorthTrying(lane))
                    .forEach(round::add);
            skipped = null;
        } else if (!requests.isEmpty()) {
            motive = SwitchReason.REQUEST;
            round.add(requests.getFirst().lane());
        } else {
            return;
        }
        retryTimer.cancel();
        tryNext();
    }

    private boolean isWorthTrying(Lane lane) {
        Refusal refusal = refusals.get(lane);
        return refusal == null || refusal.reason().retryable();
    }

    private void tryNext() {
        attemptTimer.cancel();
        String proxy = route.origin().proxy();
        for (Lane lane = round.poll(); lane != null; lane = round.poll()) {
            if (!isCommon(lane)) {
                record(notAllowed(lane));
            } else if (lane == Lane.TCP) {
                generation++;
                commitTo(lane);
                return;
            } else if (lane == Lane.SHM && !sameHost && !route.origin().sharesDirectory()) {
                record(new Refusal(lane, Reason.OTHER_HOST, OTHER_HOST));
            } else if (isCommon(Lane.TCP) && proxy != null) {
                record(new Refusal(lane, Reason.PROXY, proxy));
            } else {
                pathsTried = lane == trying ? pathsTried : 0;
                trying = lane;
                generation++;
                if (offer(lane)) {
                    return;
                }
            }
        }
        if (route.current() == null && !isCommon(Lane.TCP) && wanted == null) {
            present = false;
            fail(noLane());
        } else {
            endRound(false);
        }
    }

    @Override
    void onPrepared() {
        if (!offer(trying)) {
            tryNext();
        }
    }

    private boolean offer(Lane lane) {
        try {
            // A new connection would wait for the attempt. It takes the socket, and a later round tries the path again.
            TrunkStream candidate =
                    route.openCandidate(lane, generation, motive != SwitchReason.WIREUP || !isCommon(Lane.TCP));
            if (candidate == null) {
                state = State.PREPARING;
                return true;
            }
            Trunk trunk = candidate.trunk;
            if (trunk.isOpen()) {
                commitTo(lane);
            } else if (candidate.id != 0) {
                // The connection that builds it has the timeout.
                state = State.WAITING;
            } else {
                state = State.OFFERED;
                route.loop().schedule(attemptTimer, route.settings().nanos(ConnectionSettings.HANDSHAKE_TIMEOUT));
                send(new Control.Offer(
                        generation, lane, ByteBuffer.wrap(trunk.link().address()), trunk.id));
            }
            return true;
        } catch (LaneException e) {
            record(ownRefusal(lane, e));
            return false;
        }
    }

    private void onAttemptTimeout() {
        TrunkStream candidate = route.candidate(generation);
        if (candidate != null) {
            String what = state == State.OFFERED
                    ? "the client did not answer the offer"
                    : "no frame crossed the new link; check that the fabric connects both hosts";
            giveUp(candidate, new LaneException(Reason.TIMEOUT, what + " (waited for netty.rdma.handshakeTimeout)"));
        }
    }

    private void giveUp(TrunkStream candidate, LaneException cause) {
        failCandidate(generation, cause);
        onCandidateDown(ownRefusal(candidate.lane(), cause));
    }

    private void commitTo(Lane lane) {
        attemptTimer.cancel();
        refusals.clear(lane);
        TrunkStream stream = route.candidate(generation);
        Control.Join join =
                stream != null && stream.id != 0 ? new Control.Join(stream.trunk.id, stream.id, stream.nonce) : null;
        Control.Commit commit = new Control.Commit(generation, lane, motive, refusals.all(), join);
        send(commit);
        commit(commit, peerLanes);
        if (lane != Lane.TCP) {
            committedNs = route.loop().nanoTime();
            // If the old link failed during this round, no further round is needed to replace it.
            wanted = null;
        }
        endRound(true);
    }

    private void endRound(boolean committed) {
        state = State.IDLE;
        if (motive == SwitchReason.REQUEST) {
            answerRequest(committed);
        }
        // A lane that was asked for stays until it fails.
        if (!(committed && motive == SwitchReason.REQUEST) && isBetterLanePossible()) {
            backoffNs = ConnectionSettings.nextBackoffNs(route.settings(), backoffNs);
            route.loop().schedule(retryTimer, backoffNs);
        }
        startRound();
    }

    private boolean isBetterLanePossible() {
        return peerLanes.stream()
                .takeWhile(lane -> lane != route.lane())
                .anyMatch(lane -> refusals.get(lane) != null && isWorthTrying(lane));
    }

    private void answerRequest(boolean committed) {
        Request request = requests.remove();
        Refusal refusal = refusals.get(request.lane());
        String failure = committed ? "" : refusal == null ? "an end left its event loop" : refusal.text();
        if (request.promise() == null) {
            send(new Control.Outcome(failure));
        } else {
            complete(request, request.promise(), failure);
        }
    }

    /** One end has left its loop. Stops the round, which starts again when that end is back. */
    private void suspend() {
        if (state != State.IDLE) {
            failCandidate(generation, new LaneException(Reason.MOVED, "an end left its event loop"));
            state = State.IDLE;
            wanted = motive == SwitchReason.REQUEST ? wanted : motive;
        } else if (retryTimer.isScheduled()) {
            wanted = SwitchReason.RECOVERY;
        }
        attemptTimer.cancel();
        retryTimer.cancel();
    }

    private Refusal notAllowed(Lane lane) {
        String end = peerLanes.contains(lane) ? "server" : "client";
        List<Lane> allowed = peerLanes.contains(lane) ? ownLanes : peerLanes;
        String lanes = ConnectionSettings.LANES.syntax().print(allowed);
        return new Refusal(lane, Reason.NOT_ALLOWED, "on the " + end + ", netty.rdma.lanes is " + lanes);
    }

    private IOException noLane() {
        return new IOException("no lane works between these ends (" + refusals.describe()
                + "). To fall back on TCP, have tcp in netty.rdma.lanes on both");
    }
}
