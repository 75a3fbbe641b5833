package dev.nettyrdma.internal.trunk;

import java.util.Arrays;
import java.util.Comparator;
import org.jspecify.annotations.Nullable;

/**
 * Finds a rail whose path is slow. A low rate does not show that: while the CPU or the latency sets the pace, a rail
 * that is given little delivers little. So the suspect is put on trial: if it runs empty it is given more, which a
 * good path delivers in the same time. One rail is tried at a time, or the suspects would compete for the frames.
 */
final class RateCheck {
    /** A slow rail takes this many times as long for a byte as the best. */
    private static final int SLOW_FACTOR = 3;
    /** It is found so in this many trials in a row. */
    private static final int TRIALS = 3;

    private final Rails rails;
    private @Nullable Rail suspect;
    private int failedTrials;

    RateCheck(Rails rails) {
        this.rails = rails;
    }

    /** Takes the next step, and returns a rail that has just failed its last trial. */
    @Nullable
    Rail advance() {
        Rail tried = suspect;
        if (tried != null && tried.isActive() && !tried.backlog.isMeasured()) {
            return null;
        }
        if (tried == null || !isSlow(tried)) {
            stop();
            // They take turns, since a rail may be slow wherever it moves.
            suspect = Arrays.stream(rails.all())
                    .filter(this::isSlow)
                    .max(Comparator.comparingLong(rail -> rail.backlog.ageNs()))
                    .orElse(null);
        } else if (++failedTrials == TRIALS) {
            stop();
            return tried;
        }
        if (suspect != null) {
            suspect.backlog.beginTrial();
        }
        return null;
    }

    void stop() {
        if (suspect != null) {
            suspect.backlog.endTrial();
        }
        suspect = null;
        failedTrials = 0;
    }

    private boolean isSlow(Rail rail) {
        Backlog best = rails.fastest().backlog;
        return rail.isActive()
                && rail.backlog.isMeasured()
                && best.isMeasured()
                && rail.backlog.lowestNsPerByte() > SLOW_FACTOR * best.nsPerByte();
    }
}
