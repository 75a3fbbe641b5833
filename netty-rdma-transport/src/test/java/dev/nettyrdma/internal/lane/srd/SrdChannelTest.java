package dev.nettyrdma.internal.lane.srd;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.ExposedRegion;
import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.RdmaArena;
import dev.nettyrdma.RdmaByteBufAllocator;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.RegionAccess;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Rig.Pair;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNic.Count;
import dev.nettyrdma.testing.SimNicDevice;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.SimNicExtension;
import dev.nettyrdma.testing.Traffic;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelOption;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What an application sees of SRD, on the simulated EFA. The client is on efa_0 and the server on efa_1. */
@Tag("sim")
@ExtendWith(SimNicExtension.class)
class SrdChannelTest {
    private static final int MIB = 1 << 20;

    private final SimNicDevice clientDevice = SimNic.device("efa_0");
    private final SimNicDevice serverDevice = SimNic.device("efa_1");
    private final Traffic traffic = new Traffic(1);
    private final Checker checker = new Checker(traffic);

    @AfterEach
    void nothingIsLeft() {
        assertThat(SimNic.liveObjects()).isEmpty();
        assertThat(RdmaRuntime.get().stats().total(Lane.SRD, Counter.PENDING_DEPTH))
                .isZero();
    }

    @Test
    void channelIsActiveBeforeTheControlResponseAndAReadWaitsForIt() throws Exception {
        serverDevice.holdSends(0, 0xff, Packet.CTL_RESP);
        try (Rig rig = rig("lanes=srd", "srd.controlTimeout=60s");
                RdmaArena arena = new RdmaArena()) {
            Pair pair = rig.pair(checker, new Echo());
            RdmaSocketChannel client = pair.client();
            assertThat(client.lane()).isEqualTo(Lane.SRD);
            client.writeAndFlush(traffic.buffer(client.alloc(), 0, 1000));
            checker.awaitBytes(1000);

            MemorySegment destination = arena.allocate(64 << 10);
            MemorySegment source = arena.allocate(64 << 10).fill((byte) 7);
            ExposedRegion region = pair.server().expose(source, RegionAccess.READ);
            ChannelFuture read = client.readRemote(region.token(), 0, destination);
            Await.until(
                    "the read is pending", () -> RdmaRuntime.get().stats().total(Lane.SRD, Counter.PENDING_DEPTH) == 1);
            ChannelFuture behind = client.writeAndFlush(traffic.buffer(client.alloc(), 1000, 1000));
            Await.until(
                    "the write is pending",
                    () -> RdmaRuntime.get().stats().total(Lane.SRD, Counter.PENDING_DEPTH) == 2);
            assertThat(List.of(read.isDone(), behind.isDone())).containsOnly(false);
            assertThat(SimNic.calls("ibv_wr_complete")).isZero();

            SimNic.releaseSends();
            Await.result(read);
            checker.awaitBytes(2000);
            assertThat(destination.mismatch(source)).isEqualTo(-1);
            assertThat(SimNic.count(Count.RDMA_READS)).isPositive();
            Await.result(region.revoke());
        }
    }

    @Test
    void missingControlResponseMovesTheStreamToTcp() throws Exception {
        serverDevice.holdSends(0, 0xff, Packet.CTL_RESP);
        try (Rig rig = rig("lanes=srd,tcp", "retryBackoff=1h", "maxRetryBackoff=1h")) {
            rig.client.option(RdmaChannelOption.SRD_CONTROL_TIMEOUT, Duration.ofMillis(300));
            RdmaSocketChannel client = rig.pair(checker, new Echo()).client();
            Await.until(
                    "the client has given SRD up",
                    () -> client.lane() == Lane.TCP && client.laneRefusals().containsKey(Lane.SRD));
            assertThat(client.laneRefusals().get(Lane.SRD)).contains("efa_0", "CTL_RESP", "security groups");
            Await.result(traffic.write(client, MIB, MIB));
            checker.awaitBytes(MIB);
            SimNic.releaseSends();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"device", "cq", "qp", "port", "loss", "acks", "chain"})
    void streamSurvivesAFaultAndReturnsToSrd(String fault) throws Exception {
        SimNic.reorder(3, 32, 32);
        try (Rig rig = rig("lanes=srd,tcp", "retryBackoff=20ms", "maxRetryBackoff=100ms")) {
            RdmaSocketChannel client =
                    rig.pair(checker.pausingAt(2 * MIB), new Echo()).client();
            assertThat(client.lane()).isEqualTo(Lane.SRD);
            ChannelFuture written = traffic.write(client, 24 * MIB, MIB);
            checker.awaitBytes(2 * MIB);
            inject(fault);
            client.config().setAutoRead(true);
            Await.until("it has left SRD", () -> !checker.switches.isEmpty());
            LaneSwitchEvent left = checker.switches.getFirst();
            assertThat(left.from()).isEqualTo(Lane.SRD);
            assertThat(left.reason()).contains("efa_");

            clientDevice.revive();
            clientDevice.portUp().blackHole(false).set(Property.LOSE_ACKS, false);
            Await.result(written);
            Await.until("it is back on SRD", () -> client.lane() == Lane.SRD);
            client.writeAndFlush(traffic.buffer(client.alloc(), 24 * MIB, MIB));
            checker.awaitBytes(25 * MIB);
        }
    }

