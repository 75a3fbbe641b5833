package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.internal.control.RailMessage;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.LinkSite;
import dev.nettyrdma.internal.link.RailSettings;
import dev.nettyrdma.internal.link.Siblings;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.stats.Counter;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.SequencedSet;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Adds rails to an open trunk, and replaces those whose path is bad, one at a time. As with lanes only the server
 * starts one, and it does so for more room only if the client has some too.
 */
@SuppressWarnings("ReferenceEquality")
final class RailBuilder {
    private static final Logger LOG = System.getLogger(RailBuilder.class.getName());
    /** A rail that was replaced is closed after this long, when all that was on it has been acknowledged. */
    private static final long DRAIN_NS = 1_000_000_000;

    private static final long LOSS_MEMORY_NS = 60_000_000_000L;

    private enum Step {
        PREPARING,
        /** On the server. */
        OFFERED,
        CONNECTING,
        CONNECTED,
        PROVING,
        PROVEN
    }

    private static final class Attempt {
        final int id;
        final @Nullable Rail replaced;
        Step step = Step.PREPARING;
        long provingSinceNs;

        @Nullable
        Rail rail;

        Attempt(int id, @Nullable Rail replaced) {
            this.id = id;
            this.replaced = replaced;
        }
    }

    private final Trunk trunk;
    private final Rails rails;
    private final RailControl control;
    private final LaneProvider provider;
    private final boolean server;
    /** On the server: the rails that are to be replaced. */
    private final SequencedSet<Rail> bad = new LinkedHashSet<>(0);
    /** The rails that have been active, which is what makes their end worth telling. */
    private final Set<Integer> built = new HashSet<>(Set.of(0));

    private final Map<Rail, Timer> draining = new HashMap<>(0);
    private final Task proceed = new Task(this::proceed);
    private final Timer timeout = new Timer(this::onTimeout);
    private final Timer backoff = new Timer(this::startNext);

    private @Nullable Attempt attempt;
    /** The larger of the two ends' settings. */
    private int queuePairs;

    private int lastId;
    private long backoffNs;
    private long lossKnownUntilNs;
    private boolean clientHasRoom;

    RailBuilder(Trunk trunk, Rails rails, RailControl control, LaneProvider provider, boolean server) {
        this.trunk = trunk;
        this.rails = rails;
        this.control = control;
        this.provider = provider;
        this.server = server;
        queuePairs = trunk.settings().get(RailSettings.QUEUE_PAIRS);
        lossKnownUntilNs = trunk.loop().nanoTime();
    }

    /** This end has bulk traffic. */
    void demand() {
        control.send(new RailMessage.Demand(queuePairs, hasRoom()));
    }

    /** Moves a rail to a new link, which has another source port and perhaps another adapter. */
    void replace(Rail rail) {
        if (!server) {
            control.send(new RailMessage.Replace(rail.id));
        } else if (bad.add(rail)) {
            backoff.cancel();
            startNext();
        }
    }

    /** Gives back all rails but the primary. */
    void shrink() {
        clientHasRoom = false;
        for (Rail rail : rails.all()) {
            if (rail != rails.primary() && rail.isAlive() && rails.primary().isActive()) {
                drain(rail);
            }
        }
    }

    /** Closes a rail that is no longer needed. */
    void retire(Rail rail) {
        rails.fail(rail, new LaneException(Reason.MOVED, "it is no longer needed"));
    }

    void onMessage(RailMessage message) {
        switch (message) {
            case RailMessage.Demand demand -> onDemand(demand);
            case RailMessage.Offer offer
            when !server && offer.rail() > lastId -> {
                abandon(new LaneException(Reason.MOVED, "another rail was offered"));
                lastId = offer.rail();
                prepare(new Attempt(lastId, rails.find(offer.replaces())), SwitchHandler.bytesOf(offer.address()));
            }
            case RailMessage.Answer answer
            when attempt != null && attempt.id == answer.rail() && attempt.step == Step.OFFERED ->
                connect(attempt, SwitchHandler.bytesOf(answer.address()));
            case RailMessage.Replace(int id)
            when server -> Optional.ofNullable(rails.find(id)).ifPresent(this::replace);
            case RailMessage.Down down -> onDown(down);
            default -> {}
        }
    }

