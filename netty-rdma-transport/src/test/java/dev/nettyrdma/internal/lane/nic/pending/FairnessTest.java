package dev.nettyrdma.internal.lane.nic.pending;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.LinkRig;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.SimNicExtension;
import dev.nettyrdma.testing.StreamOwner;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Eight bulk senders and a ping on one loop, over a wire that moves only when the test lets it. Nothing is timed. */
@Tag("sim")
@ExtendWith(SimNicExtension.class)
class FairnessTest {
    private static final int SENDERS = 8;
    private static final int FRAME_BYTES = 1000;

    private final List<StreamOwner> bulk = new ArrayList<>();
    private LinkRig rig;
    private long frames;
    private long framesAtPing;

    @AfterEach
    void close() {
        SimNic.allowAllSends();
        rig.close();
    }

    @ParameterizedTest(name = "{0}, quota {1}, {2} sends a step")
    @MethodSource("cases")
    void bulkSendersShareAStarvedQueueAndAPingWaitsOneRound(Lane lane, int quota, int step) throws LaneException {
        rig = new LinkRig(
                lane == Lane.SRD
                        ? RdmaRuntime.get().nicLane(Lane.SRD)
                        : RdmaRuntime.get().nicLane(Lane.RC));
        rig.loopSettings.set(NicSettings.PENDING_QUOTA, quota).set(NicSettings.SRD_SEND_QUEUE_DEPTH, 16);
        // What RC's connections share is room in the completion queue.
        SimNic.device("mlx5_0").set(Property.MAX_CQE, 48);
        check(lane, quota, step, Counter.SEND_SLOT_STALLS);
    }

    @ParameterizedTest(name = "quota {0}, {1} sends a step")
    @CsvSource({"1, 1", "1, 50", "4, 1", "4, 7", "4, 50", "16, 1", "16, 50"})
    void srdSendersShareAStarvedPoolToo(int quota, int step) throws LaneException {
        rig = new LinkRig(RdmaRuntime.get().nicLane(Lane.SRD));
        rig.loopSettings.set(NicSettings.PENDING_QUOTA, quota).set(NicSettings.SEND_POOL_SIZE, 192 << 10);
        check(Lane.SRD, quota, step, Counter.BUFFER_STALLS);
    }

    @ParameterizedTest(name = "{0} sends a step")
    @ValueSource(ints = {1, 7, 50})
    void rcSendersShareAStarvedPoolToo(int step) throws LaneException {
        rig = new LinkRig(RdmaRuntime.get().nicLane(Lane.RC));
        rig.loopSettings.set(NicSettings.SEND_POOL_SIZE, 1 << 20);
        check(Lane.RC, NicSettings.PENDING_QUOTA.defaultValue(), step, Counter.BUFFER_STALLS);
    }

    private void check(Lane lane, int quota, int step, Counter stall) throws LaneException {
        rig.settings.set(NicSettings.DEVICE, lane == Lane.SRD ? "efa_0" : "mlx5_0");
        Loop from = rig.newLoop();
        Loop to = rig.newLoop();
        for (int i = 0; i < SENDERS; i++) {
            bulk.add(rig.connect(from, to).client());
            bulk.getLast().frameBytes = () -> {
                frames++;
                return FRAME_BYTES;
            };
        }
        StreamOwner ping = rig.connect(from, to).client();
        ping.frameBytes = () -> {
            framesAtPing = frames;
            return 1;
        };
        rig.idle();
        assertEquals(lane, ping.link.lane());
        long stalls = ping.link.counters().get(stall);

        SimNic.allowSends(0);
        bulk.forEach(sender -> sender.send(Integer.MAX_VALUE));
        long longestWait = 0;
        for (int i = 0; i < 40; i++) {
            long until = frames + 100 + i;
            rig.await(() -> advance(step) && frames >= until);
            long before = frames;
            ping.send(1);
            rig.await(() -> advance(step) && ping.peer.received == ping.target);
            longestWait = Math.max(longestWait, framesAtPing - before);
        }

        assertTrue(ping.link.counters().get(stall) - stalls > 100, "nothing was starved");
        assertTrue(longestWait <= (long) SENDERS * quota, "a ping waited for " + longestWait + " frames");
        double share = bulk.stream()
                .mapToLong(sender -> sender.peer.received)
                .average()
                .orElseThrow();
        for (StreamOwner sender : bulk) {
            assertEquals(
                    share,
                    (double) sender.peer.received,
                    share / 10,
                    () -> bulk.stream()
                            .map(each -> each.sent / FRAME_BYTES)
                            .toList()
                            .toString());
        }
    }

    static List<Arguments> cases() {
        List<Arguments> cases = new ArrayList<>();
        for (Lane lane : List.of(Lane.SRD, Lane.RC)) {
            for (int quota : new int[] {1, 4, 16}) {
                for (int step : new int[] {1, 7, 50}) {
                    cases.add(Arguments.of(lane, quota, step));
                }
            }
        }
        return cases;
    }

    private static boolean advance(int sends) {
        SimNic.set("send_budget", sends);
        return true;
    }
}
