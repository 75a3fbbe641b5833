package dev.nettyrdma.faults;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Baseline;
import dev.nettyrdma.testing.Bystander;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import java.io.IOException;
import java.net.ConnectException;
import java.nio.channels.ClosedChannelException;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Moving a stream between shared memory and TCP, through the public API. */
class SwitchTest {
    private static final int MIB = 1 << 20;

    enum Asker {
        CLIENT,
        SERVER,
        BOTH
    }

    private final Checker atClient = new Checker(new Traffic(1));
    private final Checker atServer = new Checker(new Traffic(2));

    @ParameterizedTest
    @EnumSource
    void switchesInMidStreamLoseNothingAndKeepPromisesInOrder(Asker asker) throws Exception {
        try (Rig rig = rig("lanes=shm,tcp")) {
            Rig.Pair pair = rig.pair(atClient, atServer);
            Flood up = new Flood(pair.client(), new Traffic(2));
            Flood down = new Flood(pair.server(), new Traffic(1));
            SplittableRandom random = new SplittableRandom(7);
            for (int round = 0; round < 40; round++) {
                atClient.awaitBytes(atClient.bytes() + 1);
                Lane lane = round % 2 == 0 ? Lane.TCP : Lane.SHM;
                List<ChannelFuture> asked = new ArrayList<>();
                if (asker != Asker.SERVER) {
                    asked.add(pair.client().switchLane(lane));
                }
                if (asker != Asker.CLIENT) {
                    asked.add(
                            pair.server().switchLane(asker == Asker.BOTH && random.nextBoolean() ? other(lane) : lane));
                }
                for (ChannelFuture future : asked) {
                    Await.result(future);
                }
                Await.until(
                        "the ends agree",
                        () -> pair.client().lane() == pair.server().lane());
                if (asker != Asker.BOTH) {
                    assertThat(pair.client().lane()).isEqualTo(lane);
                }
            }
            long upBytes = up.stop();
            long downBytes = down.stop();
            Await.result(pair.client().shutdownOutput());
            Await.result(pair.server().shutdownOutput());

            assertThat(Await.result(atServer.ended)).isEqualTo(upBytes);
            assertThat(Await.result(atClient.ended)).isEqualTo(downBytes);
            assertThat(atClient.switches).hasSizeGreaterThan(20).isEqualTo(atServer.switches);
        }
    }

    @Test
    void eachEndHearsOfASwitchOnceAndTheLaneStays() throws Exception {
        try (Rig rig = rig("lanes=shm,tcp", "retryBackoff=1ms")) {
            Rig.Pair pair = rig.pair(atClient, atServer);
            assertThat(pair.client().laneDetails()).containsKey("ringSize");
            Await.result(pair.client().switchLane(Lane.TCP));
            Await.until("the rings are unmapped", () -> Baseline.now().sharedMappings() == 0);
            Thread.sleep(100);

            LaneSwitchEvent event = new LaneSwitchEvent(Lane.SHM, Lane.TCP, "an application asked for it");
            assertThat(atClient.switches).containsExactly(event);
            assertThat(atServer.switches).containsExactly(event);
            assertThat(pair.client().laneDetails()).isEmpty();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"SHM", "TCP"})
    void aSwitchKeepsWhatAPausedReaderHasNotRead(Lane from) throws Exception {
        try (Rig rig = rig(lanesFrom(from))) {
            rig.server.childOption(ChannelOption.AUTO_READ, false);
            Rig.Pair pair = rig.pair(atClient, atServer);
            ChannelFuture written = pair.client()
                    .writeAndFlush(new Traffic(2).buffer(pair.client().alloc(), 0, 5 * MIB));
            Await.result(pair.client().switchLane(other(from)));
            assertThat(written.isDone()).isFalse();

            pair.server().config().setAutoRead(true);
            Await.result(written);
            Await.result(pair.client().close());
            assertThat(Await.result(atServer.ended)).isEqualTo(5L * MIB);
            assertThat(pair.server().lane()).isEqualTo(other(from));
        }
    }

    @ParameterizedTest
    @CsvSource({"SHM,false", "SHM,true", "TCP,false", "TCP,true"})
    void anEndingThatCrossesASwitchLosesNothing(Lane from, boolean halfClose) throws Exception {
        try (Rig rig = rig(lanesFrom(from))) {
            for (int seed = 0; seed < 48; seed++) {
                crossOnce(rig, from, halfClose, seed);
            }
        }
    }

