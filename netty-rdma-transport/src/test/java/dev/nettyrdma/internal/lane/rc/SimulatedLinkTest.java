package dev.nettyrdma.internal.lane.rc;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.memory.PinnedBudget;
import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.testing.LinkRig;
import dev.nettyrdma.testing.LinkRig.Pair;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNic.Count;
import dev.nettyrdma.testing.SimNicDevice;
import dev.nettyrdma.testing.SimNicDevice.GidType;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.SimNicExtension;
import dev.nettyrdma.testing.SimNicQp;
import dev.nettyrdma.testing.StreamOwner;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The contract on a simulated mlx5, and what only a simulator can show: the calls made, and injected faults. */
@Tag("sim")
@ExtendWith(SimNicExtension.class)
class SimulatedLinkTest extends RcLinkContract {

    private final SimNicDevice first = SimNic.device("mlx5_0");
    private final SimNicDevice second = SimNic.device("mlx5_1");

    @Override
    List<String> devices() {
        return List.of(first.name(), second.name());
    }

    @BeforeEach
    void giveAddresses() {
        first.gid(9, GidType.ROCE_V2, "192.0.2.1");
        second.gid(9, GidType.ROCE_V2, "192.0.2.2");
    }

    @AfterEach
    @Override
    void nothingStaysPinned() {
        System.clearProperty(PinnedBudget.PINNED_MEMORY.property());
        super.nothingStaysPinned();
        assertEquals(Map.of(), SimNic.liveObjects());
    }

