package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.control.RailMessage;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.RailSettings;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.stats.Counter;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.HashMap;
import java.util.Map;

/** Judges the rails of a trunk on adapters: which are late, which are slow or lossy, and when more are needed. */
@SuppressWarnings("ReferenceEquality")
final class RailMonitor {
    private static final Logger LOG = System.getLogger(RailMonitor.class.getName());
    private static final long SECOND_NS = 1_000_000_000;
    /** With no bulk traffic for this long, a trunk goes back to one rail. */
    private static final long QUIET_NS = 20 * SECOND_NS;

    /** A late rail is looked at again after this many of its watchdog's limits. */
    private static final int LIMITS_PER_CHECK = 4;
    /** After so many silent checks in a row it is replaced. */
    private static final int CHECKS_BEFORE_MOVE = 5;

    /** A path is lossy if it was found late this often, with gaps shorter than {@link #STRIKE_NS}. */
    private static final int STRIKES = 3;

    private static final long STRIKE_NS = 5 * SECOND_NS;
    // Another source port may do no better, so such moves get rarer.
    private static final long FIRST_MOVE_GAP_NS = 5 * SECOND_NS;
    private static final long MAX_MOVE_GAP_NS = 600 * SECOND_NS;

    final RailControl control;
    final RailBuilder builder;

    private final Trunk trunk;
    private final Rails rails;
    private final Loop loop;
    private final boolean server;
    private final RateCheck rateCheck;
    private final Map<Rail, Health> health = new HashMap<>(0);
    private final Task answer = new Task(this::answer);
    private final Task onBulk = new Task(this::onBulk);
    private final Timer quiet = new Timer(this::onQuiet);
    private final int thresholdBytes;
    private final long demandGapNs;

    private long bulkBytes;
    private long bulkSinceNs;
    private long nextDemandNs;
    private long nextMoveNs;
    private long moveGapNs = FIRST_MOVE_GAP_NS;

    /** What is held against one rail. */
    private final class Health {
        final Rail rail;
        final Timer lateTimer = new Timer(this::checkLate);
        int checks;
        long progress;
        int strikes;
        long strikeNs;

        Health(Rail rail) {
            this.rail = rail;
        }

        void watchLate() {
            progress = rail.watchdog.progress();
            loop.schedule(lateTimer, LIMITS_PER_CHECK * rail.watchdog.limitNs());
        }

        /** Only closing a link takes its transfers back. */
        void checkLate() {
            // This loop may have been paused itself, with the completions waiting.
            loop.drainPollers();
            if (rail.state() != Rail.State.LATE) {
                return;
            }
            // One that is only slow is still working off what it holds.
            checks = rail.watchdog.progress() == progress ? checks + 1 : 0;
            if (checks > 0 && rail.transferBytes > 0 && (rails.anyIs(Rail.State.ACTIVE) || trunk.allowsSockets())) {
                rails.fail(
                        rail,
                        new LaneException(
                                Reason.TIMEOUT,
                                rail.link.port()
                                        + ": transfers stopped completing although the peer is running; check the cable and the switch"));
                return;
            }
            if (checks == CHECKS_BEFORE_MOVE) {
                builder.replace(rail);
            }
            watchLate();
        }

        void strike() {
            long nowNs = loop.nanoTime();
            strikes = nowNs - strikeNs < STRIKE_NS ? strikes + 1 : 1;
            strikeNs = nowNs;
            if (strikes >= STRIKES && mayMove()) {
                strikes = 0;
                move(rail);
            }
        }
    }

    RailMonitor(Trunk trunk, Rails rails, LaneProvider provider, boolean server) {
        this.trunk = trunk;
        this.rails = rails;
        this.server = server;
        loop = trunk.loop();
        rateCheck = new RateCheck(rails);
        control = new RailControl(trunk);
        builder = new RailBuilder(trunk, rails, control, provider, server);
        thresholdBytes = trunk.settings().get(RailSettings.RAIL_THRESHOLD);
        demandGapNs = Math.min(SECOND_NS, 4 * trunk.settings().nanos(ConnectionSettings.RETRY_BACKOFF));
        bulkSinceNs = loop.selectedNs();
        nextDemandNs = bulkSinceNs;
        nextMoveNs = bulkSinceNs;
    }

