package dev.nettyrdma.dropin;

import static dev.nettyrdma.dropin.Recorder.bytes;
import static dev.nettyrdma.testing.OrdinaryServer.LOOPBACK;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaIoHandler;
import dev.nettyrdma.RdmaIoHandlerConfig;
import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Pause;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoop;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.ManualIoEventLoop;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.epoll.EpollDatagramChannel;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.socket.DatagramPacket;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** How connections and event loops get along: moves, other channels, manual loops, suspension and shutdown. */
abstract class EventLoopContract extends LaneCase {
    EventLoopContract(Lane lane) {
        super(lane);
    }

    @Test
    void movingEitherEndOrBothKeepsBothStreams() throws Exception {
        rig.client.option(ChannelOption.ALLOW_HALF_CLOSURE, true).option(ChannelOption.SO_RCVBUF, 256 * KIB);
        rig.server.childOption(ChannelOption.ALLOW_HALF_CLOSURE, true).option(ChannelOption.SO_RCVBUF, 256 * KIB);
        Traffic traffic = new Traffic(1);
        List<Checker> checkers = List.of(new Checker(traffic), new Checker(traffic));
        Rig.Pair pair = pair(checkers.get(0), checkers.get(1));
        List<RdmaSocketChannel> ends = List.of(pair.client(), pair.server());
        long elsewhere = sentOnOtherLanes();
        List<ChannelFuture> writes = new ArrayList<>();
        long offset = 0;
        for (int round = 0; round < 9; round++) {
            List<RdmaSocketChannel> movers = round % 3 == 2 ? ends : List.of(ends.get(round % 3));
            for (RdmaSocketChannel end : ends) {
                writes.add(end.writeAndFlush(traffic.buffer(end.alloc(), offset, 2 * MIB)));
            }
            checkers.getFirst().awaitBytes(offset + 1);
            offset += 2 * MIB;
            for (RdmaSocketChannel mover : movers) {
                Await.result(mover.deregister());
            }
            for (RdmaSocketChannel end : ends) {
                writes.add(end.writeAndFlush(traffic.buffer(end.alloc(), offset, KIB)));
            }
            offset += KIB;
            for (RdmaSocketChannel mover : movers) {
                // Nothing may be left on the old loop, so it ends.
                EventLoopGroup old = mover.eventLoop().parent();
                Await.result(old.submit(() -> {}));
                Await.result(Rig.group(settings).register(mover));
                Await.result(old.shutdownGracefully(0, 0, TimeUnit.SECONDS));
            }
        }

        try {
            for (ChannelFuture write : writes) {
                Await.result(write);
            }
            ends.forEach(RdmaSocketChannel::shutdownOutput);
            for (Checker checker : checkers) {
                assertThat(Await.result(checker.ended)).isEqualTo(offset);
            }
            assertThat(ends).extracting(RdmaSocketChannel::lane).containsOnly(lane);
            assertThat(sentOnOtherLanes()).isEqualTo(elsewhere);
        } finally {
            ends.forEach(end -> end.eventLoop().parent().shutdownGracefully(0, 0, TimeUnit.SECONDS));
        }
    }

    @Test
    void aPausedReaderStaysPausedAcrossAMoveAndKeepsAPendingRead() throws Exception {
        rig.server.childOption(ChannelOption.AUTO_READ, false);
        Recorder server = new Recorder();
        Rig.Pair pair = pair(new Recorder(), server);
        Await.result(pair.client().writeAndFlush(bytes("one")));

        move(pair.server(), rig.clientGroup);
        Thread.sleep(50);
        assertThat(server.text()).isEmpty();
        pair.server().read();
        server.awaitText("one");

        pair.server().read();
        move(pair.server(), rig.serverGroup);
        pair.client().writeAndFlush(bytes("two"));
        server.awaitText("onetwo");
    }

    @Test
    void whatComesWhileAChannelHasNoLoopWaitsForIt() throws Exception {
        Recorder server = new Recorder();
        Rig.Pair pair = pair(new Recorder(), server);
        Await.result(pair.server().deregister());

        pair.client().writeAndFlush(bytes("last words"));
        ChannelFuture closed = pair.client().close();
        Thread.sleep(50);
        assertThat(server.text()).isEmpty();
        Await.result(rig.clientGroup.register(pair.server()));

        Await.result(server.inactive);
        Await.result(closed);
        assertThat(server.text()).isEqualTo("last words");
        assertThat(server.failures).isEmpty();
    }

