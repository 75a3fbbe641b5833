package dev.nettyrdma.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Baseline;
import dev.nettyrdma.testing.Bystander;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.ChildJvm;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.LeakCheck;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import io.netty.channel.Channel;
import io.netty.channel.ChannelException;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A process that has run out of file descriptors. Both ends run in it, so each call that needs one fails in turn. */
class DescriptorShortageTest {
    /** Each starts cold, because what a first use loads must not stay broken. */
    @ParameterizedTest
    @ValueSource(strings = {"listener", "lanes"})
    void theTransportMakesDoAndRecovers(String part) throws Exception {
        // The JVM's own looks at its container would take a descriptor now and then.
        List<String> flags = List.of("-XX:-UseContainerSupport", "-Dio.netty.leakDetection.level=paranoid");
        assertThat(ChildJvm.run(ChildJvm.of(List.of("prlimit", "--nofile=400"), flags, Starved.class, part)))
                .contains("recovered");
    }

    static final class Starved {

        private Starved() {}

        public static void main(String[] arguments) throws Exception {
            ChildJvm.exitOnFailure();
            try (Rig rig = new Rig("retryBackoff=20ms", "maxRetryBackoff=100ms")) {
                List<Throwable> failedAccepts = new CopyOnWriteArrayList<>();
                Channel listener = rig.listen(child -> child.pipeline().addLast(new Echo()));
                // First in the pipeline: Netty's own handler would stop reading for a second, which could hide a spin.
                Await.result(rig.serverGroup.submit(() -> listener.pipeline()
                        .addFirst(new ChannelInboundHandlerAdapter() {
                            @Override
                            public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
                                failedAccepts.add(cause);
                            }
                        })));
                Await.result(rig.clientGroup.submit(() -> {}));
                Baseline baseline = Baseline.now();
                if (arguments[0].equals("listener")) {
                    starveTheListener(rig, listener, failedAccepts);
                } else {
                    // Two for the TCP connection, and at most four more at a time while the rings are set up.
                    for (int spare = 2; spare <= 6; spare++) {
                        starveTheLane(rig, listener, spare, spare < 6 ? Lane.TCP : Lane.SHM);
                        baseline.awaitReturn();
                    }
                }
                baseline.awaitReturn();
            }
            assertThat(LeakCheck.collect()).isEmpty();
            System.out.println("recovered");
        }

        private static void starveTheListener(Rig rig, Channel listener, List<Throwable> failedAccepts)
                throws Exception {
            Hoard.leave(0);
            assertThatThrownBy(RdmaSocketChannel::new)
                    .isInstanceOf(ChannelException.class)
                    .hasStackTraceContaining("Too many open files");
            Hoard.leave(1);
            long startNs = System.nanoTime();
            ChannelFuture dialled = rig.dial(listener.localAddress());
            Await.until("the listener has tried a few times", () -> failedAccepts.size() >= 5);
            assertThat(Duration.ofNanos(System.nanoTime() - startNs))
                    .as("four pauses")
                    .isGreaterThan(Duration.ofMillis(400));
            assertThat(failedAccepts.getFirst()).hasMessageContaining("Too many open files");
            assertThat(dialled.isDone()).isFalse();

            Hoard.releaseAll();
            Await.result(dialled);
            RdmaSocketChannel channel = (RdmaSocketChannel) dialled.channel();
            Await.until("it is on SHM", () -> channel.lane() == Lane.SHM);
            new Bystander(channel, Lane.SHM).check();
            Await.result(channel.close());
        }

        private static void starveTheLane(Rig rig, Channel listener, int spare, Lane expected) throws Exception {
            Traffic traffic = new Traffic(spare);
            Checker echoed = new Checker(traffic);
            Hoard.leave(spare);
            RdmaSocketChannel channel = rig.connect(listener.localAddress(), echoed);
            assertThat(channel.lane()).as("the lane with %d descriptors", spare).isEqualTo(expected);
            channel.writeAndFlush(traffic.buffer(channel.alloc(), 0, 100_000));
            echoed.awaitBytes(100_000);
            if (expected == Lane.TCP) {
                assertThat(channel.laneRefusals().get(Lane.SHM)).contains("ulimit -n");
            }

            Hoard.releaseAll();
            Await.until("it is on SHM", () -> channel.lane() == Lane.SHM);
            channel.writeAndFlush(traffic.buffer(channel.alloc(), 100_000, 100_000));
            echoed.awaitBytes(200_000);
            LaneSwitchEvent back = new LaneSwitchEvent(Lane.TCP, Lane.SHM, "a better lane works again");
            assertThat(echoed.switches).isEqualTo(expected == Lane.TCP ? List.of(back) : List.of());
            assertThat(channel.laneRefusals()).doesNotContainKey(Lane.SHM);
            Await.result(channel.close());
        }
    }
}
