package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.loop.Task;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The links of one trunk. It gives each frame to the rail that would deliver it soonest, and tells the streams when the
 * rails change. That waits for a task, because a link may fail in the middle of a poll or a burst.
 */
@SuppressWarnings("ReferenceEquality")
final class Rails {
    static final int MAX_RAILS = 64;

    /** Frames stay on the primary until it is this far behind, so small ones arrive in order. */
    private static final int PRIMARY_BYTES = 16 * 1024;
    /** When the best rail has no room, another may take the frame if it needs at most twice as long, and this. */
    private static final long TOLERANCE_NS = 50_000;

    private final Trunk trunk;
    private final long lateAfterNs;
    private final Task update = new Task(this::update);

    /** The first is the primary. Only a task changes the array. */
    private Rail[] all;
    /** The rail of the frame that was last claimed, or that is arriving. */
    private Rail inUse;

    private long claims;
    private boolean flowing = true;
    private boolean hadSeveral;
    /** Whether a rail has stopped since the last update, so that acknowledgements may be lost. */
    private boolean lost;
    /** The last rail has failed, or the trunk has closed. */
    private boolean ended;

    @SuppressWarnings("NullAway") // The rail only stores this.
    Rails(Trunk trunk, LaneProvider.Prepared first, long lateAfterNs) throws LaneException {
        this.trunk = trunk;
        this.lateAfterNs = lateAfterNs;
        inUse = new Rail(trunk, this, 0, first, lateAfterNs);
        all = new Rail[] {inUse};
    }

    /** Callers do not change the array. */
    Rail[] all() {
        return all;
    }

    /** Returns the rail of small frames. It is active if any is. */
    Rail primary() {
        return all[0];
    }

    Rail inUse() {
        return inUse;
    }

    void use(Rail rail) {
        if (inUse != rail) {
            inUse = rail;
        }
    }

    @Nullable
    Rail find(int id) {
        return Arrays.stream(all).filter(rail -> rail.id == id).findFirst().orElse(null);
    }

    /** Whether a rail was active when the streams last heard. If not, those that may use their sockets do. */
    boolean isFlowing() {
        return flowing;
    }

    boolean hasEnded() {
        return ended;
    }

    /** Whether frames may arrive out of order. */
    boolean hadSeveral() {
        return hadSeveral;
    }

    // Sending

    /** As {@link FrameSink#claim}, or {@link FrameSink#claimHeader}; on {@code only}, unless that is null. */
    long claim(boolean header, @Nullable Rail only) {
        if (all.length == 1 || only != null) {
            return claim(only == null ? all[0] : only, header);
        }
        claims++;
        double worstNs = Double.MAX_VALUE;
        for (Rail rail = soonest(header);
                rail != null && (header || delayNs(rail) <= worstNs);
                rail = soonest(header)) {
            long frame = claim(rail, header);
            if (frame != 0) {
                return frame;
            }
            rail.refusedClaim = claims;
            // Filling a slow rail would hold up all that comes after on the others.
            worstNs = Math.min(worstNs, 2 * delayNs(rail) + TOLERANCE_NS);
        }
        return 0;
    }

    private long claim(Rail rail, boolean header) {
        use(rail);
        return header ? rail.link.claimHeader() : rail.link.claim();
    }

    private @Nullable Rail soonest(boolean header) {
        Rail best = null;
        for (Rail rail : all) {
            if (rail.refusedClaim != claims
                    && isUsable(rail)
                    && (best == null || (!header && delayNs(rail) < delayNs(best)))) {
                best = rail;
            }
        }
        return best;
    }

    /** With no rail active, what cannot go elsewhere queues on the primary. */
    boolean isUsable(Rail rail) {
        return rail.isActive() || (rail == all[0] && !anyIs(Rail.State.ACTIVE));
    }

    /** An idle rail counts as the quickest, so that each keeps a current rate. */
    double delayNs(Rail rail) {
        return rail.backlog.bytes() < (rail == all[0] ? PRIMARY_BYTES : 1) ? 0 : rail.backlog.delayNs();
    }

    void flush() {
        for (Rail rail : all) {
            rail.link.flush();
        }
    }

    // Changes