    @Test
    void aChannelWithNoLoopCanWriteAndClose() throws Exception {
        Recorder server = new Recorder();
        Rig.Pair pair = pair(new Recorder(), server);
        Await.result(pair.client().deregister());

        ChannelFuture written = pair.client().writeAndFlush(bytes("last words"));
        Await.result(pair.client().close());

        Await.result(written);
        Await.result(server.inactive);
        assertThat(server.text()).isEqualTo("last words");
        assertThat(server.failures).isEmpty();
    }

    @Test
    void aChannelMayMoveFromItsOwnInitializer() throws Exception {
        CompletableFuture<Thread> echoedOn = new CompletableFuture<>();
        Channel listener = rig.listen(child -> child.deregister()
                .addListener(_ -> {
                    child.pipeline().addLast(new ChannelInboundHandlerAdapter() {
                        @Override
                        public void channelRead(ChannelHandlerContext ctx, Object message) {
                            echoedOn.complete(Thread.currentThread());
                            ctx.writeAndFlush(message);
                        }
                    });
                    rig.clientGroup
                            .register(child)
                            .addListener(_ -> child.config().setAutoRead(true));
                })
                .channel()
                .config()
                .setAutoRead(false));

        echoThrough(rig.client, listener.localAddress());
        assertThat(rig.clientGroup.next().inEventLoop(Await.result(echoedOn))).isTrue();
    }

