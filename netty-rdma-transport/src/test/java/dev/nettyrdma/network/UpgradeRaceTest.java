package dev.nettyrdma.network;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Scale;
import dev.nettyrdma.testing.Traffic;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

/**
 * Each seed has both ends write, pause, change loop and end, at random times around the upgrade. A seed fixes the
 * script and not the timing. {@code -Drace.first=N -Drace.seeds=M} picks others.
 */
class UpgradeRaceTest {
    private static final int AT_ONCE = 4;

    private enum Ending {
        SHUTDOWN,
        /** Closes without waiting, while the peer writes nothing, since unread input would make it a reset. */
        CLOSE,
        /** The other end of a close. */
        SILENT
    }

    @Test
    void noByteIsLostWheneverTheUpgradeComes() throws Exception {
        int first = Integer.getInteger("race.first", 0);
        int seeds = Integer.getInteger("race.seeds", Scale.of(400, 2000));
        Map<Lane, Integer> endedOn = new EnumMap<>(Lane.class);
        try (Rig rig = new Rig("peers=auto", "auto.wait=3ms")) {
            rig.client.option(ChannelOption.ALLOW_HALF_CLOSURE, true);
            rig.server.childOption(ChannelOption.ALLOW_HALF_CLOSURE, true);
            for (int seed = first; seed < first + seeds; seed += AT_ONCE) {
                List<End> ends = new ArrayList<>();
                List<Channel> listeners = new ArrayList<>();
                for (int each = seed; each < seed + AT_ONCE; each++) {
                    SplittableRandom random = new SplittableRandom(each);
                    Ending near = Ending.values()[random.nextInt(3)];
                    Ending far = near == Ending.SHUTDOWN ? near : near == Ending.CLOSE ? Ending.SILENT : Ending.CLOSE;
                    End client = new End(2 * each, near, random.split(), rig.serverGroup);
                    End server = new End(2 * each + 1, far, random.split(), rig.clientGroup);
                    listeners.add(rig.listen(child -> child.pipeline().addLast(server, server.checker)));
                    rig.dial(listeners.getLast().localAddress(), client, client.checker);
                    ends.addAll(List.of(client, server));
                }
                for (int i = 0; i < ends.size(); i++) {
                    ends.get(i).requireAllOf(ends.get(i ^ 1));
                }
                for (End end : ends) {
                    endedOn.merge(end.channel.lane(), 1, Integer::sum);
                    Await.result(end.channel.close());
                }
                listeners.forEach(Channel::close);
            }
        }
        assertThat(endedOn).as("the scripts end before and after the upgrade").containsKeys(Lane.PLAIN, Lane.SHM);
    }

    private static final class End extends ChannelInboundHandlerAdapter {
        final Checker checker;
        volatile RdmaSocketChannel channel;
        private final int id;
        private final Ending ending;
        private final SplittableRandom random;
        private final EventLoopGroup otherLoop;
        private final List<String> steps = new CopyOnWriteArrayList<>();
        private final CompletableFuture<Long> done = new CompletableFuture<>();
        private ChannelFuture lastWrite;
        private long written;

        End(int id, Ending ending, SplittableRandom random, EventLoopGroup otherLoop) {
            this.id = id;
            this.ending = ending;
            this.random = random;
            this.otherLoop = otherLoop;
            checker = new Checker(new Traffic(id ^ 1));
        }

        @Override
        public void channelActive(ChannelHandlerContext ctx) {
            channel = (RdmaSocketChannel) ctx.channel();
            lastWrite = channel.newSucceededFuture();
            step(random.nextInt(12));
        }

        private void step(int left) {
            if (left == 0) {
                end();
                return;
            }
            int choice = random.nextInt(12);
            steps.add(choice + "@" + channel.lane());
            if (choice < 8 && ending != Ending.SILENT) {
                int bytes = random.nextInt(1 << random.nextInt(21));
                lastWrite = channel.writeAndFlush(new Traffic(id).buffer(channel.alloc(), written, bytes));
                written += bytes;
            } else if (choice < 11) {
                channel.config().setAutoRead(!channel.config().isAutoRead());
            } else if (channel.isActive()) {
                channel.deregister()
                        .addListener(_ -> otherLoop.register(channel).addListener(_ -> step(left - 1)));
                return;
            }
            channel.eventLoop().schedule(() -> step(left - 1), random.nextInt(1200), TimeUnit.MICROSECONDS);
        }

        private void end() {
            channel.config().setAutoRead(true);
            lastWrite.addListener(write -> {
                steps.add("end@" + channel.lane());
                switch (ending) {
                    case SHUTDOWN -> channel.shutdownOutput();
                    case CLOSE -> channel.close();
                    case SILENT -> {}
                }
                if (write.isSuccess()) {
                    done.complete(written);
                } else {
                    done.completeExceptionally(write.cause());
                }
            });
        }

        void requireAllOf(End peer) throws InterruptedException {
            try {
                assertThat(Await.result(checker.ended)).isEqualTo(Await.result(peer.done));
            } catch (AssertionError e) {
                throw new AssertionError("seed " + id / 2 + ": " + this + "; its peer: " + peer, e);
            }
        }

        @Override
        public String toString() {
            return (id % 2 == 0 ? "client " : "server ") + ending + " " + steps + " wrote " + written + ", read "
                    + checker.bytes() + ", " + (channel == null ? "" : channel.lane() + " " + channel.laneRefusals());
        }
    }
}
