package dev.nettyrdma.network;

import static dev.nettyrdma.network.Ends.MIB;
import static dev.nettyrdma.network.Ends.awaitLane;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.RegionAccess;
import dev.nettyrdma.RegionToken;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.assertj.core.groups.Tuple;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** With {@code peers=auto}, a connection reaches its lane whatever its ends are doing. */
abstract class UpgradeContract {
    private final Lane lane;
    private final Checker atClient = new Checker(new Traffic(1));
    private final Checker atServer = new Checker(new Traffic(2));
    private Rig rig;

    UpgradeContract(Lane lane) {
        this.lane = lane;
    }

    @BeforeEach
    void start() {
        rig = new Rig("peers=auto", "lanes=" + lane.label(), Ends.PATIENT);
        rig.client.option(ChannelOption.ALLOW_HALF_CLOSURE, true);
        rig.server.childOption(ChannelOption.ALLOW_HALF_CLOSURE, true);
    }

    @AfterEach
    void end() {
        rig.close();
    }

    /** Runs each action in its end's {@code channelActive}, where the lane must still be PLAIN. */
    private Rig.Pair pair(Consumer<RdmaSocketChannel> client, Consumer<RdmaSocketChannel> server) throws Exception {
        CompletableFuture<RdmaSocketChannel> near = new CompletableFuture<>();
        CompletableFuture<RdmaSocketChannel> far = new CompletableFuture<>();
        Channel listener = rig.listen(child -> child.pipeline().addLast(whenActive(server, far), atServer));
        rig.connect(listener.localAddress(), whenActive(client, near), atClient);
        return new Rig.Pair(Await.result(near), Await.result(far));
    }

    private static ChannelHandler whenActive(
            Consumer<RdmaSocketChannel> action, CompletableFuture<RdmaSocketChannel> done) {
        return new ChannelInboundHandlerAdapter() {
            @Override
            public void channelActive(ChannelHandlerContext ctx) {
                RdmaSocketChannel channel = (RdmaSocketChannel) ctx.channel();
                try {
                    assertThat(channel.lane()).isEqualTo(Lane.PLAIN);
                    action.accept(channel);
                    done.complete(channel);
                } catch (RuntimeException | AssertionError e) {
                    done.completeExceptionally(e);
                }
            }
        };
    }

    private static Consumer<RdmaSocketChannel> sendAndEnd(long seed, long bytes) {
        return channel -> new Traffic(seed).write(channel, bytes, MIB).addListener(_ -> channel.shutdownOutput());
    }

    private void awaitUpgrade(Rig.Pair pair) throws Exception {
        awaitLane(pair.client(), lane);
        awaitLane(pair.server(), lane);
        for (Checker end : List.of(atClient, atServer)) {
            Await.until("the event is fired", () -> !end.switches.isEmpty());
            assertThat(end.switches)
                    .extracting(LaneSwitchEvent::from, LaneSwitchEvent::to)
                    .containsExactly(Tuple.tuple(Lane.PLAIN, lane));
        }
    }

    @Test
    void anIdleConnectionMovesAndThenCarriesItsBytesOnTheLane() throws Exception {
        Rig.Pair pair = pair(_ -> {}, _ -> {});
        awaitUpgrade(pair);
        long before = RdmaRuntime.get().stats().total(lane, Counter.BYTES_RECEIVED);
        sendAndEnd(2, MIB).accept(pair.client());
        assertThat(Await.result(atServer.ended)).isEqualTo(MIB);
        assertThat(RdmaRuntime.get().stats().total(lane, Counter.BYTES_RECEIVED) - before)
                .isEqualTo(MIB);
        assertThat(pair.client().laneRefusals()).isEmpty();
    }

    @Test
    void whileBothEndsStream() throws Exception {
        long bytes = Await.IN_GUEST ? 4 * MIB : 32 * MIB;
        awaitUpgrade(pair(sendAndEnd(2, bytes), sendAndEnd(1, bytes)));
        assertThat(Await.result(atServer.ended)).isEqualTo(bytes);
        assertThat(Await.result(atClient.ended)).isEqualTo(bytes);
    }

    @Test
    void whileBothEndsArePausedWithFullSockets() throws Exception {
        rig.client.option(ChannelOption.AUTO_READ, false);
        rig.server.childOption(ChannelOption.AUTO_READ, false);
        Rig.Pair pair = pair(sendAndEnd(2, 24 * MIB), sendAndEnd(1, 24 * MIB));
        awaitUpgrade(pair);
        assertThat(atClient.bytes() + atServer.bytes()).isZero();
        pair.client().config().setAutoRead(true);
        pair.server().config().setAutoRead(true);
        assertThat(Await.result(atServer.ended)).isEqualTo(24 * MIB);
        assertThat(Await.result(atClient.ended)).isEqualTo(24 * MIB);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void afterOneEndHasShutItsOutputDown(boolean client) throws Exception {
        Consumer<RdmaSocketChannel> ask = channel -> {
            channel.writeAndFlush(new Traffic(client ? 2 : 1).buffer(channel.alloc(), 0, 100));
            channel.shutdownOutput();
        };
        Rig.Pair pair = client ? pair(ask, _ -> {}) : pair(_ -> {}, ask);
        assertThat(Await.result((client ? atServer : atClient).ended)).isEqualTo(100);
        awaitUpgrade(pair);
        sendAndEnd(client ? 1 : 2, 2 * MIB).accept(client ? pair.server() : pair.client());
        assertThat(Await.result((client ? atClient : atServer).ended)).isEqualTo(2 * MIB);
    }

    @Test
    void oneSidedCallsWaitForTheLane() throws Exception {
        try (Arena arena = Arena.ofShared()) {
            MemorySegment remote = arena.allocate(100_000).fill((byte) 7);
            MemorySegment local = arena.allocate(100_000);
            CompletableFuture<RegionToken> token = new CompletableFuture<>();
            CompletableFuture<Lane> readOn = new CompletableFuture<>();
            CompletableFuture<Lane> fencedOn = new CompletableFuture<>();
            Rig.Pair pair = pair(
                    channel -> {
                        channel.fence()
                                .addListener(fence -> fencedOn.complete(fence.isSuccess() ? channel.lane() : null));
                        channel.readRemote(token.join(), 0, local)
                                .addListener(read -> readOn.complete(read.isSuccess() ? channel.lane() : null));
                    },
                    channel -> token.complete(
                            channel.expose(remote, RegionAccess.READ).token()));
            assertThat(Await.result(fencedOn)).isEqualTo(lane);
            assertThat(Await.result(readOn)).isEqualTo(lane);
            assertThat(local.mismatch(remote)).isEqualTo(-1);
            Await.result(pair.server().close());
        }
    }
}