    @Test
    void withNoLaneLeftTheChannelClosesAndNamesDeviceStatusAndRemedy() throws Exception {
        try (Rig rig = rig("lanes=srd")) {
            RdmaSocketChannel client = rig.pair(checker, new Echo()).client();
            assertThat(client.lane()).isEqualTo(Lane.SRD);
            clientDevice.fail();
            assertThat(Await.failure(checker.ended))
                    .isInstanceOf(IOException.class)
                    .hasMessageContainingAll("efa_0", "IBV_EVENT_DEVICE_FATAL", "kernel log");
            Await.result(client.closeFuture());
        }
    }

    @Test
    @Tag("full")
    void connectionWorksWhicheverCallFails() throws Exception {
        Set<String> failed = new HashSet<>();
        for (int nth = 1; ; nth++) {
            long injected = SimNic.count(Count.INJECTED_FAILURES);
            try (Rig rig = rig("lanes=srd,tcp")) {
                SimNic.failAnyCall(nth, SimNic.EIO);
                Checker echoed = new Checker(traffic);
                RdmaSocketChannel client = rig.pair(echoed, new Echo()).client();
                client.writeAndFlush(traffic.buffer(client.alloc(), 0, 20_000));
                echoed.awaitBytes(20_000);
                SimNic.failAnyCall(0, 0);
                if (SimNic.count(Count.INJECTED_FAILURES) == injected) {
                    assertThat(client.lane()).isEqualTo(Lane.SRD);
                    break;
                }
                failed.add(SimNic.lastFailedVerb());
            }
            assertThat(SimNic.liveObjects()).as("after call %d", nth).isEmpty();
        }
        assertThat(failed).contains("efadv_create_qp_ex", "ibv_create_ah", "ibv_post_recv", "ibv_post_send");
    }

    @Test
    void tinySendQueueCarriesAFloodBothWays() throws Exception {
        SimNic.reorder(4, 2, 2);
        try (Rig rig = rig("lanes=srd", "srd.sendQueueDepth=4", "sendPoolSize=32k", "receivePoolSize=32k")) {
            List<Checker> checkers = new ArrayList<>();
            for (int i = 0; i < 4; i++) {
                checkers.addAll(List.of(new Checker(traffic), new Checker(traffic)));
                Pair pair = rig.pair(checkers.get(2 * i), checkers.get(2 * i + 1));
                assertThat(pair.client().lane()).isEqualTo(Lane.SRD);
                traffic.write(pair.client(), MIB, MIB);
                traffic.write(pair.server(), MIB, MIB);
            }
            for (Checker each : checkers) {
                each.awaitBytes(MIB);
                assertThat(each.switches).isEmpty();
            }
        }
    }

    @Test
    void closeAndShutdownDoNotWaitForCompletionsThatNeverCome() throws Exception {
        try (Rig rig = rig("lanes=srd")) {
            Pair pair = rig.pair(new Echo(), checker);
            assertThat(pair.client().lane()).isEqualTo(Lane.SRD);
            SimNic.holdSendCompletions();
            pair.client().writeAndFlush(traffic.buffer(pair.client().alloc(), 0, 20_000));
            Await.result(pair.client().close());
            assertThat(Await.result(checker.ended)).isEqualTo(20_000);
        }
    }

