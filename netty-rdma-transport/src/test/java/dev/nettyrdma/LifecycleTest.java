package dev.nettyrdma;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Baseline;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelOption;
import io.netty.channel.DefaultFileRegion;
import io.netty.channel.EventLoop;
import java.io.File;
import java.net.ConnectException;
import java.nio.channels.WritableByteChannel;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Where a channel's comings and goings cross its other work. */
class LifecycleTest {
    private final Checker client = new Checker(new Traffic(2));
    private final Checker server = new Checker(new Traffic(1));

    @ParameterizedTest
    @ValueSource(strings = {"shm", "shm,tcp"})
    void whatWasWrittenArrivesWhileTheWriterIsOnNoLoop(String lanes) throws Exception {
        try (Rig rig = new Rig("lanes=" + lanes)) {
            Rig.Pair pair = rig.pair(client, server);
            RdmaSocketChannel channel = pair.client();
            assertThat(channel.lane()).isEqualTo(Lane.SHM);
            CompletableFuture<Void> held = hold(pair.server().eventLoop());

            Await.result(channel.writeAndFlush(new Traffic(1).buffer(channel.alloc(), 0, 1000)));
            Await.result(channel.deregister());
            held.complete(null);

            server.awaitBytes(1000);
            Await.result(channel.close());
        }
    }

    @Test
    void aDeregistrationDuringTheLingerStillFiresInactive() throws Exception {
        try (Rig rig = new Rig()) {
            Rig.Pair pair = rig.pair(client, server);
            CompletableFuture<Void> held = hold(pair.server().eventLoop());

            ChannelFuture closed = pair.client().close();
            Await.result(pair.client().deregister());
            assertThat(closed.isDone()).isFalse();
            held.complete(null);

            Await.result(closed);
            assertThat(client.ended).as("channelInactive").isCompleted();
        }
    }

    @Test
    void aCallBetweenTwoLoopsIsCarriedOutOnTheSecond() throws Exception {
        try (Rig rig = new Rig()) {
            RdmaSocketChannel channel = rig.pair(client, server).client();
            for (int move = 0; move < 200; move++) {
                Await.result(channel.deregister());
                ChannelFuture fenced = channel.fence();
                (move % 2 == 0 ? rig.serverGroup : rig.clientGroup).register(channel);
                Await.result(fenced);
                assertThat(fenced.isSuccess()).isTrue();
                Await.until("it is registered", channel::isRegistered);
            }
        }
    }

    @ParameterizedTest
    @CsvSource({"all,SHM", "none,PLAIN"})
    void anErrorFromOneWriteFailsThatWriteAndNotTheLoop(String peers, Lane lane) throws Exception {
        try (Rig rig = new Rig("peers=" + peers, "plainGrace=100ms", "lanes=shm")) {
            rig.server.option(RdmaChannelOption.ACCEPT_PLAIN, lane == Lane.PLAIN);
            RdmaSocketChannel channel = rig.pair(client, server).client();
            assertThat(channel.lane()).isEqualTo(lane);
            DefaultFileRegion region = new DefaultFileRegion(new File("never opened"), 0, 1) {
                @Override
                public long transferTo(WritableByteChannel target, long position) {
                    throw new AssertionError("on purpose");
                }
            };

            // The second flush of a turn is sent by the loop, not inside the caller's task.
            ChannelFuture written = Await.result(channel.eventLoop().submit(() -> {
                channel.writeAndFlush(new Traffic(1).buffer(channel.alloc(), 0, 10));
                return channel.writeAndFlush(region);
            }));

            assertThat(Await.failure(written)).hasStackTraceContaining("on purpose");
            server.awaitBytes(10);
            assertThat(rig.clientGroup.isShuttingDown()).isFalse();
        }
    }

    @Test
    void noLaneInCommonFailsTheConnectEvenIfTheListenerIsNotAccepting() throws Exception {
        try (Rig rig = new Rig(List.of("lanes=shm"), List.of("lanes=tcp"))) {
            rig.server.option(ChannelOption.AUTO_READ, false);
            Channel listener = rig.listen(child -> child.pipeline().addLast(new Echo()));

            assertThat(Await.failure(rig.dial(listener.localAddress())))
                    .isInstanceOf(ConnectException.class)
                    .hasMessageContainingAll("no lane works", "netty.rdma.lanes is shm");
        }
    }

    @Test
    void aLoopFinishesAClosedChannelsCleanupBeforeItIsSuspended() throws Exception {
        try (Rig rig = new Rig()) {
            long mappings = Baseline.now().sharedMappings();
            rig.client.option(ChannelOption.SO_LINGER, 0);
            RdmaSocketChannel channel = rig.pair(client, server).client();
            assertThat(Baseline.now().sharedMappings()).isGreaterThan(mappings);
            EventLoop loop = channel.eventLoop();

            loop.execute(() -> {
                channel.close();
                loop.execute(loop::trySuspend);
            });

            Await.until("the loop is suspended", loop::isSuspended);
            Await.until("both ends have unmapped", () -> Baseline.now().sharedMappings() == mappings);
        }
    }

    @Test
    void aShutdownThatStartsInsideATaskStillClosesChannelsInOrder() throws Exception {
        try (Rig rig = new Rig()) {
            RdmaSocketChannel channel = rig.pair(client, server).client();

            // Netty then asks the handler to prepare only once, after the loop's last turn.
            channel.eventLoop().execute(() -> {
                channel.writeAndFlush(new Traffic(1).buffer(channel.alloc(), 0, 1 << 20));
                rig.clientGroup.shutdownGracefully(0, 0, TimeUnit.SECONDS);
            });

            Await.result(rig.clientGroup.terminationFuture());
            assertThat(client.ended).as("channelInactive").isCompletedWithValue(0L);
            assertThat(Await.result(server.ended)).isEqualTo(1 << 20);
        }
    }

    /** Keeps a loop busy until the result is completed. */
    private static CompletableFuture<Void> hold(EventLoop loop) throws InterruptedException {
        CompletableFuture<Void> entered = new CompletableFuture<>();
        CompletableFuture<Void> released =
                new CompletableFuture<Void>().orTimeout(Await.LIMIT_SECONDS, TimeUnit.SECONDS);
        loop.execute(() -> {
            entered.complete(null);
            released.join();
        });
        Await.result(entered);
        return released;
    }
}
