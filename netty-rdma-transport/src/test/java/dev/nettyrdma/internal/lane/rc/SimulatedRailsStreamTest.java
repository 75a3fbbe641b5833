package dev.nettyrdma.internal.lane.rc;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.RailCounts;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;

/** The stream contract over four queue pairs on two adapters. */
class SimulatedRailsStreamTest extends SimulatedRcStreamTest {
    private static final Map<String, String> SETTINGS =
            Map.of("netty.rdma.railThreshold", "0", "netty.rdma.queuePairs", "2");

    private static RailCounts counts;

    @BeforeAll
    static void askForRails() {
        counts = new RailCounts();
        SETTINGS.forEach(System::setProperty);
    }

    @AfterAll
    static void hadRails() {
        SETTINGS.keySet().forEach(System::clearProperty);
        assertThat(counts.of(Lane.RC, Counter.RAILS_ADDED)).isPositive();
    }
}
