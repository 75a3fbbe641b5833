package dev.nettyrdma.internal.lane.nic.pending;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.SimNicExtension;
import dev.nettyrdma.testing.Traffic;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** {@link FairnessTest} through channels. The wire is slowed so that it is the bottleneck, but only bytes are counted. */
@Tag("sim")
@ExtendWith(SimNicExtension.class)
class ChannelFairnessTest {
    private static final int SENDERS = 8;
    private static final int QUEUE_DEPTH = 16;
    private static final int FRAGMENT_BYTES = 1024;
    private static final int BULK_BYTES = 4 << 20;

    private final Traffic traffic = new Traffic(1);
    private final List<Checker> readers = new ArrayList<>();

    @ParameterizedTest
    @CsvSource({"SRD, efa_0, efa_1", "RC, mlx5_0, mlx5_1"})
    void bulkChannelsShareAStarvedQueueAndAPingWaitsOneRound(Lane lane, String from, String to) throws Exception {
        // RC's connections share the half of the completion queue that is for sends.
        SimNic.device("mlx5_0").set(Property.MAX_CQE, 2 * QUEUE_DEPTH);
        String lanes = "lanes=" + lane.label();
        String fragments = "fragmentSize=" + FRAGMENT_BYTES;
        try (Rig rig = new Rig(
                List.of(lanes, fragments, "device=" + to),
                List.of(lanes, fragments, "device=" + from, "srd.sendQueueDepth=" + QUEUE_DEPTH))) {
            List<RdmaSocketChannel> bulk = new ArrayList<>();
            for (int i = 0; i < SENDERS; i++) {
                readers.add(new Checker(traffic));
                bulk.add(rig.pair(new Echo(), readers.getLast()).client());
            }
            RdmaSocketChannel ping = rig.pair(new Echo(), new Checker(traffic)).client();
            assertThat(bulk).extracting(RdmaSocketChannel::lane).containsOnly(lane);

            SimNic.paceSends(Duration.ofNanos(50_000));
            try {
                bulk.forEach(channel -> channel.writeAndFlush(traffic.buffer(channel.alloc(), 0, BULK_BYTES)));
                for (Checker reader : readers) {
                    reader.awaitBytes(50 * FRAGMENT_BYTES);
                }
                long[] before = received(rig);
                long stalls = RdmaRuntime.get().stats().total(lane, Counter.SEND_SLOT_STALLS);
                // A promise completes after the dispatch that took its bytes, which may refill the queue meanwhile.
                long roundFrames = SENDERS * (long) NicSettings.PENDING_QUOTA.defaultValue() + QUEUE_DEPTH;
                for (int i = 0; i < 30; i++) {
                    assertThat(bytesAheadOfPing(ping, lane, i))
                            .isLessThanOrEqualTo(roundFrames * (FRAGMENT_BYTES - Frame.HEADER_BYTES));
                }
                readers.getFirst().awaitBytes(before[0] + 700 * FRAGMENT_BYTES);

                long[] after = received(rig);
                assertThat(RdmaRuntime.get().stats().total(lane, Counter.SEND_SLOT_STALLS) - stalls)
                        .isGreaterThan(100);
                long total = 0;
                for (int i = 0; i < SENDERS; i++) {
                    assertThat(after[i]).as("the sender has not run dry").isLessThan(BULK_BYTES);
                    total += after[i] - before[i];
                }
                for (int i = 0; i < SENDERS; i++) {
                    assertThat(after[i] - before[i]).isCloseTo(total / SENDERS, withinPercentage(10));
                }
            } finally {
                SimNic.allowAllSends();
            }
            for (Checker reader : readers) {
                reader.awaitBytes(BULK_BYTES);
            }
        }
    }

    private long bytesAheadOfPing(RdmaSocketChannel ping, Lane lane, int offset) throws InterruptedException {
        CompletableFuture<Long> ahead = new CompletableFuture<>();
        ping.eventLoop().execute(() -> {
            long before = RdmaRuntime.get().stats().total(lane, Counter.BYTES_SENT);
            ping.writeAndFlush(traffic.buffer(ping.alloc(), offset, 1))
                    .addListener(_ ->
                            ahead.complete(RdmaRuntime.get().stats().total(lane, Counter.BYTES_SENT) - before - 1));
        });
        return Await.result(ahead);
    }

    private long[] received(Rig rig) throws InterruptedException {
        return Await.result(rig.serverGroup.submit(
                () -> readers.stream().mapToLong(Checker::bytes).toArray()));
    }
}
