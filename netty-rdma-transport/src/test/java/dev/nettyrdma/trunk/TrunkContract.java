package dev.nettyrdma.trunk;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.RdmaIoHandler;
import dev.nettyrdma.RdmaIoHandlerConfig;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Scale;
import dev.nettyrdma.testing.Traffic;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.ManualIoEventLoop;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Connections that share a link keep all that each had alone. */
abstract class TrunkContract extends Streams {
    TrunkContract(Lane lane) {
        super(lane);
    }

    @Test
    void connectsAtOnceShareOneTrunkAndHaveTheirLaneWhenActive() throws Exception {
        rig();
        Queue<Lane> lanes = new ConcurrentLinkedQueue<>();
        Channel listener = rig.listen(child -> child.pipeline().addLast(new LaneWhenActive(lanes), new Echo()));
        List<ChannelFuture> connects = new ArrayList<>();
        List<Checker> checkers = new ArrayList<>();
        for (int i = 0; i < 200; i++) {
            checkers.add(new Checker(new Traffic(i)));
            connects.add(rig.dial(listener.localAddress(), new LaneWhenActive(lanes), checkers.get(i)));
        }

        for (int i = 0; i < connects.size(); i++) {
            Await.result(connects.get(i));
            Channel channel = connects.get(i).channel();
            channel.writeAndFlush(new Traffic(i).buffer(channel.alloc(), 0, 20 * KIB));
        }

        for (Checker checker : checkers) {
            checker.awaitBytes(20 * KIB);
            assertThat(checker.switches).isEmpty();
        }
        assertThat(lanes).hasSize(2 * connects.size()).containsOnly(lane);
        assertThat(connects.stream().map(connect -> trunkOf(connect.channel())).distinct())
                .containsExactly("1");
    }

    @Test
    void manyStreamsOfEveryKindOfWriteArriveIntact() throws Exception {
        rig("shm.ringSize=64KiB");
        List<Stream> streams = open(Scale.of(10, 60));

        streams.forEach(stream -> stream.start(MIB));

        for (Stream stream : streams) {
            stream.finish(MIB);
            stream.assertStayed();
        }
    }

    @Test
    void aServerThatSpeaksFirstIsHeardOnATrunkThatIsThere() throws Exception {
        rig();
        Stream first = new Stream();
        Traffic greeting = new Traffic(9);
        Queue<Boolean> writtenAtOnce = new ConcurrentLinkedQueue<>();
        Channel listener = rig.listen(child -> child.pipeline().addLast(new ChannelInboundHandlerAdapter() {
            @Override
            public void channelActive(ChannelHandlerContext ctx) {
                writtenAtOnce.add(
                        ctx.writeAndFlush(greeting.buffer(ctx.alloc(), 0, 5000)).isSuccess());
                ctx.close();
            }
        }));
        Checker checker = new Checker(greeting);

        Channel client = rig.connect(listener.localAddress(), checker);

        assertThat(Await.result(checker.ended)).isEqualTo(5000);
        assertThat(writtenAtOnce).containsExactly(true);
        assertThat(trunkOf(client)).isEqualTo(first.trunk());
    }