    /** Opens another rail, which is not used until it is active. Not inside a poll or a burst. */
    Rail add(int id, LaneProvider.Prepared prepared) throws LaneException {
        Rail rail = new Rail(trunk, this, id, prepared, lateAfterNs);
        all = Arrays.copyOf(all, all.length + 1);
        all[all.length - 1] = rail;
        hadSeveral = true;
        return rail;
    }

    /** The first stream has committed to the first rail. */
    void open() {
        if (all[0].state() == Rail.State.BUILDING) {
            all[0].moveTo(Rail.State.ACTIVE, null);
        }
    }

    /** Safe anywhere on the loop. */
    void move(Rail rail, Rail.State next) {
        if (ended || rail.state() == Rail.State.FAILED) {
            return;
        }
        if (next == Rail.State.ACTIVE) {
            rail.backlog.assume(fastest().backlog.nsPerByte());
        }
        lost |= next == Rail.State.LATE;
        rail.moveTo(next, null);
        trunk.loop().defer(update);
    }

    /** Gives a rail up, and with the last one the trunk. Safe anywhere on the loop. */
    void fail(Rail rail, LaneException cause) {
        if (ended || rail.state() == Rail.State.FAILED) {
            return;
        }
        lost |= rail.isAlive();
        rail.moveTo(Rail.State.FAILED, cause);
        if (cause.reason() == Reason.PROTOCOL || Arrays.stream(all).noneMatch(Rail::isAlive)) {
            failAll(cause);
        } else {
            trunk.loop().defer(update);
        }
    }

    /** Safe anywhere on the loop. */
    void failAll(LaneException cause) {
        if (!ended) {
            end(cause);
            trunk.onFailed(cause);
        }
    }

    /** Returns the active rail with the highest rate, or else the primary. */
    Rail fastest() {
        return Arrays.stream(all)
                .filter(Rail::isActive)
                .min(Comparator.comparingDouble(rail -> rail.backlog.nsPerByte()))
                .orElse(all[0]);
    }

    boolean anyIs(Rail.State state) {
        for (Rail rail : all) {
            if (rail.state() == state) {
                return true;
            }
        }
        return false;
    }

    private void update() {
        List<Rail> failed = Arrays.stream(all)
                .filter(rail -> rail.state() == Rail.State.FAILED)
                .toList();
        if (!anyIs(Rail.State.ACTIVE)
                || failed.stream().anyMatch(rail -> rail.failure().reason() != Reason.MOVED)) {
            // The replacement may be what has stopped.
            Arrays.stream(all)
                    .filter(rail -> rail.state() == Rail.State.DRAINING)
                    .forEach(rail -> rail.moveTo(Rail.State.ACTIVE, null));
        }
        all = Arrays.stream(all)
                .sorted(Comparator.comparing((Rail rail) -> !rail.isActive()).thenComparing(rail -> !rail.isAlive()))
                .toArray(Rail[]::new);
        flowing = all[0].isActive();
        boolean wasLost = lost;
        lost = false;
        trunk.onRailsChanged(wasLost);
        all = Arrays.stream(all).filter(rail -> !failed.contains(rail)).toArray(Rail[]::new);
        inUse = all[0];
        for (Rail rail : failed) {
            if (rail.failure().reason().concernsPath()) {
                rail.link.onBadPath();
            }
            rail.link.close();
        }
        failed.forEach(trunk.monitor()::onClosed);
        trunk.resume();
    }

    private void end(LaneException cause) {
        ended = true;
        update.cancel();
        for (Rail rail : all) {
            if (rail.state() != Rail.State.FAILED) {
                rail.moveTo(Rail.State.FAILED, cause);
            }
        }
    }

    void close() {
        end(new LaneException(Reason.MOVED, "the trunk has closed"));
        for (Rail rail : all) {
            rail.link.close();
        }
    }

    /** Returns facts for people: the primary's, and a list of the rails unless that is all there is. */
    Map<String, String> details() {
        Map<String, String> facts = new LinkedHashMap<>(all[0].link.details());
        List<String> names = Arrays.stream(all)
                .filter(rail -> rail.isActive() || rail.state() == Rail.State.LATE)
                .sorted(Comparator.comparingInt(rail -> rail.id))
                .map(rail -> rail.link.port() + (rail.isActive() ? "" : " (late)"))
                .toList();
        if (names.size() > 1 || !flowing) {
            facts.put("rails", String.join(", ", names));
        }
        return facts;
    }
}
