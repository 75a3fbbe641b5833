package dev.nettyrdma.internal.lane.srd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.stats.Counters;
import dev.nettyrdma.internal.stats.TaggedCounter;
import dev.nettyrdma.internal.verbs.Gid;
import dev.nettyrdma.testing.LinkRig.Pair;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNic.Count;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.StreamOwner;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SrdFaultTest extends SimulatedEfa {
    @ParameterizedTest
    @CsvSource({"device, DEVICE_ERROR", "cq, ", "qp, ", "port, PORT_DOWN"})
    void fatalFaultFailsEveryLinkHandsBytesBackAndCanBeRecoveredFrom(String fault, Reason reason) throws IOException {
        List<Pair> pairs = List.of(connect(), connect());
        rig.transfer(pairs.getFirst().client(), MIB);
        clientDevice.holdSends();
        Outcome read = read(pairs.getFirst().client(), 4096);
        pairs.forEach(pair -> pair.client().send(4 * MIB));
        switch (fault) {
            case "device" -> clientDevice.fail();
            case "cq" -> clientDevice.failCqs();
            case "qp" -> clientDevice.qps().getFirst().fail();
            default -> clientDevice.portDown();
        }
        SimNic.releaseSends();
        for (Pair pair : pairs) {
            rig.await(() -> pair.client().failure != null);
            LaneException failure = pair.client().failure;
            assertFailure(failure, reason == null ? failure.reason() : reason, "efa_0.*IBV_.*; .*check.*");
            assertTrue(failure.reason().retryable());
        }
        rig.closeLinks();
        rig.await(() -> clientDevice.qps().isEmpty());
        assertNotNull(read.failure);

        clientDevice.revive();
        clientDevice.portUp();
        rig.transfer(connect(rig.newLoop(), serverLoop).client(), MIB);
    }

    @Test
    void anErrorWhileHandlingACompletionFailsTheLinksAndLosesNoOtherCompletion() throws IOException {
        Pair pair = connect();
        rig.transfer(pair.client(), MIB);
        SimNic.holdSendCompletions();
        pair.client().send(100);
        Outcome behind = read(pair.client(), 4096);
        pair.client().fromFrameDone = new OutOfMemoryError("no room");
        SimNic.releaseCompletions();
        awaitFailure(pair.client(), Reason.OTHER, "efa_0: handling a completion failed: .*no room");
        assertEquals(1, behind.calls);
        pair.client().close();
        rig.await(() -> clientDevice.qps().isEmpty());
        rig.transfer(connect().client(), MIB);
    }

    @Test
    void newLinksGetANewQueuePairWhileTheOldOneStillHasUsers() throws LaneException {
        Pair old = connect();
        clientDevice.portDown();
        rig.await(() -> old.client().failure != null);
        clientDevice.portUp();
        Pair fresh = connect();
        assertEquals(2, clientDevice.qps().size());

        old.client().close();
        rig.await(() -> clientDevice.qps().size() == 1);
        rig.transfer(fresh.client(), MIB);
        clientDevice.portDown();
        awaitFailure(fresh.client(), Reason.PORT_DOWN, "efa_0 port 1 went down.*");
    }

    @Test
    void everyCallMayFailInTurn() throws IOException {
        for (int nth = 1; ; nth++) {
            SimNic.failAnyCall(nth, SimNic.EIO);
            if (!survivesAFailedCall()) {
                break;
            }
        }
        // Calls on other threads change places, so that sweep may have passed over any of these.
        for (String verb : List.of(
                "ibv_open_device",
                "efadv_query_device",
                "ibv_reg_mr",
                "ibv_create_cq",
                "efadv_create_qp_ex",
                "ibv_modify_qp",
                "ibv_post_recv",
                "ibv_create_ah",
                "ibv_post_send",
                "ibv_wr_complete")) {
            SimNic.failCall(verb, 1, SimNic.EIO);
            assertTrue(survivesAFailedCall(), verb);
        }
    }

    /** Returns false if no call was made to fail. */
    private boolean survivesAFailedCall() {
        long injected = SimNic.count(Count.INJECTED_FAILURES);
        try {
            Pair pair = start(clientLoop, serverLoop);
            Outcome read = read(pair.client(), 4096);
            pair.client().send(100);
            rig.await(() -> pair.client().failure != null
                    || pair.server().failure != null
                    || (read.calls == 1 && pair.server().received == 100));
        } catch (IOException e) {
            assertTrue(e.getMessage().matches(".*(efa_[01]|ibv_get_device_list).*"), e.getMessage());
        }
        SimNic.failAnyCall(0, 0);
        closeToBaseline();
        open();
        return SimNic.count(Count.INJECTED_FAILURES) > injected;
    }

    @Test
    void chainThatFailsPartWayFailsOnlyItsLink() throws LaneException {
        Pair pair = connect();
        Pair other = connect();
        SimNic.failChain("ibv_post_send", 3, SimNic.EINVAL);
        pair.client().frameBytes = () -> 100;
        pair.client().send(600);
        awaitFailure(pair.client(), Reason.DEVICE_ERROR, "efa_0: ibv_post_send failed: .*errno 22.*kernel log.*");
        rig.await(() -> pair.server().received == 200);
        pair.client().close();
        rig.transfer(other.client(), MIB);
        assertEquals(200, pair.server().received);
    }

    @Test
    void lateCompletionsAfterCloseHarmNobody() throws IOException {
        Pair pair = connect();
        Pair next = connect();
        SimNic.holdSendCompletions();
        Outcome read = read(pair.client(), 4096);
        pair.client().send(100_000);
        pair.client().close();
        next.client().send(100_000);
        rig.idle();
        assertTrue(clientLoop.isHeld());
        assertEquals(0, read.calls);

        SimNic.releaseCompletions();
        rig.await(() -> !clientLoop.isHeld());
        assertEquals(1, read.calls);
        rig.transfer(next.client(), MIB);
    }

    @ParameterizedTest(name = "closed={0}, read={1}")
    @CsvSource({"false, false, 1", "false, true, 1", "true, false, 0", "true, true, 0"})
    void workForAQueuePairThatIsGoneIsAnErrorOnlyOnAnOpenLink(boolean closed, boolean read, long errors)
            throws IOException {
        Pair pair = connect();
        Counters counters = pair.client().link.counters();
        clientDevice.holdSends();
        if (read) {
            read(pair.client(), 4096);
        } else {
            pair.client().send(10);
        }
        rig.await(() -> SimNic.count(Count.HELD_SENDS) == 1);
        serverDevice.qps().getFirst().fail();
        rig.await(() -> pair.server().failure != null);
        pair.server().close();
        rig.await(() -> serverDevice.qps().isEmpty());
        long countedBefore = completionErrors(counters);
        long failedBefore = SimNic.count(Count.ERROR_COMPLETIONS);
        if (closed) {
            pair.client().close();
        }

        SimNic.releaseSends();
        rig.await(() -> closed ? !clientLoop.isHeld() : pair.client().failure != null);

        assertEquals(failedBefore + 1, SimNic.count(Count.ERROR_COMPLETIONS));
        assertEquals(countedBefore + errors, completionErrors(counters));
    }

    @Test
    void aSilentPeerIsAnErrorEvenIfTheLinkEndedFirst() throws IOException {
        Pair pair = connect();
        Counters counters = pair.client().link.counters();
        long countedBefore = completionErrors(counters);
        clientDevice.holdSends();
        pair.client().send(10);
        rig.await(() -> SimNic.count(Count.HELD_SENDS) == 1);
        pair.client().close();

        clientDevice.blackHole(true);
        SimNic.releaseSends();
        rig.await(() -> !clientLoop.isHeld());

        assertEquals(countedBefore + 1, completionErrors(counters));
    }

    private static long completionErrors(Counters counters) {
        return counters.tagged().entrySet().stream()
                .filter(tally -> tally.getKey().counter() == TaggedCounter.COMPLETION_ERRORS)
                .mapToLong(Map.Entry::getValue)
                .sum();
    }

    @Test
    void workThatNeverComesBackEndsWithItsQueuePair() throws IOException {
        Pair pair = connect();
        clientDevice.holdSends();
        Outcome read = read(pair.client(), 4096);
        pair.client().send(MIB);
        pair.client().close();
        rig.await(() -> read.calls == 1);
        assertNotNull(read.failure);
        assertEquals(List.of(), clientDevice.qps());
        rig.await(() -> !clientLoop.isHeld());
    }

    @Test
    void closeAtRandomMoments() throws IOException {
        rig.loopSettings.set(NicSettings.SRD_SEND_QUEUE_DEPTH, 32);
        SimNic.reorder(7, 8, 8);
        Pair bystander = connect();
        Random random = new Random(7);
        for (int i = 0; i < 150; i++) {
            Pair pair = start(clientLoop, serverLoop);
            pair.client().send(random.nextInt(300_000));
            pair.server().send(random.nextInt(300_000));
            bystander.client().send(10_000);
            for (int reads = 0; reads < 20; reads++) {
                read(pair.client(), 1000);
            }
            List<StreamOwner> ends = List.of(pair.client(), pair.server());
            for (StreamOwner end : random.nextBoolean() ? ends : ends.reversed()) {
                int[] turns = {random.nextInt(12)};
                rig.await(() -> turns[0]-- == 0);
                end.close();
            }
        }
        rig.awaitDelivery(bystander.client());
    }

    @Test
    void peerThatNeverAnswersPointsAtSecurityGroups() throws LaneException {
        serverDevice.blackHole(true);
        Pair pair = start(clientLoop, serverLoop);
        awaitFailure(pair.client(), Reason.COMPLETION, "efa_0: a send .*IBV_WC_.*vendor error 15.*security groups.*");
    }

    @Test
    void peerThatStopsAnsweringFailsOnlyItsLink() throws LaneException {
        Pair pair = connect();
        Pair local = rig.connect(clientLoop, rig.newLoop());
        serverDevice.blackHole(true);
        pair.client().send(MIB);
        awaitFailure(pair.client(), Reason.COMPLETION, "efa_0: .*IBV_WC_RESP_TIMEOUT_ERR.*stopped answering.*");
        rig.transfer(local.client(), MIB);
    }

    @Test
    void addressHandleFailuresNameTheirRemedy() throws LaneException {
        StreamOwner end = open(clientLoop, clientDevice);
        byte[] elsewhere = new SrdAddress(1, new Gid(0xfe80L << 48, 0x777), 1, 1, 4096, 0).toBytes();
        end.link.connect(elsewhere);
        awaitFailure(end, Reason.SETUP, "efa_0: .*ibv_create_ah.*availability zone.*");
        clientDevice.set(Property.MAX_AH, 0);
        awaitFailure(start(clientLoop, serverLoop).client(), Reason.SETUP, "efa_0: .*table .* is full.*");
    }

    @Test
    void deviceThatCannotBeOpenedIsPassedOver() throws LaneException {
        clientDevice.set(Property.OPEN_ERRNO, SimNic.EACCES);
        Pair pair = rig.connect(clientLoop, serverLoop);
        assertEquals("efa_1", pair.client().link.details().get("device"));
        rig.transfer(pair.client(), 100);
    }

    @Test
    void memlockLimitIsNamed() {
        SimNic.limitMemlock(64 << 10);
        assertFailure(assertThrows(LaneException.class, this::connect), Reason.MEMLOCK, "efa_1 .*(?i:memlock).*");
    }

    @Test
    void packetThatIsTooLongFailsOnlyItsSender() throws LaneException {
        rig.loopSettings.set(NicSettings.FRAGMENT_SIZE, 1024);
        StreamOwner server = open(serverLoop, serverDevice);
        rig.loopSettings.set(NicSettings.FRAGMENT_SIZE, 8192);
        StreamOwner liar = open(clientLoop, clientDevice);
        Pair honest = connect();
        SrdAddress real = addressOf(server);
        liar.link.connect(new SrdAddress(real.endpointId(), real.gid(), real.qpn(), real.qkey(), 8192, 0).toBytes());
        liar.send(8000);
        awaitFailure(liar, Reason.COMPLETION, "efa_0: .*shorter than it said.*");
        rig.transfer(honest.client(), MIB);
    }

    @Test
    void fuzzedPacketsFailAtMostTheirOwnLink() throws LaneException {
        Pair bystander = connect();
        Packets packets = new Packets();
        Random random = new Random(8);
        SrdAddress from = addressOf(bystander.client());
        int failures = 0;
        for (int round = 0; round < 300; round++) {
            StreamOwner victim = open(serverLoop, serverDevice);
            victim.peer = bystander.client();
            for (int i = 0; i < 30 && victim.failure == null; i++) {
                int type = 1 + random.nextInt(6);
                Packet valid = type == Packet.CTL_REQ || type == Packet.CTL_RESP
                        ? packets.control(type, from, addressOf(victim))
                        : packets.frame(0, Packet.FIRST_SEQUENCE + random.nextInt(8), 0);
                byte[] bytes = SrdFormatTest.mutate(Packets.bytes(valid), Packet.HEADER_BYTES, random);
                if (bytes[0] == Packet.FRAME && bytes.length >= Packet.OVERHEAD_BYTES) {
                    // A frame's own fields are the owner's to check.
                    Arrays.fill(bytes, Packet.HEADER_BYTES, Packet.OVERHEAD_BYTES, (byte) 0);
                }
                ((SrdLink) victim.link).receive(packets.of(bytes));
            }
            if (victim.failure != null) {
                failures++;
                assertNotEquals(Reason.OTHER, victim.failure.reason(), victim.failure::toString);
            }
            victim.close();
            rig.transfer(bystander.client(), 100);
        }
        assertTrue(failures > 100, failures + " failures");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void manyEndpointsToASilentHostLeaveRoomForOthers(boolean closed) throws LaneException {
        rig.loopSettings.set(NicSettings.SRD_SEND_QUEUE_DEPTH, 32);
        SimNic.giveUpAfter(Duration.ofHours(1));
        List<StreamOwner> stuck = new ArrayList<>();
        for (int i = 0; i < 40; i++) {
            stuck.add(connect().client());
        }
        Pair healthy = rig.connect(clientLoop, rig.newLoop());
        rig.idle();
        serverDevice.blackHole(true);
        for (StreamOwner end : stuck) {
            end.frameBytes = () -> 100;
            end.send(10_000);
            end.acknowledge();
            if (closed) {
                end.close();
            }
        }
        rig.transfer(healthy.client(), MIB);
        rig.transfer(healthy.server(), MIB);
        stuck.forEach(end -> assertTrue(end.failure == null && end.peer.received == 0, end::toString));
    }

    @Test
    void remotelyReadableMemoryStillRegistersOnADeviceWithoutRdma() throws IOException {
        clientDevice.set(Property.RDMA_READ, false).set(Property.RDMA_WRITE, false);
        StreamOwner client = connect().client();
        long registrations = SimNic.count(Count.REGISTRATIONS);
        register(client, 4096, Registrar.LOCAL_WRITE | Registrar.REMOTE_READ | Registrar.REMOTE_WRITE);
        assertEquals(registrations + 1, SimNic.count(Count.REGISTRATIONS));
        assertFalse(client.peer.link.direct().canRead());
    }
}
