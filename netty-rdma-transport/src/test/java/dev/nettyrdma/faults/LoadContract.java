package dev.nettyrdma.faults;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Bystander;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.ChildJvm;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import io.netty.buffer.UnpooledByteBufAllocator;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelOption;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.management.ObjectName;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Many connections: all at once, and one after another. */
abstract class LoadContract {
    private static final Traffic TRAFFIC = new Traffic(81);
    private static final int MESSAGE_BYTES = 5000;

    private final Lane lane;

    LoadContract(Lane lane) {
        this.lane = lane;
    }

    @Test
    void aThousandConnectsAtOnce() throws Exception {
        try (Rig rig = new Rig(SwitchTest.lanesFrom(lane), LaneBaseline.ONE_RAIL)) {
            rig.client.option(ChannelOption.CONNECT_TIMEOUT_MILLIS, Await.LIMIT_SECONDS * 1000);
            Bystander bystander = new Bystander(rig, lane);
            Channel listener = rig.listen(child -> child.pipeline().addLast(new Echo()));
            LaneBaseline baseline = new LaneBaseline(lane);
            List<Checker> echoes =
                    Stream.generate(() -> new Checker(TRAFFIC)).limit(1000).toList();
            // From the loop itself, so that all have started before the first can finish.
            List<ChannelFuture> dialled = Await.result(rig.clientGroup.submit(() -> echoes.stream()
                    .map(echo -> rig.dial(listener.localAddress(), echo))
                    .toList()));
            for (ChannelFuture connect : dialled) {
                Await.result(connect);
                assertThat(((RdmaSocketChannel) connect.channel()).lane()).isEqualTo(lane);
                connect.channel().writeAndFlush(TRAFFIC.buffer(connect.channel().alloc(), 0, MESSAGE_BYTES));
            }
            for (Checker echo : echoes) {
                echo.awaitBytes(MESSAGE_BYTES);
            }
            bystander.check();
            dialled.forEach(connect -> connect.channel().close());
            for (Checker echo : echoes) {
                assertThat(Await.result(echo.ended)).isEqualTo(MESSAGE_BYTES);
            }
            baseline.awaitReturn();
        }
        LaneBaseline.assertAdapterIsFree(lane);
    }

    @Test
    @Tag("full")
    void tenThousandCyclesNeedNoCollectorToGiveEverythingBack() throws Exception {
        // Without a pool, the allocator's count is exactly what is in use.
        List<String> flags = List.of(
                "-XX:+DisableExplicitGC",
                "-XX:MaxDirectMemorySize=16m",
                "-XX:NativeMemoryTracking=summary",
                "-Dio.netty.allocator.type=unpooled",
                "-Dio.netty.leakDetection.level=disabled");
        assertThat(ChildJvm.run(ChildJvm.of(List.of(), flags, Cycles.class, lane.name())))
                .contains("10000 cycles");
    }

    /** Connects, sends and closes, from each end in turn. */
    static final class Cycles {
        private static final int AT_ONCE = 10;
        /** Less than 8 bytes a cycle. The JDK keeps a few scratch buffers for each thread. */
        private static final long NATIVE_SLACK_BYTES = 64 * 1024;

        private Cycles() {}

        public static void main(String[] arguments) throws Exception {
            ChildJvm.exitOnFailure();
            Lane lane = Lane.valueOf(arguments[0]);
            try (Rig rig = new Rig(SwitchTest.lanesFrom(lane))) {
                BlockingQueue<Checker> atServer = new LinkedBlockingQueue<>();
                Channel reading = rig.listen(child -> {
                    Checker checker = new Checker(TRAFFIC);
                    child.pipeline().addLast(checker);
                    atServer.add(checker);
                });
                Channel writing = rig.listen(Cycles::sendAndClose);
                if (LaneBaseline.usesAdapter(lane)) {
                    // Stays open. A loop sets a device up for its first connection, and the baseline must include that.
                    rig.pair(new Echo(), new Echo());
                }
                LaneBaseline baseline = new LaneBaseline(lane);
                run(rig, lane, reading, writing, atServer, 100);
                baseline.awaitReturn();
                long directBytes = directBytes();
                long nativeBytes = nativeBytes();

                int cycles = run(rig, lane, reading, writing, atServer, 10_000);
                baseline.awaitReturn();
                assertThat(directBytes()).as("direct buffers").isEqualTo(directBytes);
                assertThat(nativeBytes()).as("native memory").isLessThan(nativeBytes + NATIVE_SLACK_BYTES);
                System.out.println(cycles + " cycles");
            }
            assertThat(directBytes()).as("direct buffers after the shutdown").isZero();
            LaneBaseline.assertAdapterIsFree(lane);
        }

        private static int run(
                Rig rig, Lane lane, Channel reading, Channel writing, BlockingQueue<Checker> atServer, int cycles)
                throws Exception {
            int done = 0;
            while (done < cycles) {
                List<Checker> checkers = new ArrayList<>();
                List<ChannelFuture> dialled = new ArrayList<>();
                for (int i = 0; i < AT_ONCE / 2; i++) {
                    checkers.add(new Checker(TRAFFIC));
                    dialled.add(rig.dial(writing.localAddress(), checkers.getLast()));
                    ChannelFuture connect = rig.dial(reading.localAddress());
                    dialled.add(connect.addListener(_ -> sendAndClose(connect.channel())));
                }
                for (ChannelFuture connect : dialled) {
                    Await.result(connect);
                    Await.result(connect.channel().closeFuture());
                    assertThat(((RdmaSocketChannel) connect.channel()).lane()).isEqualTo(lane);
                }
                while (checkers.size() < AT_ONCE) {
                    checkers.add(atServer.take());
                }
                for (Checker checker : checkers) {
                    assertThat(Await.result(checker.ended)).isEqualTo(MESSAGE_BYTES);
                    done++;
                }
            }
            // The server's last close is over once its loop has run a task.
            Await.result(rig.serverGroup.submit(() -> {}));
            return done;
        }

        private static void sendAndClose(Channel channel) {
            channel.writeAndFlush(TRAFFIC.buffer(channel.alloc(), 0, MESSAGE_BYTES))
                    .addListener(_ -> channel.close());
        }

        private static long directBytes() {
            return UnpooledByteBufAllocator.DEFAULT.metric().usedDirectMemory();
        }

        /** Returns what arenas and the JDK's direct buffers hold. */
        private static long nativeBytes() throws Exception {
            Object summary = ManagementFactory.getPlatformMBeanServer()
                    .invoke(
                            new ObjectName("com.sun.management:type=DiagnosticCommand"),
                            "vmNativeMemory",
                            new Object[] {new String[] {"summary", "scale=1"}},
                            new String[] {String[].class.getName()});
            Matcher other = Pattern.compile("Other \\(reserved=(\\d+)").matcher(summary.toString());
            assertThat(other.find()).as("%s", summary).isTrue();
            return Long.parseLong(other.group(1));
        }
    }
}
