package dev.nettyrdma.faults;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Bystander;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Scale;
import dev.nettyrdma.testing.ScriptedPeer;
import dev.nettyrdma.testing.Traffic;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import io.netty.channel.ChannelPromise;
import io.netty.channel.DefaultChannelPromise;
import io.netty.channel.unix.Socket;
import io.netty.util.ReferenceCountUtil;
import io.netty.util.concurrent.Future;
import io.netty.util.concurrent.GenericFutureListener;
import java.net.SocketException;
import java.nio.channels.ClosedChannelException;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A close at any point of a channel's life ends it in Netty's order, and delivers every write that succeeded. */
abstract class CloseContract {
    private static final int MIB = 1 << 20;
    private static final Traffic TRAFFIC = new Traffic(31);

    enum Hook {
        ACTIVE,
        READ,
        READ_COMPLETE,
        WRITABILITY,
        WRITE_LISTENER,
        SWITCH_EVENT,
        SWITCH_LISTENER,
        END_OF_INPUT
    }

    private final Lane lane;
    private Rig rig;
    private Bystander bystander;
    private LaneBaseline baseline;

    CloseContract(Lane lane) {
        this.lane = lane;
    }

    @BeforeEach
    void start() throws Exception {
        rig = new Rig(SwitchTest.lanesFrom(lane), LaneBaseline.ONE_RAIL);
        bystander = new Bystander(rig, lane);
        baseline = new LaneBaseline(lane);
    }

    /** The loops still run, so it is the closes that gave everything back. */
    @AfterEach
    void finish() throws Exception {
        try (Rig _ = rig) {
            if (!rig.clientGroup.isShuttingDown() && !rig.serverGroup.isShuttingDown()) {
                baseline.awaitReturn();
                bystander.check();
            }
        }
        LaneBaseline.assertAdapterIsFree(lane);
    }

    @ParameterizedTest
    @EnumSource
    void fromInsideACallback(Hook hook) throws Exception {
        for (boolean clientCloses : List.of(true, false)) {
            Closer closer = new Closer(hook);
            Checker checker = new Checker(TRAFFIC);
            rig.client.option(ChannelOption.ALLOW_HALF_CLOSURE, clientCloses);
            rig.server.childOption(ChannelOption.ALLOW_HALF_CLOSURE, !clientCloses);
            Rig.Pair pair = clientCloses ? rig.pair(closer, checker) : rig.pair(checker, closer);
            RdmaSocketChannel closing = clientCloses ? pair.client() : pair.server();
            RdmaSocketChannel other = clientCloses ? pair.server() : pair.client();
            assertThat(other.lane()).isEqualTo(lane);
            switch (hook) {
                case READ, READ_COMPLETE -> other.writeAndFlush(TRAFFIC.buffer(other.alloc(), 0, 8 * MIB));
                case SWITCH_EVENT -> other.switchLane(SwitchTest.other(lane));
                case SWITCH_LISTENER ->
                    closing.switchLane(SwitchTest.other(lane)).addListener(_ -> closer.at(hook));
                case END_OF_INPUT -> other.shutdownOutput();
                case ACTIVE, WRITABILITY, WRITE_LISTENER -> {}
            }

            closer.awaitEnd("registered", "active", "inactive", "unregistered");
            assertThat(Await.result(checker.ended)).isGreaterThanOrEqualTo(closer.succeededBytes.get());
            assertThat(closer.succeededBytes.get()).isPositive();
            assertThat(closer.pendingWrites).hasValue(0);
            Await.result(other.closeFuture());
        }
    }