    @Test
    void stalledLoopFailsNoLaneAndHoldsUpNobodyElse() throws Exception {
        CountDownLatch stalled = new CountDownLatch(1);
        try (Rig rig = rig("lanes=srd", "srd.sendQueueDepth=16", "receivePoolSize=64k");
                Rig other = rig("lanes=srd")) {
            try {
                Pair slow = rig.pair(new Echo(), checker);
                Checker echoed = new Checker(traffic);
                Channel listener = other.listen(child -> child.pipeline().addLast(new Echo()));
                RdmaSocketChannel healthy = rig.connect(listener.localAddress(), echoed);
                rig.serverGroup.submit(() -> stalled.await(Await.LIMIT_SECONDS, TimeUnit.SECONDS));
                long stalls = RdmaRuntime.get().stats().total(Lane.SRD, Counter.FRAME_CREDIT_STALLS);
                traffic.write(slow.client(), 4 * MIB, MIB);
                Await.until(
                        "it waits for credit",
                        () -> RdmaRuntime.get().stats().total(Lane.SRD, Counter.FRAME_CREDIT_STALLS) > stalls);

                traffic.write(healthy, 4 * MIB, MIB);
                echoed.awaitBytes(4 * MIB);
                stalled.countDown();
                checker.awaitBytes(4 * MIB);
                assertThat(List.of(slow.client().lane(), healthy.lane())).containsOnly(Lane.SRD);
                assertThat(checker.switches).isEmpty();
            } finally {
                stalled.countDown();
                // The inner rig counts descriptors, so the outer one's must be gone when it closes.
                Await.result(rig.clientGroup.shutdownGracefully(0, 0, TimeUnit.SECONDS));
                Await.result(rig.serverGroup.shutdownGracefully(0, 0, TimeUnit.SECONDS));
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void zeroCopyWritesArriveIntactUnderReordering(boolean pulled) throws Exception {
        SimNic.reorder(5, 64, 64);
        long sent = RdmaRuntime.get().stats().total(Lane.SRD, Counter.ZERO_COPY_BYTES_SENT);
        long received = RdmaRuntime.get().stats().total(Lane.SRD, Counter.ZERO_COPY_BYTES_RECEIVED);
        try (Rig rig = rig("lanes=srd", "zeroCopyReceive=true");
                RdmaByteBufAllocator allocator =
                        pulled ? RdmaByteBufAllocator.remotelyReadable() : new RdmaByteBufAllocator()) {
            rig.client.option(ChannelOption.ALLOCATOR, allocator);
            rig.server.childOption(ChannelOption.ALLOCATOR, allocator);
            RdmaSocketChannel client = rig.pair(new Echo(), checker).client();
            Await.result(traffic.write(client, 24 * MIB, 2 * MIB));
            checker.awaitBytes(24 * MIB);
            assertThat(checker.switches).isEmpty();
        }
        assertThat(RdmaRuntime.get().stats().total(Lane.SRD, Counter.ZERO_COPY_BYTES_SENT) - sent)
                .isGreaterThan(MIB);
        assertThat(RdmaRuntime.get().stats().total(Lane.SRD, Counter.ZERO_COPY_BYTES_RECEIVED))
                .isGreaterThan(received);
        assertThat(SimNic.count(Count.RDMA_READS) > 0).isEqualTo(pulled);
    }

    private void inject(String fault) {
        switch (fault) {
            case "device" -> clientDevice.fail();
            case "cq" -> clientDevice.failCqs();
            case "qp" -> clientDevice.qps().getFirst().fail();
            case "port" -> clientDevice.portDown();
            case "loss" -> clientDevice.blackHole(true);
            case "acks" -> clientDevice.set(Property.LOSE_ACKS, true);
            default -> SimNic.failChain("ibv_post_send", 2, SimNic.EINVAL);
        }
    }

    private static Rig rig(String... settings) {
        List<String> server = new ArrayList<>(List.of(settings));
        List<String> client = new ArrayList<>(List.of(settings));
        server.add("device=efa_1");
        client.add("device=efa_0");
        return new Rig(server, client);
    }
}