    /** The seed's low bits say who ends, who asks and which comes first. */
    private static void crossOnce(Rig rig, Lane from, boolean halfClose, int seed) throws Exception {
        SplittableRandom random = new SplittableRandom(seed);
        Traffic traffic = new Traffic(seed);
        Checker atEnder = new Checker(traffic);
        Checker atOther = new Checker(traffic);
        boolean clientEnds = (seed & 1) == 0;
        Rig.Pair pair = clientEnds ? rig.pair(atEnder, atOther) : rig.pair(atOther, atEnder);
        RdmaSocketChannel ender = clientEnds ? pair.client() : pair.server();
        RdmaSocketChannel other = clientEnds ? pair.server() : pair.client();
        RdmaSocketChannel asker = (seed & 2) == 0 ? ender : other;
        assertThat(ender.lane()).isEqualTo(from);
        // Credit may still be on its way, and only a write that has completed is promised to arrive.
        int bytes = 1 + random.nextInt(MIB);
        long delayNs = random.nextInt(1 << random.nextInt(21));
        CompletableFuture<ChannelFuture> asked = new CompletableFuture<>();
        Runnable ask = () -> asked.complete(asker.switchLane(other(from)));
        ender.writeAndFlush(traffic.buffer(ender.alloc(), 0, bytes)).addListener(_ -> {
            Runnable end = halfClose ? ender::shutdownOutput : ender::close;
            ((seed & 4) == 0 ? ask : end).run();
            Future<?> _ = ender.eventLoop().schedule((seed & 4) == 0 ? end : ask, delayNs, TimeUnit.NANOSECONDS);
        });

        assertThat(Await.result(atOther.ended)).as("seed %d", seed).isEqualTo(bytes);
        ChannelFuture switched = Await.result(asked);
        if (halfClose) {
            Await.result(switched);
            Await.result(other.writeAndFlush(traffic.buffer(other.alloc(), 0, bytes)));
            Await.result(other.close());
            assertThat(Await.result(atEnder.ended)).as("seed %d", seed).isEqualTo(bytes);
            assertThat(ender.lane()).isEqualTo(other(from));
        } else {
            Await.result(ender.closeFuture());
            Await.until("the switch of seed " + seed + " has an outcome", switched::isDone);
            assertThat(switched.isSuccess() || switched.cause() instanceof IOException)
                    .as("%s", switched)
                    .isTrue();
        }
        Await.result(ender.close());
        Await.result(other.close());
    }

    @ParameterizedTest
    @CsvSource({
        "'shm,tcp', tcp, TCP, SHM, 'could not switch to shm: on the client, netty.rdma.lanes is tcp'",
        "shm, 'shm,tcp', SHM, TCP, 'could not switch to tcp: on the server, netty.rdma.lanes is shm'",
        "'shm,rc', 'shm,rc', SHM, RC, 'could not switch to rc: on the server, '"
    })
    void aLaneThatCannotBeHadFailsTheRequestAndNothingElse(
            String server, String client, Lane lane, Lane wanted, String why) throws Exception {
        try (Rig rig = new Rig(List.of("lanes=" + server, "device=absent"), List.of("lanes=" + client))) {
            Rig.Pair pair = rig.pair(new ChannelInboundHandlerAdapter(), new Echo());
            Bystander stream = new Bystander(pair.client(), lane);
            for (RdmaSocketChannel end : List.of(pair.client(), pair.server())) {
                assertThat(Await.failure(end.switchLane(wanted)))
                        .isInstanceOf(IOException.class)
                        .hasMessageStartingWith(why);
                assertThat(Await.failure(end.switchLane(Lane.PLAIN))).isInstanceOf(IllegalArgumentException.class);
                stream.check();
            }
            Await.result(pair.client().close());
            assertThat(Await.failure(pair.client().switchLane(lane))).isInstanceOf(ClosedChannelException.class);
        }
    }

    @ParameterizedTest
    @CsvSource({
        "tcp, 'shm,rc', 'shm: on the server, netty.rdma.lanes is tcp', 'rc: on the server, netty.rdma.lanes is tcp'",
        "'rc,tcp', 'shm,rc', 'shm: on the server, netty.rdma.lanes is rc,tcp', 'rc: on the server, '"
    })
    void withNoLaneInCommonTheConnectNamesEachLanesReason(String server, String client, String first, String second)
            throws Exception {
        try (Rig rig = new Rig(List.of("lanes=" + server, "device=absent"), List.of("lanes=" + client))) {
            ChannelFuture dialled = rig.dial(
                    rig.listen(child -> child.pipeline().addLast(new Echo())).localAddress());
            assertThat(Await.failure(dialled))
                    .isInstanceOf(ConnectException.class)
                    .hasMessageContainingAll("no lane works", first, second, "have tcp in netty.rdma.lanes")
                    .hasMessageNotContaining("ordinary TCP server");
            Await.result(dialled.channel().closeFuture());
        }
    }

    private static Rig rig(String... settings) {
        Rig rig = new Rig(settings);
        rig.client.option(ChannelOption.ALLOW_HALF_CLOSURE, true);
        rig.server.childOption(ChannelOption.ALLOW_HALF_CLOSURE, true);
        return rig;
    }

    static String lanesFrom(Lane first) {
        return "lanes=" + first.label() + "," + other(first).label();
    }

    static Lane other(Lane lane) {
        return lane == Lane.SHM ? Lane.TCP : Lane.SHM;
    }
}