    @Test
    void epollChannelsShareABusyLoop() throws Exception {
        Checker echoed = new Checker(new Traffic(2));
        RdmaSocketChannel busy = pair(echoed, new Echo()).client();
        Channel tcpServer = new ServerBootstrap()
                .group(rig.serverGroup)
                .channel(EpollServerSocketChannel.class)
                .childHandler(new Echo())
                .bind(LOOPBACK, 0)
                .sync()
                .channel();
        CompletableFuture<String> datagram = new CompletableFuture<>();
        Channel udp = new Bootstrap()
                .group(rig.clientGroup)
                .channel(EpollDatagramChannel.class)
                .handler(new SimpleChannelInboundHandler<DatagramPacket>() {
                    @Override
                    protected void channelRead0(ChannelHandlerContext ctx, DatagramPacket packet) {
                        datagram.complete(packet.content().toString(ISO_8859_1));
                    }
                })
                .bind(LOOPBACK, 0)
                .sync()
                .channel();
        // It ends only with the channel.
        ChannelFuture stream = new Traffic(2).write(busy, Long.MAX_VALUE / 4, 64 * KIB);
        echoed.awaitBytes(MIB);

        Recorder tcp = new Recorder();
        Channel tcpClient = new Bootstrap()
                .group(rig.clientGroup)
                .channel(EpollSocketChannel.class)
                .handler(tcp)
                .connect(tcpServer.localAddress())
                .sync()
                .channel();
        tcpClient.writeAndFlush(bytes("over tcp"));
        udp.writeAndFlush(new DatagramPacket(bytes("over udp"), (InetSocketAddress) udp.localAddress()));

        tcp.awaitText("over tcp");
        assertThat(Await.result(datagram)).isEqualTo("over udp");
        echoed.awaitBytes(echoed.bytes() + MIB);
        assertThat(stream.isDone()).isFalse();
        rig.close();
        assertThat(List.of(busy, tcpServer, tcpClient, udp)).noneMatch(Channel::isOpen);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aManualLoopCarriesBothEnds(boolean blocking) throws Exception {
        RdmaIoHandlerConfig config =
                new RdmaIoHandlerConfig().set("activationTimeout", "1m").set("plainGrace", "1m");
        settings.stream().map(setting -> setting.split("=", 2)).forEach(pair -> config.set(pair[0], pair[1]));
        ManualIoEventLoop loop = new ManualIoEventLoop(Thread.currentThread(), RdmaIoHandler.newFactory(config));
        long waitNs = blocking ? TimeUnit.SECONDS.toNanos(Await.LIMIT_SECONDS) : -1;
        Checker echoed = new Checker(new Traffic(3));
        try {
            ChannelFuture bound = new ServerBootstrap()
                    .group(loop)
                    .channel(RdmaServerSocketChannel.class)
                    .childHandler(new Echo())
                    .bind(LOOPBACK, 0);
            runUntil(loop, waitNs, bound::isDone);
            ChannelFuture connected = new Bootstrap()
                    .group(loop)
                    .channel(RdmaSocketChannel.class)
                    .handler(echoed)
                    .connect(bound.channel().localAddress());
            runUntil(loop, waitNs, connected::isDone);
            RdmaSocketChannel channel = (RdmaSocketChannel) connected.sync().channel();
            new Traffic(3).write(channel, 4 * MIB, MIB);
            runUntil(loop, waitNs, () -> echoed.bytes() == 4 * MIB || echoed.ended.isDone());

            assertThat(echoed.ended).isNotDone();
            assertThat(channel.lane()).isEqualTo(lane);
            // An idle connection is no event, or a caller that runs the loop until it is idle would never stop.
            runUntil(loop, -1, () -> loop.run(TimeUnit.MILLISECONDS.toNanos(20)) == 0);
        } finally {
            loop.shutdownGracefully(0, 0, TimeUnit.SECONDS);
            runUntil(loop, -1, loop::isTerminated);
        }
        assertThat(echoed.ended).isCompletedWithValue(4L * MIB);
    }

    @Test
    void aLoopIsSuspendedOnlyWithoutChannelsAndWorksAfterwards() throws Exception {
        SocketAddress address =
                rig.listen(child -> child.pipeline().addLast(new Echo())).localAddress();
        EventLoop loop = rig.clientGroup.next();
        RdmaSocketChannel first = echoThrough(rig.client, address);
        Thread before = Await.result(loop.submit(Thread::currentThread));

        loop.trySuspend();
        assertThat(before.join(Duration.ofMillis(50))).isFalse();
        Await.result(first.close());
        Await.until("the loop has given up its thread", () -> loop.trySuspend() && before.join(Duration.ofMillis(20)));

        echoThrough(rig.client, address);
        assertThat(Await.result(loop.submit(Thread::currentThread))).isNotSameAs(before);
    }

    @Test
    void aShutdownWaitsForASlowPeerAndStillFiresTheLastEvents() throws Exception {
        Recorder client = new Recorder();
        Recorder server = new Recorder();
        Rig.Pair pair = pair(client, server);
        Await.result(server.active);
        Pause pause = new Pause(pair.server().eventLoop());

        // From a task, so that Netty gives the handler only one chance to prepare.
        pair.client().eventLoop().execute(() -> {
            pair.client().writeAndFlush(bytes("last words"));
            rig.clientGroup.shutdownGracefully(0, 0, TimeUnit.SECONDS);
        });
        Thread.sleep(50);
        pause.close();

        Await.result(rig.clientGroup.terminationFuture());
        assertThat(client.inactive).isDone();
        assertThat(client.unregistered).isDone();
        Await.result(server.inactive);
        assertThat(server.text()).isEqualTo("last words");
        assertThat(server.failures).isEmpty();
    }

    @Test
    void aChannelThatAnEndingLoopRefusesIsClosed() throws Exception {
        Recorder server = new Recorder();
        Rig.Pair pair = pair(new Recorder(), server);
        Await.result(pair.client().deregister());
        EventLoop ending = Rig.group(settings).next();
        Channel last = rig.client
                .clone(ending)
                .handler(new Recorder())
                .register()
                .sync()
                .channel();
        last.closeFuture().addListener(_ -> ending.execute(() -> ending.register(pair.client())));

        ending.execute(() -> ending.shutdownGracefully(0, 0, TimeUnit.SECONDS));

        Await.result(ending.terminationFuture());
        assertThat(pair.client().closeFuture().isDone()).isTrue();
        Await.result(server.inactive);
    }

    private long sentOnOtherLanes() {
        return Stream.of(Lane.values())
                .filter(other -> other != lane)
                .mapToLong(other -> RdmaRuntime.get().stats().total(other, Counter.BYTES_SENT))
                .sum();
    }

    private static void move(Channel channel, EventLoopGroup to) throws InterruptedException {
        Await.result(channel.deregister());
        Await.result(to.register(channel));
    }

    private static void runUntil(ManualIoEventLoop loop, long waitNs, BooleanSupplier done) {
        long deadlineNs = System.nanoTime() + TimeUnit.SECONDS.toNanos(Await.LIMIT_SECONDS);
        while (!done.getAsBoolean()) {
            loop.run(waitNs);
            assertThat(deadlineNs - System.nanoTime()).as("time left").isPositive();
        }
    }
}