    @Test
    void beforeTheConnect() throws Exception {
        new RdmaSocketChannel().unsafe().closeForcibly();
        Life life = new Life();
        Channel channel = rig.client.clone().handler(life).register().sync().channel();
        ChannelFuture written = channel.write(TRAFFIC.buffer(channel.alloc(), 0, 100));
        channel.close();
        life.awaitEnd("registered", "unregistered");
        assertThat(Await.failure(written)).isInstanceOf(ClosedChannelException.class);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void whileTheServerIsSilent(boolean afterItsWelcome) throws Exception {
        Life life = new Life();
        try (ScriptedPeer server = afterItsWelcome
                ? ScriptedPeer.greeted(rig, ScriptedPeer.Role.SERVER, List.of(lane), life)
                : ScriptedPeer.connect(rig, ScriptedPeer.Role.SERVER, life)) {
            ChannelFuture written = life.channel.writeAndFlush(TRAFFIC.buffer(life.channel.alloc(), 0, 100));
            life.channel.close();
            life.awaitEnd("registered", "unregistered");
            assertThat(Await.failure(server.product)).isInstanceOf(ClosedChannelException.class);
            assertThat(Await.failure(written)).isInstanceOf(ClosedChannelException.class);
            server.awaitHangUp();
        }
    }

    @Test
    void atRandomPointsOfTheWireup() throws Exception {
        SplittableRandom random = new SplittableRandom(32);
        BlockingQueue<Life> children = new LinkedBlockingQueue<>();
        Channel listener = rig.listen(child -> children.add(new Life().addTo(child)));
        for (int round = 0; round < Scale.of(50, 300); round++) {
            ChannelFuture dialled = rig.dial(listener.localAddress());
            LockSupport.parkNanos(random.nextInt(1 << random.nextInt(22)));
            if (random.nextBoolean() || !dialled.cancel(false)) {
                dialled.channel().close();
            }
            Await.result(dialled.channel().closeFuture());
            Await.until("the connect has an outcome", dialled::isDone);
            if (dialled.isSuccess()) {
                assertThat(((RdmaSocketChannel) dialled.channel()).lane()).isEqualTo(lane);
            }
        }
        Await.result(listener.close());
        assertThat(children).isNotEmpty();
        for (Life child : children) {
            child.awaitEnd("registered", "active", "inactive", "unregistered");
            // One whose peer left before the first lane was built still reports TCP.
            assertThat(((RdmaSocketChannel) child.channel).lane()).isIn(lane, Lane.TCP);
        }
    }

    /** A connect that went on with its closed descriptor would write into whichever socket has that number next. */
    @Test
    void byACancelJustAsTheConnectStarts() throws Exception {
        Life life = new Life();
        Channel channel = rig.client.clone().handler(life).register().sync().channel();
        List<Socket> successors = new CopyOnWriteArrayList<>();
        channel.closeFuture().addListener(_ -> {
            for (int i = 0; i < 32; i++) {
                successors.add(Socket.newSocketStream());
            }
        });
        Channel listener = rig.listen(_ -> {});
        channel.connect(listener.localAddress(), new DefaultChannelPromise(channel) {
            @Override
            public ChannelPromise addListener(GenericFutureListener<? extends Future<? super Void>> heir) {
                cancel(false);
                return super.addListener(heir);
            }
        });
        life.awaitEnd("registered", "unregistered");
        for (Socket successor : successors) {
            assertThat(successor.remoteAddress()).isNull();
            successor.close();
        }
        Await.result(listener.close());
    }

    @Test
    void byTheServerAsItAccepts() throws Exception {
        Channel listener = rig.listen(Channel::close);
        Checker checker = new Checker(TRAFFIC);
        RdmaSocketChannel client = rig.connect(listener.localAddress(), checker);
        assertThat(Await.result(checker.ended)).isZero();
        assertThat(client.lane()).isEqualTo(lane);
        Await.result(listener.close());
    }

    @Test
    void ofAListenerResetsWhatItHasNotAccepted() throws Exception {
        rig.server.option(ChannelOption.AUTO_READ, false);
        Channel listener = rig.listen(_ -> {});
        Checker checker = new Checker(TRAFFIC);
        Channel client = rig.connect(listener.localAddress(), checker);
        Await.result(client.writeAndFlush(TRAFFIC.buffer(client.alloc(), 0, 1000)));
        Await.result(listener.close());
        assertThat(Await.failure(checker.ended))
                .isInstanceOf(SocketException.class)
                .hasMessageContaining("reset");
    }

    @Test
    void atBothEndsAtOnceUnderLoad() throws Exception {
        for (int round = 0; round < 20; round++) {
            Life client = new Life();
            Life server = new Life();
            Rig.Pair pair = rig.pair(client, server);
            Flood up = new Flood(pair.client(), TRAFFIC);
            Flood down = new Flood(pair.server(), TRAFFIC);
            Await.until("both have written", () -> up.succeededBytes() > 0 && down.succeededBytes() > 0);
            for (Channel end : List.of(pair.client(), pair.server(), pair.client())) {
                end.close();
            }
            client.awaitEnd("registered", "active", "inactive", "unregistered");
            server.awaitEnd("registered", "active", "inactive", "unregistered");
            assertThat(List.of(pair.client().lane(), pair.server().lane())).containsOnly(lane);
            up.stop();
            down.stop();
        }
    }

    @Test
    void withNoLingerIsAReset() throws Exception {
        Checker checker = new Checker(TRAFFIC);
        Rig.Pair pair = rig.pair(new Life(), checker);
        assertThat(pair.client().lane()).isEqualTo(lane);
        pair.client().config().setSoLinger(0);
        Await.result(pair.client().writeAndFlush(TRAFFIC.buffer(pair.client().alloc(), 0, 1000)));
        checker.awaitBytes(1000);
        Await.result(pair.client().close());
        assertThat(Await.failure(checker.ended))
                .isInstanceOf(SocketException.class)
                .hasMessageContaining("reset");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void byAShutdownWithUnsentBytes(boolean ofTheClient) throws Exception {
        Life life = new Life();
        Checker checker = new Checker(TRAFFIC).pausingAt(1);
        Rig.Pair pair = ofTheClient ? rig.pair(life, checker) : rig.pair(checker, life);
        Channel reader = ofTheClient ? pair.server() : pair.client();
        Channel writer = life.channel;
        Await.result(writer.writeAndFlush(TRAFFIC.buffer(writer.alloc(), 0, 20_000)));
        // The reader's loop is held up, so these bytes cannot all be with it when the shutdown starts.
        CompletableFuture<Void> release = new CompletableFuture<>();
        CompletableFuture<Void> held = new CompletableFuture<>();
        reader.eventLoop().execute(() -> {
            held.complete(null);
            release.join();
        });
        ChannelFuture inWindow;
        ChannelFuture beyondWindow;
        Future<?> terminated;
        try {
            Await.result(held);
            inWindow = writer.writeAndFlush(TRAFFIC.buffer(writer.alloc(), 20_000, MIB));
            beyondWindow = writer.writeAndFlush(TRAFFIC.buffer(writer.alloc(), 20_000 + MIB, 8 * MIB));
            // Netty closes a loop's channels before it runs the tasks that are still queued.
            Await.result(writer.eventLoop().submit(() -> {}));
            terminated = writer.eventLoop().parent().shutdownGracefully(0, 0, TimeUnit.SECONDS);
            Await.until("the channel is closing", () -> !writer.isOpen());
            Thread.sleep(50);
            assertThat(terminated.isDone()).isFalse();
        } finally {
            release.complete(null);
        }

        Await.result(terminated);
        Await.result(inWindow);
        assertThat(Await.failure(beyondWindow)).isInstanceOf(ClosedChannelException.class);
        life.awaitEnd("registered", "active", "inactive", "unregistered");
        reader.config().setAutoRead(true);
        assertThat(Await.result(checker.ended)).isGreaterThanOrEqualTo(20_000L + MIB);
        assertThat(List.of(pair.client().lane(), pair.server().lane())).containsOnly(lane);
    }

    /** Records the events of a channel's life. */
    private static class Life extends ChannelInboundHandlerAdapter {
        final List<String> events = new CopyOnWriteArrayList<>();
        volatile Channel channel;

        Life addTo(Channel to) {
            to.pipeline().addLast(this);
            return this;
        }

        void awaitEnd(String... expected) throws Exception {
            Await.until("the channel is unregistered, after " + events, () -> events.contains("unregistered"));
            assertThat(events).containsExactly(expected);
            assertThat(channel.closeFuture().isDone()).isTrue();
        }

        @Override
        public void channelRegistered(ChannelHandlerContext ctx) {
            channel = ctx.channel();
            events.add("registered");
        }

        @Override
        public void channelActive(ChannelHandlerContext ctx) {
            events.add("active");
        }

        @Override
        public void channelRead(ChannelHandlerContext ctx, Object message) {
            ReferenceCountUtil.release(message);
            if (!ctx.channel().isOpen()) {
                events.add("read after close");
            }
        }

        @Override
        public void channelInactive(ChannelHandlerContext ctx) {
            events.add("inactive");
        }

        @Override
        public void channelUnregistered(ChannelHandlerContext ctx) {
            events.add("unregistered");
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
            if (!(cause instanceof SocketException)) {
                events.add(cause.toString());
            }
        }
    }

    /** Writes more than a window as soon as it is active, and closes when its hook is first called. */
    private static final class Closer extends Life {
        final AtomicLong succeededBytes = new AtomicLong();
        final AtomicInteger pendingWrites = new AtomicInteger();
        private final Hook hook;

        Closer(Hook hook) {
            this.hook = hook;
        }

        void at(Hook here) {
            if (here == hook) {
                channel.close();
            }
        }

        @Override
        public void channelActive(ChannelHandlerContext ctx) {
            super.channelActive(ctx);
            // The first write fits the least credit that a new connection has.
            for (int offset = 0, length = 1000; offset < 4 * MIB; offset += length, length *= 2) {
                int end = offset + length;
                pendingWrites.incrementAndGet();
                ctx.writeAndFlush(TRAFFIC.buffer(ctx.alloc(), offset, length)).addListener(result -> {
                    pendingWrites.decrementAndGet();
                    if (result.isSuccess()) {
                        succeededBytes.accumulateAndGet(end, Math::max);
                    }
                    if (end > MIB) {
                        at(Hook.WRITE_LISTENER);
                    }
                });
            }
            at(Hook.ACTIVE);
        }

        @Override
        public void channelRead(ChannelHandlerContext ctx, Object message) {
            super.channelRead(ctx, message);
            at(Hook.READ);
        }

        @Override
        public void channelReadComplete(ChannelHandlerContext ctx) {
            at(Hook.READ_COMPLETE);
        }

        @Override
        public void channelWritabilityChanged(ChannelHandlerContext ctx) {
            at(Hook.WRITABILITY);
        }

        @Override
        public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
            at(event instanceof LaneSwitchEvent ? Hook.SWITCH_EVENT : Hook.END_OF_INPUT);
        }
    }
}