    private void onDemand(RailMessage.Demand demand) {
        boolean peerKnowsCount = demand.queuePairs() >= queuePairs;
        queuePairs = Math.clamp(demand.queuePairs(), queuePairs, RailSettings.MAX_QUEUE_PAIRS);
        if (!server) {
            demandIfRoom();
        } else if (demand.hasRoom() && peerKnowsCount) {
            clientHasRoom = true;
            startNext();
        } else if (!peerKnowsCount) {
            demand();
        }
    }

    private void demandIfRoom() {
        if (hasRoom()) {
            control.send(new RailMessage.Demand(queuePairs, true));
        }
    }

    private void onDown(RailMessage.Down down) {
        LaneException cause = new LaneException(down.reason(), down.text()).on(server ? "client" : "server");
        Rail rail = rails.find(down.rail());
        if (attempt != null && attempt.id == down.rail()) {
            abandon(cause);
        } else if (rail != null) {
            rails.fail(rail, cause);
        }
    }

    private void startNext() {
        bad.removeIf(rail -> !rail.isActive() && rail.state() != Rail.State.LATE);
        if (attempt == null && !backoff.isScheduled() && (!bad.isEmpty() || (clientHasRoom && hasRoom()))) {
            clientHasRoom = false;
            prepare(new Attempt(++lastId, bad.isEmpty() ? null : bad.getFirst()), null);
        }
    }

    private boolean hasRoom() {
        // One place is kept for a replacement.
        return rails.all().length < Rails.MAX_RAILS - 1 && provider.hasSparePath(site(null));
    }

    private LinkSite site(@Nullable Rail replaced) {
        List<String> ports = Arrays.stream(rails.all())
                .filter(rail ->
                        rail != replaced && rail.state() != Rail.State.FAILED && rail.state() != Rail.State.DRAINING)
                .map(rail -> rail.link.port())
                .toList();
        boolean lostLately = trunk.loop().nanoTime() - lossKnownUntilNs < 0;
        Siblings siblings = new Siblings(ports, queuePairs, replaced == null ? null : replaced.link.port(), lostLately);
        return new FixedSite(trunk.loop(), trunk.settings(), trunk.localAddress(), trunk.remoteAddress(), siblings);
    }

    private void prepare(Attempt next, byte @Nullable [] offer) {
        attempt = next;
        if (rails.all().length == Rails.MAX_RAILS) {
            abandon(new LaneException(Reason.NO_DEVICE, "a trunk has at most " + Rails.MAX_RAILS + " links"));
            return;
        }
        CompletableFuture.completedFuture(site(next.replaced))
                .thenCompose(site -> provider.prepare(site, offer))
                .thenAccept(prepared -> open(next, prepared, offer))
                .exceptionally(failure -> {
                    if (attempt == next) {
                        abandon(Preparation.worded(failure.getCause()));
                    }
                    return null;
                });
    }

    private void open(Attempt next, LaneProvider.Prepared prepared, byte @Nullable [] offer) {
        if (attempt != next) {
            prepared.discard();
            return;
        }
        try {
            next.rail = rails.add(next.id, prepared);
        } catch (LaneException e) {
            abandon(e);
            return;
        }
        if (offer != null) {
            connect(next, offer);
        } else {
            next.step = Step.OFFERED;
            trunk.loop().schedule(timeout, trunk.settings().nanos(ConnectionSettings.HANDSHAKE_TIMEOUT));
            control.send(new RailMessage.Offer(
                    next.id, next.replaced == null ? -1 : next.replaced.id, ByteBuffer.wrap(next.rail.link.address())));
        }
    }

    private void connect(Attempt next, byte[] peerAddress) {
        next.step = Step.CONNECTING;
        try {
            Objects.requireNonNull(next.rail).link.connect(peerAddress);
        } catch (LaneException e) {
            abandon(e);
        }
    }

    /** Safe in a poll. */
    void onConnected(Rail rail) {
        advance(rail, Step.CONNECTING, Step.CONNECTED);
    }

    /** The server's ping has reached the client, or its pong the server. Safe in a poll. */
    void onProven(Rail rail) {
        advance(rail, Step.PROVING, Step.PROVEN);
    }