    @Test
    void otherLoopsAndOtherLinkSettingsGetOtherTrunks() throws Exception {
        rig();
        Stream first = new Stream();
        rig.client.option(ChannelOption.SO_RCVBUF, 64 * KIB);
        Stream otherWindow = new Stream();
        rig.client.option(RdmaChannelOption.TRAFFIC_CLASS, 8);
        Stream otherClient = new Stream();
        rig.server.childOption(RdmaChannelOption.TRAFFIC_CLASS, 8).childOption(RdmaChannelOption.SHM_RING_SIZE, MIB);
        Stream otherServer = new Stream();
        Stream likeTheLast = new Stream();

        assertThat(otherWindow.trunk()).isEqualTo(first.trunk());
        assertThat(List.of(first.trunk(), otherClient.trunk(), otherServer.trunk()))
                .doesNotHaveDuplicates();
        assertThat(likeTheLast.trunk()).isEqualTo(otherServer.trunk());
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void eitherEndMayRefuseToShare(boolean client) throws Exception {
        rig = new Rig(settings("shareLinks=" + client), settings("shareLinks=" + !client));
        Stream one = new Stream();
        Stream two = new Stream();

        one.exchange();
        two.exchange();

        assertThat(one.trunk()).isNotEqualTo(two.trunk());
    }

    @Test
    @Tag("full")
    void anEmptyTrunkIsKeptForAMomentAndThenEnds() throws Exception {
        rig();
        Stream first = new Stream();
        Await.result(first.client.close());
        Await.result(first.server.closeFuture());
        Stream soon = new Stream();
        assertThat(soon.trunk()).isEqualTo(first.trunk());

        Await.result(soon.client.close());
        Thread.sleep(1500);

        Stream later = new Stream();
        later.exchange();
        later.assertStayed();
        assertThat(later.trunk()).isNotEqualTo(first.trunk());
    }

    @Test
    void aPausedReaderUnderAFloodHoldsUpNobody() throws Exception {
        rig();
        List<Stream> streams = open(3);
        Stream paused = streams.getFirst();
        paused.server.config().setAutoRead(false);
        paused.start(12 * MIB);
        Await.until("the flood waits", () -> !paused.client.isWritable());

        streams.get(1).start(2 * MIB).finish(2 * MIB);
        streams.get(2).exchange();

        assertThat(paused.atServer.bytes()).isLessThan(MIB);
        paused.server.config().setAutoRead(true);
        paused.finish(12 * MIB);
        streams.forEach(Stream::assertStayed);
    }

    @Test
    void aSmallMessageOvertakesABulkWriteThatWaitsForTheLink() throws Exception {
        rig("window=16MiB");
        List<Stream> streams = open(2);
        Stream bulk = streams.get(0);
        Stream small = streams.get(1);
        bulk.exchange();
        small.exchange();
        Queue<Long> bulkBefore = new ConcurrentLinkedQueue<>();
        small.server.pipeline().addFirst(new ChannelInboundHandlerAdapter() {
            @Override
            public void channelRead(ChannelHandlerContext ctx, Object message) {
                bulkBefore.add(bulk.atServer.bytes());
                ctx.fireChannelRead(message);
            }
        });

        Await.result(bulk.client.eventLoop().submit(() -> {
            Runnable resume = stall(bulk.server);
            bulk.client.writeAndFlush(bulk.up.buffer(bulk.client.alloc(), 100, 15 * MIB));
            small.client.writeAndFlush(small.up.buffer(small.client.alloc(), 100, 1));
            resume.run();
            return null;
        }));

        bulk.atServer.awaitBytes(15 * MIB);
        small.atServer.awaitBytes(101);
        assertThat(bulkBefore).singleElement().matches(bytes -> bytes < 4 * MIB);
    }

    @Test
    void writesCompleteAsOnASocketWhileThePeersLoopStandsStill() throws Exception {
        rig();
        List<Stream> streams = open(50);
        for (Stream stream : streams) {
            stream.exchange();
        }
        Runnable resume = stall(streams.getFirst().server);

        List<ChannelFuture> writes = streams.stream()
                .map(stream -> stream.client.writeAndFlush(stream.up.buffer(stream.client.alloc(), 100, 100 * KIB)))
                .toList();

        for (ChannelFuture write : writes) {
            Await.result(write);
        }
        resume.run();
        for (Stream stream : streams) {
            stream.atServer.awaitBytes(100 + 100 * KIB);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aStreamThatIsResetInMidFloodHarmsNoOther(boolean byClient) throws Exception {
        rig();
        List<Stream> streams = open(4);
        Stream dying = streams.removeFirst().start(Long.MAX_VALUE / 2);
        streams.forEach(stream -> stream.start(3 * MIB));
        dying.atServer.awaitBytes(MIB);

        (byClient ? dying.client : dying.server).config().setSoLinger(0);
        (byClient ? dying.client : dying.server).close();

        Await.result((byClient ? dying.server : dying.client).closeFuture());
        for (Stream stream : streams) {
            stream.finish(3 * MIB);
            stream.assertStayed();
        }
        assertThat(new Stream().trunk()).isEqualTo(dying.trunk());
    }

    @Test
    void aStreamSwitchesLanesBackAndForthWhileTheOthersStay() throws Exception {
        rig();
        List<Stream> streams = open(3);
        streams.forEach(stream -> stream.start(8 * MIB));
        Stream switching = streams.removeFirst();

        for (int i = 0; i < 30; i++) {
            RdmaSocketChannel end = i % 2 == 0 ? switching.client : switching.server;
            Await.result(end.switchLane(i % 3 == 0 ? Lane.TCP : lane));
        }

        switching.finish(8 * MIB);
        for (Stream stream : streams) {
            stream.finish(8 * MIB);
            stream.assertStayed();
        }
        Await.until("it is back", () -> streams.getFirst().trunk().equals(switching.trunk()));
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aReaderThatLeavesItsLoopUnderAFloodLosesNothing(boolean client) throws Exception {
        rig();
        List<Stream> streams = open(3);
        Stream moving = streams.removeFirst();
        streams.forEach(stream -> stream.start(4 * MIB));
        Channel reader = client ? moving.client : moving.server;
        Channel writer = client ? moving.server : moving.client;
        Checker checker = client ? moving.atClient : moving.atServer;
        EventLoopGroup home = client ? rig.clientGroup : rig.serverGroup;
        EventLoopGroup away = Rig.group(settings());
        int moves = Scale.of(10, 60);

        try {
            ChannelFuture written = (client ? moving.down : moving.up).write(writer, (long) moves * MIB, 256 * KIB);
            for (int i = 0; i < moves; i++) {
                checker.awaitBytes((long) i * MIB);
                Await.result(reader.deregister());
                Await.result((i % 2 == 0 ? away : home).register(reader));
                Await.until(
                        "it is on the lane again", () -> moving.client.lane() == lane && moving.server.lane() == lane);
            }
            checker.awaitBytes((long) moves * MIB);
            Await.result(written);
        } finally {
            Await.result(away.shutdownGracefully(0, 0, TimeUnit.SECONDS));
        }

        assertThat(checker.ended).isNotDone();
        for (Stream stream : streams) {
            stream.finish(4 * MIB);
            stream.assertStayed();
        }
    }

    /** The writer puts frames on the link after the reader has left, and hears of that only when they are dropped. */
    @Test
    void framesForAStreamThatHasLeftAreSentAgain() throws Exception {
        rig();
        List<Stream> streams = open(2);
        Stream moving = streams.get(0);
        Stream other = streams.get(1);
        moving.exchange();

        Await.result(moving.client.eventLoop().submit(() -> {
            Await.result(moving.server.deregister());
            moving.client.writeAndFlush(moving.up.buffer(moving.client.alloc(), 100, 3000));
            other.client.writeAndFlush(other.up.buffer(other.client.alloc(), 0, 1));
            other.atServer.awaitBytes(1);
            return null;
        }));
        Await.result(rig.serverGroup.register(moving.server));

        moving.atServer.awaitBytes(3100);
        other.assertStayed();
    }

    @Test
    void aClosedStreamsLastBytesAreReadAfterItsSuccessorsHaveComeAndGone() throws Exception {
        rig();
        Stream closed = new Stream();
        closed.server.config().setAutoRead(false);
        closed.client.writeAndFlush(closed.up.buffer(closed.client.alloc(), 0, MIB));
        Await.result(closed.client.close());

        for (Stream next : open(5)) {
            next.exchange();
            next.client.config().setSoLinger(0);
            next.client.close();
            assertThat(Await.failure(next.atServer.ended)).isInstanceOf(IOException.class);
        }

        closed.server.config().setAutoRead(true);
        assertThat(Await.result(closed.atServer.ended)).isEqualTo(MIB);
    }

    @Test
    void aManualLoopThatSpinsForeverStillReturnsFromItsTurns() throws Exception {
        rig();
        Channel listener = rig.listen(child -> child.pipeline().addLast(new Echo()));
        ManualIoEventLoop loop = new ManualIoEventLoop(
                Thread.currentThread(),
                RdmaIoHandler.newFactory(new RdmaIoHandlerConfig()
                        .set("lanes", lane.label())
                        .set("activationTimeout", "1m")
                        .set("spin", "forever")));
        try {
            Future<?> late = loop.schedule(() -> {}, Await.LIMIT_SECONDS, TimeUnit.SECONDS);
            ChannelFuture connected = rig.client.clone(loop).handler(new Echo()).connect(listener.localAddress());
            while (!connected.isDone()) {
                loop.run(1_000_000);
            }
            assertThat(((RdmaSocketChannel) connected.sync().channel()).lane()).isEqualTo(lane);

            for (int turn = 0; turn < 20 && !late.isDone(); turn++) {
                loop.run(1_000_000);
            }

            assertThat(late.isDone()).isFalse();
        } finally {
            loop.shutdownGracefully(0, 0, TimeUnit.SECONDS);
            while (!loop.isTerminated()) {
                loop.runNow();
            }
        }
    }

    @Test
    void aGreetingFromAServerThatJoinsLeavesWhileItsLoopIsStillBusy() throws Exception {
        rig();
        Stream first = new Stream();
        CompletableFuture<Void> received =
                new CompletableFuture<Void>().completeOnTimeout(null, Await.LIMIT_SECONDS / 3, TimeUnit.SECONDS);
        Channel listener = rig.listen(child -> child.pipeline().addLast(new ChannelInboundHandlerAdapter() {
            @Override
            public void channelActive(ChannelHandlerContext ctx) {
                ctx.writeAndFlush(first.down.buffer(ctx.alloc(), 0, 100));
                received.join();
            }
        }));
        Checker atClient = new Checker(first.down);

        ChannelFuture connected = rig.client.clone().handler(atClient).connect(listener.localAddress());

        atClient.awaitBytes(100);
        assertThat(received.complete(null))
                .as("the server's loop was still busy")
                .isTrue();
        assertThat(trunkOf(connected.channel())).isEqualTo(first.trunk());
    }

    private static final class LaneWhenActive extends ChannelInboundHandlerAdapter {
        private final Queue<Lane> lanes;

        LaneWhenActive(Queue<Lane> lanes) {
            this.lanes = lanes;
        }

        @Override
        public void channelActive(ChannelHandlerContext ctx) {
            lanes.add(((RdmaSocketChannel) ctx.channel()).lane());
            ctx.fireChannelActive();
        }
    }
}
