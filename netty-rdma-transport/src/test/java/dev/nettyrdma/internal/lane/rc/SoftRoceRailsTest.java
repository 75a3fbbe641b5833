package dev.nettyrdma.internal.lane.rc;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Guest;
import dev.nettyrdma.testing.RailCounts;
import dev.nettyrdma.testing.Rig;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

/** Rails over the guest's two cables. The socket is on lo, and outlives both. */
@Tag("guest")
@ExtendWith(Guest.class)
class SoftRoceRailsTest {
    private static final int MIB = 1 << 20;

    @BeforeAll
    static void addTheSecondCable() throws Exception {
        Guest.run("cable add");
    }

    @AfterAll
    static void removeIt() throws Exception {
        Guest.run("cable remove");
    }

    @AfterEach
    void mendBoth() throws Exception {
        Guest.run("cable set 0; cable set 1");
    }

    @Test
    void aStreamOutlivesACutCableAndUsesItAgain() throws Exception {
        RailCounts counts = new RailCounts();
        try (Rig rig = rig(2, "lanes=rc", "lateAfter=5ms", "rcTimeout=17", "maxRetryBackoff=1s")) {
            EchoStream stream = new EchoStream(rig, 1);
            awaitBytesOn("rxe1", "rxe3");
            Guest.run("cable set 0 loss 100%");
            stream.awaitFlow(Lane.RC, 4 * MIB);
            assertThat(counts.of(Lane.RC, "rxe0", Counter.RAILS_FOUND_LATE)).isPositive();
            Await.until(
                    "the rail is given up",
                    () -> counts.of(Lane.RC, "rxe0", Counter.ACTIVE_RAILS)
                                    + counts.of(Lane.RC, "rxe0", Counter.LATE_RAILS)
                            == 0);
            Guest.run("cable set 0");
            awaitBytesOn("rxe1", "rxe3");
            stream.finish();
            assertThat(stream.lanes()).isEmpty();
        }
    }

    @Test
    @Tag("full")
    void aSlowRailCarriesLessAndMovesToAnotherSourcePort() throws Exception {
        Guest.run("cable set 1 rate 2mbit");
        RailCounts counts = new RailCounts();
        try (Rig rig = rig(2, "lanes=rc")) {
            EchoStream stream = new EchoStream(rig, 2);
            Await.until("the slow rail has moved", () -> counts.of(Lane.RC, Counter.RAILS_MOVED) >= 2);
            stream.finish();
            assertThat(2 * counts.of(Lane.RC, "rxe3", Counter.BYTES_RECEIVED))
                    .isPositive()
                    .isLessThan(counts.of(Lane.RC, "rxe1", Counter.BYTES_RECEIVED));
            assertThat(stream.lanes()).isEmpty();
        }
    }

    @Test
    @Tag("full")
    void withTheOnlyCableCutTheSocketCarriesTheStreamBeforeTheAdapterGivesUp() throws Exception {
        RailCounts counts = new RailCounts();
        // With this timeout the adapter retries for hours.
        try (Rig rig = rig(1, "lanes=rc,tcp", "lateAfter=5ms", "rcTimeout=30")) {
            EchoStream stream = new EchoStream(rig, 3);
            awaitBytesOn("rxe1");
            Guest.run("cable set 0 loss 100%");
            stream.awaitFlow(Lane.RC, 2 * MIB);
            stream.finish();
            assertThat(counts.of(Lane.TCP, Counter.BYTES_RECEIVED)).isGreaterThan(2 * MIB);
            assertThat(stream.lanes()).isEmpty();
        }
    }

    @Test
    @Tag("full")
    void fourQueuePairsLeaveFromTheBaseAndTheThreePortsAfterIt(@TempDir Path directory) throws Exception {
        int base = 0xc000;
        try (RoceCapture capture = new RoceCapture(directory);
                Rig rig = new Rig(
                        List.of("lanes=rc", "rails=rxe1"),
                        List.of("lanes=rc", "rails=rxe0", "queuePairs=4", "railThreshold=0", "udpSportBase=" + base))) {
            EchoStream stream = new EchoStream(rig, 4);
            Await.until(
                    "four queue pairs have carried the stream",
                    () -> capture.packets().stream()
                                    .filter(packet -> packet.opcode() == 0
                                            && packet.payload().get(Integer.BYTES) == Frame.DATA)
                                    .map(RoceCapture.Packet::queuePair)
                                    .distinct()
                                    .count()
                            == 4);
            stream.finish();
            assertThat(capture.packets().stream()
                            .map(RoceCapture.Packet::sourcePort)
                            .distinct())
                    .containsExactlyInAnyOrder(base, base + 1, base + 2, base + 3);
        }
    }

    private static void awaitBytesOn(String... devices) throws Exception {
        RailCounts since = new RailCounts();
        Await.until(
                "the stream arrives on " + List.of(devices),
                () -> Stream.of(devices)
                        .allMatch(device -> since.of(Lane.RC, device, Counter.BYTES_RECEIVED) > MIB / 4));
    }

    private static Rig rig(int cables, String... settings) {
        return new Rig(
                with(cables == 1 ? "rxe1" : "rxe1,rxe3", settings), with(cables == 1 ? "rxe0" : "rxe0,rxe2", settings));
    }

    private static List<String> with(String rails, String... settings) {
        return Stream.concat(Stream.of("rails=" + rails, "railThreshold=0"), Stream.of(settings))
                .toList();
    }
}