    /** Counts a frame or a part of a transfer that went either way, with its bytes if it is bulk. Cheap, and safe anywhere on the loop. */
    void onTraffic(int bytes) {
        bulkBytes += bytes;
        if (bulkBytes >= thresholdBytes) {
            long nowNs = loop.selectedNs();
            if ((nowNs - bulkSinceNs <= SECOND_NS || thresholdBytes == 0) && nowNs - nextDemandNs >= 0) {
                nextDemandNs = nowNs + demandGapNs;
                loop.defer(onBulk);
            }
            bulkBytes = 0;
            bulkSinceNs = nowNs;
        }
    }

    /** Only the server does this, so that the ends do not each close another rail. */
    private void putOffQuiet() {
        if (server && thresholdBytes > 0) {
            loop.schedule(quiet, QUIET_NS);
        }
    }

    private void onQuiet() {
        builder.shrink();
    }

    private void onBulk() {
        putOffQuiet();
        if (control.isIdle()) {
            builder.demand();
        }
        Rail slow = mayMove() ? rateCheck.advance() : null;
        if (slow != null) {
            move(slow);
        }
    }

    private boolean mayMove() {
        return loop.nanoTime() - nextMoveNs >= 0;
    }

    private void move(Rail rail) {
        long nowNs = loop.nanoTime();
        moveGapNs = nowNs - nextMoveNs > MAX_MOVE_GAP_NS ? FIRST_MOVE_GAP_NS : moveGapNs;
        nextMoveNs = nowNs + moveGapNs;
        moveGapNs = Math.min(2 * moveGapNs, MAX_MOVE_GAP_NS);
        rateCheck.stop();
        builder.replace(rail);
    }

    /** A rail is silent. The question goes by every other way, since the socket may share the rail's cable. */
    void askPeer(Rail silent) {
        if (control.isIdle()) {
            control.send(new RailMessage.Ping());
        }
        for (Rail rail : rails.all()) {
            if (rail != silent && rail.isActive()) {
                rail.ping();
            }
        }
    }

    void onLate(Rail rail) {
        if (rail.state() == Rail.State.DRAINING && server) {
            builder.retire(rail);
        } else if (rail.state() != Rail.State.LATE) {
            control.send(new RailMessage.Late(rail.id));
            avoid(rail);
            healthOf(rail).strike();
        }
    }

    private void avoid(Rail rail) {
        LOG.log(
                Level.DEBUG,
                () -> rail.link.port() + " is late with "
                        + trunk.remoteAddress().getHostAddress());
        rail.link.counters().increment(Counter.RAILS_FOUND_LATE);
        rails.move(rail, Rail.State.LATE);
        rail.ping();
        Health record = healthOf(rail);
        record.checks = 0;
        record.watchLate();
    }

    /** Safe in a poll. */
    void onPingOrPong(Rail rail, boolean ping) {
        onPeerRunning();
        if (ping) {
            loop.defer(answer);
        }
        if (rail.state() == Rail.State.BUILDING) {
            builder.onProven(rail);
        } else if (!ping && rail.state() == Rail.State.LATE) {
            rails.move(rail, Rail.State.ACTIVE);
        }
    }

    void onMessage(TrunkStream from, Control.Rail envelope) {
        onPeerRunning();
        RailMessage message = control.receive(from, envelope);
        if (!(envelope.message() instanceof RailMessage.Ack)) {
            loop.defer(answer);
        }
        if (message instanceof RailMessage.Late(int id)) {
            Rail rail = rails.find(id);
            if (rail != null && rail.isActive() && rail.watchdog.isOn()) {
                avoid(rail);
            }
        } else if (message != null) {
            if (message instanceof RailMessage.Demand) {
                putOffQuiet();
            }
            builder.onMessage(message);
        }
    }

    private void onPeerRunning() {
        for (Rail rail : rails.all()) {
            rail.watchdog.onPeerRunning();
        }
    }

    /** An answer tells the peer that this end has taken all that had arrived, and has returned the credit. */
    private void answer() {
        loop.drainPollers();
        control.acknowledge();
        for (Rail rail : rails.all()) {
            rail.sendOwed();
        }
    }

    void onClosed(Rail rail) {
        Health record = health.remove(rail);
        if (record != null) {
            record.lateTimer.cancel();
        }
        builder.onClosed(rail);
    }

    void close() {
        answer.cancel();
        onBulk.cancel();
        quiet.cancel();
        health.values().forEach(record -> record.lateTimer.cancel());
        builder.close();
        control.close();
    }

    private Health healthOf(Rail rail) {
        return health.computeIfAbsent(rail, Health::new);
    }
}