    private void advance(Rail rail, Step from, Step to) {
        if (attempt != null && attempt.rail == rail && attempt.step == from) {
            attempt.step = to;
            if (to == Step.PROVEN) {
                // At once, since the peer may close the replaced rail before the task runs.
                rails.move(rail, Rail.State.ACTIVE);
                if (attempt.replaced != null) {
                    rail.succeed(attempt.replaced, trunk.loop().nanoTime() - attempt.provingSinceNs);
                }
            }
            trunk.loop().defer(proceed);
        }
    }

    private void proceed() {
        Attempt current = attempt;
        Rail rail = current == null ? null : current.rail;
        if (current == null || rail == null || rail.state() == Rail.State.FAILED) {
            return;
        }
        if (current.step == Step.PROVEN) {
            finish(rail, current.replaced);
        } else if (current.step == Step.CONNECTED) {
            current.step = Step.PROVING;
            current.provingSinceNs = trunk.loop().nanoTime();
            if (server) {
                rail.ping();
            } else {
                control.send(new RailMessage.Answer(rail.id, ByteBuffer.wrap(rail.link.address())));
            }
        }
    }

    private void finish(Rail rail, @Nullable Rail replaced) {
        attempt = null;
        timeout.cancel();
        backoffNs = 0;
        built.add(rail.id);
        rail.link.onBuilt(null);
        rail.link.counters().increment(replaced == null ? Counter.RAILS_ADDED : Counter.RAILS_MOVED);
        if (replaced != null) {
            bad.remove(replaced);
            replaced.link.onBadPath();
            drain(replaced);
        }
        if (server) {
            startNext();
        } else {
            demandIfRoom();
        }
    }

    /** Only the server closes the rail: it is the last to know that a replacement works. */
    private void drain(Rail rail) {
        if (rail.isActive()) {
            rails.move(rail, Rail.State.DRAINING);
        } else if (server) {
            retire(rail);
        }
        if (!server || rail.state() != Rail.State.DRAINING) {
            return;
        }
        Timer timer = draining.computeIfAbsent(
                rail,
                _ -> new Timer(() -> {
                    if (rail.state() == Rail.State.DRAINING) {
                        retire(rail);
                    }
                }));
        trunk.loop().schedule(timer, DRAIN_NS);
    }

    private void onTimeout() {
        abandon(new LaneException(
                Reason.TIMEOUT, "no frame crossed the new link (waited for netty.rdma.handshakeTimeout)"));
    }

    /** Gives up the rail that is being built, if any. */
    private void abandon(LaneException cause) {
        Attempt failed = attempt;
        if (failed == null) {
            return;
        }
        attempt = null;
        timeout.cancel();
        LOG.log(
                Level.DEBUG,
                () -> "Could not add a rail to " + trunk.remoteAddress().getHostAddress() + ": " + cause.getMessage());
        if (failed.rail != null) {
            if (cause.reason().concernsPath()) {
                failed.rail.link.onBuilt(cause);
            }
            rails.fail(failed.rail, cause);
        } else if (!server) {
            control.send(new RailMessage.Down(failed.id, cause.reason(), cause.getMessage()));
        }
        if (server) {
            // One that works again may stay.
            bad.removeIf(rail -> rail == failed.replaced && rail.isActive());
            backoffNs = ConnectionSettings.nextBackoffNs(trunk.settings(), backoffNs);
            trunk.loop().schedule(backoff, backoffNs);
        }
    }

    /** A rail that failed has been closed, and others are left. */
    void onClosed(Rail rail) {
        LaneException cause = rail.failure();
        control.send(new RailMessage.Down(rail.id, cause.reason(), cause.getMessage()));
        Timer timer = draining.remove(rail);
        if (timer != null) {
            timer.cancel();
        }
        if (attempt != null && attempt.rail == rail) {
            abandon(cause);
        } else if (built.remove(rail.id) && cause.reason() != Reason.MOVED && trunk.isInUse()) {
            lossKnownUntilNs = trunk.loop().nanoTime() + LOSS_MEMORY_NS;
            rail.link.counters().increment(Counter.RAILS_FAILED);
            LOG.log(
                    Level.WARNING,
                    () -> "Lost a rail to " + trunk.remoteAddress().getHostAddress()
                            + ", and going on with the others: " + cause.getMessage());
        }
    }

    void close() {
        attempt = null;
        proceed.cancel();
        timeout.cancel();
        backoff.cancel();
        draining.values().forEach(Timer::cancel);
    }
}