    @Test
    void anErrorWhileHandlingACompletionLosesNoTransferThatTheCompletionCovers() throws Exception {
        Pair pair = rig.connect();
        Memory local = register(pair.client(), 4096, Registrar.LOCAL_WRITE);
        Memory remote = register(pair.server(), 4096, Registrar.REMOTE_READ);
        List<Optional<LaneException>> results = new ArrayList<>();
        SimNic.holdSendCompletions();
        // Only the last request of a chain is signalled.
        long frame = pair.client().link.claim();
        pair.client().fill(0, frame + Frame.HEADER_BYTES, 1000);
        pair.client().writeHeader(frame, 1000);
        pair.client().link.commit(1000);
        start(pair.client(), false, local, remote, 4096, results);
        pair.client().fromFrameDone = new OutOfMemoryError("no room");
        SimNic.releaseCompletions();
        rig.await(() -> pair.client().failure != null);
        assertMentions(pair.client().failure, "handling a completion failed", "no room");
        rig.closeLinks();
        rig.await(() -> results.size() == 1);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aTransferWhosePostThrowsRunsOnceAndCompletesOnlyWithTheAdapter(boolean error) throws Exception {
        Pair pair = rig.connect();
        Memory local = register(pair.client(), 4096, Registrar.LOCAL_WRITE);
        Memory remote = register(pair.server(), 4096, Registrar.REMOTE_READ);
        List<Optional<LaneException>> results = new ArrayList<>();
        SimNic.holdSendCompletions();
        pair.client().fromWaitBegan = error ? new OutOfMemoryError("no room") : new IllegalStateException();
        start(pair.client(), false, local, remote, 4096, results);
        assertNull(pair.client().fromWaitBegan);
        assertEquals(List.of(), results);

        SimNic.releaseCompletions();
        rig.transfer(pair.client(), 100);
        rig.await(() -> !results.isEmpty());
        rig.closeLinks();
        assertEquals(List.of(Optional.empty()), results);
        assertEquals(1, SimNic.count(Count.RDMA_READS));
    }

    @Test
    void aLinkWhoseOwnerThrowsOnItsFailureLeavesNothingForTheNextToPost() throws Exception {
        Loop shared = rig.newLoop();
        StreamOwner failing = rig.connect(shared, rig.newLoop()).client();
        StreamOwner other = rig.connect(shared, rig.newLoop()).client();
        failing.fromFailed = new IllegalStateException();
        SimNic.failCall("ibv_post_send", 1, SimNic.EINVAL);
        assertThrows(IllegalStateException.class, () -> failing.send(1000));
        failing.close();
        rig.await(() -> SimNic.qps().size() == 3);

        rig.transfer(other, 1000);
        SimNic.assertNoViolations();
    }

    @Test
    void aFlushIsOnePostWithFewSignals() throws Exception {
        StreamOwner client = rig.connect().client();
        client.frameBytes = () -> 10;
        client.send(10 * 17);
        assertEquals(1, SimNic.count(Count.SEND_POSTS));
        assertEquals(17, SimNic.count(Count.SEND_WRS));
        assertEquals(17, SimNic.count(Count.INLINE_SENDS));
        assertEquals(2, SimNic.count(Count.SIGNALLED_SENDS), "the 16th, and the last of the first flush after a pause");
        rig.awaitDelivery(client);
    }

    @Test
    void aBusyLoopRepostsReceivesInBatchesAndAnIdleOneHasPostedAll() throws Exception {
        StreamOwner client = rig.connect().client();
        rig.transfer(client, 8 * MIB);
        rig.idle();
        long posted = SimNic.count(Count.POSTED_RECEIVES);
        long calls = SimNic.calls("ibv_post_srq_recv");
        for (int i = 0; i < 1001; i++) {
            rig.transfer(client, 64);
        }
        assertTrue(SimNic.calls("ibv_post_srq_recv") - calls < 250);
        rig.idle();
        assertTrue(SimNic.count(Count.POSTED_RECEIVES) >= posted);
    }

    @Test
    void settingsReachTheQueuePair() throws Exception {
        rig.settings.set(NicSettings.TRAFFIC_CLASS, 106).set(NicSettings.SERVICE_LEVEL, 3);
        rig.settings.set(NicSettings.RC_TIMEOUT, 20).set(NicSettings.RC_RETRY_COUNT, 2);
        rig.settings.set(NicSettings.RC_RNR_RETRY_COUNT, 5);
        second.set(Property.ACTIVE_MTU, 3);
        rig.connect();
        SimNicQp qp = first.qps().getFirst();
        assertEquals(
                List.of(106, 3, 20, 2, 5, 9, 3),
                List.of(
                        qp.trafficClass(),
                        qp.sl(),
                        qp.timeout(),
                        qp.retryCount(),
                        qp.rnrRetry(),
                        qp.sgidIndex(),
                        qp.pathMtu()));
    }

    @Test
    void usesLidsOnInfiniBand() throws Exception {
        SimNic.removeAllDevices();
        SimNic.addDevice("ib0", SimNic.Kind.INFINIBAND).set(Property.LID, 77);
        rig.transfer(rig.connect().client(), MIB);
        assertEquals(List.of(77, 77), SimNic.qps().stream().map(SimNicQp::dlid).toList());
    }

    @Test
    void worksWithoutCompletionEventsAndWithLittleInlineRoom() throws Exception {
        second.set(Property.CQ_EVENTS, false).set(Property.MAX_INLINE, 40);
        Pair pair = rig.connect();
        rig.idle();
        rig.transfer(pair.client(), MIB);
        rig.transfer(pair.server(), 41);
    }

    @Test
    void setsTheSourcePortByMlx5dvOrElseByFlowLabel() throws Exception {
        rig.connect();
        assertEquals(0, SimNic.calls("mlx5dv_is_supported"));
        rig.closeLinks();

        rig.settings.set(NicSettings.UDP_SPORT_BASE, 50_000);
        second.set(Property.UDP_SPORT, false);
        Pair pair = rig.connect();
        assertEquals("mlx5dv", pair.client().link.details().get("udpSourcePortSetBy"));
        assertEquals("flow label", pair.server().link.details().get("udpSourcePortSetBy"));
        assertEquals("50001", pair.server().link.details().get("udpSourcePort"));
        assertTrue(first.qps().getFirst().udpSportByMlx5dv());
        assertEquals(
                List.of(50_001, 50_000),
                SimNic.qps().stream().map(SimNicQp::udpSport).toList());
    }

    @Test
    void explainsALackOfDoorbellPages() {
        SimNic.removeAllDevices();
        SimNic.addDevice("mlx5_full", SimNic.Kind.ROCE).set(Property.DOORBELLS_EXHAUSTED, true);
        LaneException e = assertThrows(LaneException.class, rig::connect);
        assertMentions(e, "mlx5_full", "ibv_create_qp", "is out of doorbell pages", "MLX5_SHUT_UP_BF=1");
    }

    @Test
    void thirtyTwoBusyLoopsFitEightMebibytes() throws Exception {
        System.setProperty(PinnedBudget.PINNED_MEMORY.property(), "8MiB");
        SimNic.limitMemlock(8 * MIB);
        for (int i = 0; i < 16; i++) {
            Pair pair = rig.connect();
            rig.transfer(pair.client(), MIB);
            rig.transfer(pair.server(), MIB);
        }
        assertEquals(32, SimNic.count(Count.LIVE_CQS));
        assertEquals(2, SimNic.count(Count.LIVE_CONTEXTS));
        assertEquals(2 + SimNic.count(Count.LIVE_TDS), SimNic.count(Count.LIVE_PDS));
        assertEquals(
                SimNic.count(Count.PINNED_BYTES),
                RdmaRuntime.get().pinnedBudget().pinnedBytes());
        assertTrue(RdmaRuntime.get().pinnedBudget().pinnedBytes() <= 6 * MIB);
    }

    @Test
    void tooSmallABudgetIsNamed() {
        System.setProperty(PinnedBudget.PINNED_MEMORY.property(), "64k");
        LaneException e = assertThrows(LaneException.class, rig::connect);
        assertEquals(Reason.MEMLOCK, e.reason());
        assertMentions(e, "131072 bytes", "64KiB", "netty.rdma.pinnedMemory");
    }

    @Test
    void aSmallCompletionQueueNeverOverflows() throws Exception {
        first.set(Property.MAX_CQE, 32);
        second.set(Property.MAX_CQE, 32);
        Loop left = rig.newLoop();
        Loop right = rig.newLoop();
        List<StreamOwner> ends = new ArrayList<>();
        for (int i = 0; i < 24; i++) {
            Pair pair = rig.connect(left, right);
            pair.client().frameBytes = () -> 50;
            ends.addAll(List.of(pair.client(), pair.server()));
        }
        ends.forEach(end -> end.send(200L * Math.min(20_000, end.frameBytes.getAsInt())));
        ends.forEach(rig::awaitDelivery);
    }

    @Test
    void closingUnderTrafficLosesNoReceiveBuffer() throws Exception {
        SimNic.reuseQpns();
        Loop left = rig.newLoop();
        Loop right = rig.newLoop();
        Pair warm = rig.connect(left, right);
        rig.transfer(warm.client(), 8 * MIB);
        rig.transfer(warm.server(), 8 * MIB);
        rig.closeLinks();
        rig.idle();
        long posted = SimNic.count(Count.POSTED_RECEIVES);
        for (int i = 0; i < 50; i++) {
            Pair pair = rig.connect(left, right);
            pair.client().send(MIB);
            pair.server().send(MIB);
            rig.closeLinks();
        }
        rig.idle();
        assertEquals(posted, SimNic.count(Count.POSTED_RECEIVES));
        assertEquals(0, SimNic.count(Count.DISCARDED_COMPLETIONS));
    }

    @Test
    void completionsThatComeAfterCloseReachNobody() throws Exception {
        SimNic.reuseQpns();
        Pair pair = rig.connect();
        SimNic.holdCompletions();
        pair.client().send(MIB);
        pair.client().close();
        pair.server().close();
        SimNic.releaseCompletions();
        rig.transfer(rig.connect(pair.client().loop(), pair.server().loop()).client(), MIB);
        assertEquals(0, pair.server().received);
    }

    @Test
    void aChainThatFailsPartWayFailsOnlyItsLink() throws Exception {
        Pair pair = rig.connect();
        Pair other = rig.connect(pair.client().loop(), pair.server().loop());
        SimNic.failChain("ibv_post_send", 3, SimNic.ENOMEM);
        pair.client().frameBytes = () -> 1000;
        pair.client().send(5000);
        assertMentions(pair.client().failure, "mlx5_0", "ibv_post_send", "errno 12");
        rig.transfer(other.client(), MIB);
        assertEquals(2000, pair.server().received);
    }

    @Test
    void aDyingDeviceFailsEveryLoopsLinksAndTransfers() throws Exception {
        Pair one = rig.connect();
        Pair two = rig.connect();
        Memory local = register(one.client(), 4096, Registrar.LOCAL_WRITE);
        Memory remote = register(one.server(), 4096, Registrar.REMOTE_READ);
        List<Optional<LaneException>> results = new ArrayList<>();
        SimNic.holdSends();
        start(one.client(), false, local, remote, 4096, results);
        one.client().send(MIB);
        rig.idle();

        first.fail();
        rig.await(() -> one.client().failure != null && two.client().failure != null);
        assertEquals(Reason.DEVICE_ERROR, two.client().failure.reason());
        assertMentions(two.client().failure, "mlx5_0", "IBV_EVENT_DEVICE_FATAL", "dmesg");
        rig.closeLinks();
        assertEquals(List.of(Optional.of(one.client().failure)), results);

        SimNic.releaseSends();
        first.revive();
        rig.settings.set(NicSettings.DEVICE, first.name());
        rig.transfer(rig.connect(one.client().loop(), two.client().loop()).client(), MIB);
    }

    @Test
    void aFailedCompletionQueueIsReplaced() throws Exception {
        rig.settings.set(NicSettings.DEVICE, first.name());
        Pair pair = rig.connect();
        first.failCqs();
        rig.await(() -> pair.client().failure != null && pair.server().failure != null);
        assertEquals(Reason.DEVICE_ERROR, pair.client().failure.reason());
        rig.closeLinks();
        rig.await(() -> SimNic.liveObjects().isEmpty());
        rig.transfer(rig.connect(pair.client().loop(), pair.server().loop()).client(), MIB);
    }

    @Test
    void aQueuePairsEventReachesItsOwnLoopWhoeverReadsIt() throws Exception {
        rig.frameCredit = false;
        Pair bystander = rig.connect();
        Pair pair = rig.connect();
        rig.pause(pair.client().loop());
        first.qps().getLast().fail();
        rig.idle();
        assertNull(pair.client().failure);
        rig.resume(pair.client().loop());
        rig.await(() -> pair.client().failure != null);
        assertMentions(pair.client().failure, "IBV_EVENT_QP_FATAL");
        rig.transfer(bystander.client(), MIB);
    }

    @Test
    void aPortGoingDownFailsIdleLinksAndLetsGoOfTheDevice() throws Exception {
        Pair pair = rig.connect();
        first.portDown();
        rig.await(() -> pair.client().failure != null);
        assertEquals(Reason.PORT_DOWN, pair.client().failure.reason());
        assertMentions(pair.client().failure, "mlx5_0 port 1", "cable");
        rig.closeLinks();
        rig.await(() -> SimNic.count(Count.LIVE_CONTEXTS) == 1);
    }

    @Test
    void queuesThatSucceedRetiredOnesStillHearEventsWhenThoseClose() throws Exception {
        rig.settings.set(NicSettings.DEVICE, first.name());
        Loop loop = rig.newLoop();
        Pair old = rig.connect(loop, loop);
        first.portDown();
        rig.await(() -> old.client().failure != null);
        first.portUp();
        rig.idle();
        Pair next = rig.connect(loop, loop);
        old.client().close();
        old.server().close();
        rig.await(() -> SimNic.count(Count.LIVE_CQS) == 1);
        first.portDown();
        rig.await(() -> next.client().failure != null);
    }

    @Test
    void aDeviceThatLeftTheListIsWorthRetrying() throws Exception {
        Pair pair = rig.connect();
        first.fail();
        SimNic.removeAllDevices();
        rig.await(() -> pair.client().failure != null);
        LaneException e =
                assertThrows(LaneException.class, () -> rig.open(pair.client().loop(), LinkRig.FIRST, null));
        assertTrue(e.reason().retryable(), e.getMessage());
    }

    @Test
    void anUnreachablePeerFailsTheConnectLater() throws Exception {
        StreamOwner end = rig.open(rig.newLoop(), LinkRig.FIRST, null);
        byte[] nowhere = end.link.address();
        nowhere[RcAddress.BYTES - 1] = 99;
        end.link.connect(nowhere);
        assertFalse(end.isSettled());
        rig.await(end::isSettled);
        assertMentions(end.failure, "mlx5_0", "cannot reach 192.0.2.99", "RTR", "errno 110");
    }

    @Test
    void everySetUpCallCanFailWithoutALeak() {
        for (int nth = 1; ; nth++) {
            long injected = SimNic.count(Count.INJECTED_FAILURES);
            SimNic.failAnyCall(nth, SimNic.EIO);
            try (LinkRig attempt = new LinkRig(RdmaRuntime.get().nicLane(Lane.RC))) {
                Pair pair = attempt.connect();
                pair.client().send(1);
                attempt.await(() ->
                        pair.server().received == 1 || pair.client().failure != null || pair.server().failure != null);
            } catch (LaneException e) {
                assertMentions(e, "errno 5", SimNic.lastFailedVerb().equals("ibv_get_device_list") ? "ibv_" : "mlx5_");
                assertTrue(e.reason().retryable(), e.getMessage());
            }
            assertEquals(Map.of(), SimNic.liveObjects(), SimNic.lastFailedVerb());
            if (SimNic.count(Count.INJECTED_FAILURES) == injected) {
                assertTrue(nth > 40, "only " + nth + " calls were tried");
                return;
            }
        }
    }

    @Test
    void manyLinksToAPausedProcessLeaveRoomForOthers() throws Exception {
        rig.frameCredit = false;
        first.set(Property.MAX_CQE, 64);
        second.set(Property.MAX_SRQ_WR, 8);
        Loop sending = rig.newLoop();
        Loop stopped = rig.newLoop();
        List<StreamOwner> stuck = new ArrayList<>();
        for (int i = 0; i < 40; i++) {
            stuck.add(rig.connect(sending, stopped).client());
        }
        // All loops here are in one process, so the healthy peer is told apart by its GID.
        rig.settings.set(NicSettings.DEVICE, first.name());
        Pair healthy = rig.connect(sending, rig.newLoop());
        rig.pause(stopped);
        for (StreamOwner end : stuck) {
            end.frameBytes = () -> 100;
            end.send(2000);
            end.acknowledge();
        }
        rig.transfer(healthy.client(), MIB);
        rig.transfer(healthy.server(), MIB);
        rig.resume(stopped);
        stuck.forEach(rig::awaitDelivery);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void sendsAGlobalRouteHeaderOnInfiniBandIfThePeerNeedsOne(boolean needed) throws Exception {
        SimNic.removeAllDevices();
        SimNic.addDevice("ib0", SimNic.Kind.INFINIBAND);
        StreamOwner end = rig.open(rig.newLoop(), LinkRig.FIRST, null);
        RcAddress own = RcAddress.parse(end.link.address());
        assertFalse(own.needsGlobalRoute());
        end.link.connect(new RcAddress(own.gidType(), 5, 1, own.queuePair(), 0, 4096, own.lid(), needed, 0, own.gid())
                .toBytes());
        rig.await(() -> end.connected);
        assertEquals(needed, SimNic.qps().getFirst().hopLimit() > 0);
    }

    @Test
    void everyBusyLoopsPoolsGrowBesideAFullCacheAndAllocator() throws Exception {
        System.setProperty(PinnedBudget.PINNED_MEMORY.property(), "8MiB");
        Pair one = rig.connect();
        register(one.client(), 4 * MIB, Registrar.LOCAL_WRITE);
        long posted = SimNic.count(Count.POSTED_RECEIVES);
        assertTrue(posted > 2 * 8, "the first receive pools did not grow");
        for (Pair pair : List.of(one, rig.connect())) {
            rig.transfer(pair.client(), 2 * MIB);
        }
        rig.idle();
        assertTrue(SimNic.count(Count.POSTED_RECEIVES) - posted > 2 * 8, "the later receive pools did not grow");
        assertTrue(RdmaRuntime.get().pinnedBudget().pinnedBytes() <= 6 * MIB);
    }

    @Test
    void failedLinksAndNewLoopsDoNotScanTheDevicesAgain() throws Exception {
        SimNic.giveUpAfter(Duration.ofMillis(1));
        first.blackHole(true);
        second.blackHole(true);
        long startNs = System.nanoTime();
        for (int i = 0; i < 10; i++) {
            StreamOwner client = rig.start(rig.newLoop(), rig.newLoop()).client();
            client.send(1);
            rig.await(() -> client.failure != null);
        }
        long seconds = Duration.ofNanos(System.nanoTime() - startNs).toSeconds();
        // A scan asks each of the four devices once.
        long scans = SimNic.calls("ibv_query_port") / 4;
        assertTrue(scans >= 1 && scans <= 1 + seconds, scans + " scans in " + seconds + " s");
    }

    @Test
    void aPauseDuringATeardownKeepsTheLoopsQueues() throws Exception {
        Pair pair = rig.connect();
        rig.transfer(pair.client(), 100);
        pair.client().close();
        Thread.sleep(1100);
        rig.await(() -> first.qps().isEmpty());
        rig.idle();
        assertEquals(2, SimNic.count(Count.LIVE_CQS));
    }

    @ParameterizedTest
    @CsvSource({"2MiB, 10", "8MiB, 21"})
    void aSmallBudgetShortensTheSendQueue(String budget, int requests) throws Exception {
        System.setProperty(PinnedBudget.PINNED_MEMORY.property(), budget);
        rig.transfer(rig.connect().client(), MIB);
        assertEquals(requests, first.qps().getFirst().maxSendWr());
    }
}
