package dev.nettyrdma.faults;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Baseline;
import dev.nettyrdma.testing.SimNic;
import java.util.Map;

/** A {@link Baseline} for loops that go on running. On an adapter's lane it also counts the simulated NIC's objects. */
final class LaneBaseline {
    /** A rail that bulk traffic adds outlives that traffic for a while, if another connection keeps the trunk. */
    static final String ONE_RAIL = "rails=1";

    /** Two pools on each of two loops grow in a few steps, each one registration, however many connections come. */
    private static final int MOST_POOL_STEPS = 32;

    private final Lane lane;
    private final Baseline process = Baseline.now();
    private final Map<SimNic.Count, Long> objects;

    LaneBaseline(Lane lane) {
        this.lane = lane;
        objects = usesAdapter(lane) ? SimNic.liveObjects() : Map.of();
    }

    static boolean usesAdapter(Lane lane) {
        return lane == Lane.RC || lane == Lane.SRD;
    }

    /** For when the loops have ended. */
    static void assertAdapterIsFree(Lane lane) {
        if (usesAdapter(lane)) {
            assertThat(SimNic.liveObjects()).isEmpty();
            SimNic.assertNoViolations();
        }
    }

    void awaitReturn() throws Exception {
        if (!usesAdapter(lane)) {
            process.awaitReturn();
            return;
        }
        process.awaitReturnButForPools();
        try {
            Await.until("the adapter's objects are back", this::objectsAreBack);
        } catch (AssertionError e) {
            throw new AssertionError("objects leaked: before " + objects + ", after " + SimNic.liveObjects(), e);
        }
    }

    private boolean objectsAreBack() {
        return SimNic.liveObjects().entrySet().stream().allMatch(live -> {
            long grown = live.getValue() - objects.getOrDefault(live.getKey(), 0L);
            return grown <= (live.getKey() == SimNic.Count.LIVE_MRS ? MOST_POOL_STEPS : 0);
        });
    }
}
