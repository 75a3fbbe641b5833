package dev.nettyrdma.internal.lane.srd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.memory.Buffers;
import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.LinkRig;
import dev.nettyrdma.testing.LinkRig.Pair;
import dev.nettyrdma.testing.Memlock;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNic.Count;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.StreamOwner;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SrdLinkTest extends SimulatedEfa {
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    @Tag("full")
    void streamsStayInOrderUnderHeavyReordering(boolean events) throws LaneException {
        clientDevice.set(Property.CQ_EVENTS, events);
        serverDevice.set(Property.CQ_EVENTS, events);
        for (int seed = 0; seed < 50; seed++) {
            Random random = new Random(seed);
            SimNic.reorder(seed, 1 + random.nextInt(200), 1 + random.nextInt(200));
            List<StreamOwner> ends = new ArrayList<>();
            for (int i = 0; i < 2; i++) {
                Pair pair = start(clientLoop, serverLoop);
                ends.addAll(List.of(pair.client(), pair.server()));
            }
            for (StreamOwner end : ends) {
                end.frameBytes = () -> 1 + random.nextInt(1 << random.nextInt(15));
                end.send(400_000);
            }
            ends.forEach(rig::awaitDelivery);
            assertEquals(events ? "yes" : "no", ends.getFirst().link.details().get("completion events"));
            rig.closeLinks();
        }
        assertTrue(counted(Counter.REORDERED_PACKETS) > 10_000);
        assertTrue(SimNic.count(Count.REORDERED_COMPLETIONS) > 10_000);
    }

    @Test
    void aNewLoopsFirstBurstFindsReceives() throws LaneException {
        StreamOwner client = connect().client();
        rig.pause(serverLoop);
        client.send(MIB);
        rig.idle();
        assertTrue(SimNic.count(Count.SENDS_DELIVERED) > 20);
        assertEquals(0, SimNic.count(Count.RNRS));
        rig.resume(serverLoop);
        rig.awaitDelivery(client);
    }

    @Test
    void aFlushIsOnePost() throws LaneException {
        StreamOwner client = connect().client();
        rig.idle();
        long posts = SimNic.count(Count.SEND_POSTS);
        long requests = SimNic.count(Count.SEND_WRS);
        client.frameBytes = () -> 10;
        client.send(10 * 8);
        assertEquals(posts + 1, SimNic.count(Count.SEND_POSTS));
        assertEquals(requests + 8, SimNic.count(Count.SEND_WRS));
        rig.awaitDelivery(client);
    }

    @Test
    void aBusyLoopRepostsReceivesInBatches() throws LaneException {
        StreamOwner client = connect().client();
        rig.transfer(client, 8 * MIB);
        long calls = SimNic.calls("ibv_post_recv");
        for (int i = 0; i < 1000; i++) {
            rig.transfer(client, 64);
        }
        assertTrue(SimNic.calls("ibv_post_recv") - calls < 250);
    }

    @Test
    void loopWithoutCompletionEventsWakesByItsTimer() throws LaneException {
        serverDevice.set(Property.CQ_EVENTS, false);
        Pair pair = connect();
        rig.idle();
        rig.transfer(pair.client(), 1);
        assertEquals("no", pair.server().link.details().get("completion events"));
    }

    @Test
    void loopWithoutCompletionEventsLooksSoonAfterItHasSent() throws LaneException {
        clientDevice.set(Property.CQ_EVENTS, false);
        Pair pair = connect();
        rig.idle();
        rig.stopClockAfter(Duration.ZERO);
        // Or the send's own completion would shorten the interval.
        clientDevice.holdSends();
        pair.client().send(1);
        rig.idle();
        pair.server().send(1);
        rig.idle();

        rig.stopClockAfter(Duration.ofNanos(100_000));

        rig.awaitDelivery(pair.server());
        assertEquals(1, pair.client().received);
        SimNic.releaseSends();
    }

    @Test
    void senderStaysInsideTheReorderWindowHoweverSmallItsFrames() throws LaneException {
        Memlock.assumeAmple();
        Pair pair = connect();
        // The first frame alone: no other that can be sent has this low byte in its sequence.
        clientDevice.holdSends(4, 0xff, Packet.FIRST_SEQUENCE & 0xff);
        pair.client().frameBytes = () -> 1;
        pair.client().send(1);
        pair.client().send(2000);
        rig.await(() -> counted(Counter.REORDERED_PACKETS) == SendWindow.DATA_PACKETS - 1);
        for (int i = 0; i < 20; i++) {
            pair.client().acknowledge();
            rig.await(() -> SimNic.count(Count.WAITING_SENDS) == 1);
            rig.idle();
        }
        assertEquals(SendWindow.PACKETS - 1, counted(Counter.REORDERED_PACKETS));
        assertEquals(0, pair.server().received);

        SimNic.releaseSends();
        rig.awaitDelivery(pair.client());
    }

    @Test
    void endpointsOfALoopShareAQueuePairAndAllLoopsAnAddressHandle() throws LaneException {
        Pair first = connect();
        Pair second = connect();
        Pair third = connect(rig.newLoop(), serverLoop);
        assertEquals(2, clientDevice.qps().size());
        assertEquals(1, serverDevice.qps().size());
        assertEquals(2, SimNic.calls("ibv_create_ah"));

        close(first);
        close(second);
        rig.transfer(third.client(), MIB);
        assertEquals(0, SimNic.calls("ibv_destroy_ah"));
        rig.closeLinks();
        assertEquals(2, SimNic.calls("ibv_destroy_ah"));
    }

    @Test
    void bothEndsMayBeOnOneLoop() throws LaneException {
        Pair pair = rig.connect(clientLoop, clientLoop);
        assertEquals(addressOf(pair.client()).qpn(), addressOf(pair.server()).qpn());
        pair.server().send(4 * MIB);
        rig.transfer(pair.client(), 4 * MIB);
        rig.awaitDelivery(pair.server());
    }

    @Test
    void packetsFitTheSmallerEnd() throws LaneException {
        serverDevice.set(Property.MAX_MSG_SIZE, 1024);
        Pair pair = connect();
        rig.transfer(pair.client(), 100_000);
        assertEquals("1024", pair.client().link.details().get("packet bytes"));
    }

    @Test
    void packetsForADeadEndpointAreDroppedWhileItsQueuePairLives() throws LaneException {
        rig.frameCredit = false;
        Pair old = connect();
        old.server().close();
        Pair fresh = connect();
        old.client().frameBytes = () -> 10;
        old.client().send(50);
        rig.await(() -> counted(Counter.STRAY_PACKETS) == 5);
        assertEquals(0, fresh.server().received);
        rig.transfer(fresh.client(), 1000);
    }

    @Test
    void packetsForADeadEndpointDoNotReachTheHeirOfItsQueuePairNumber() throws LaneException {
        SimNic.reuseQpns();
        Pair old = connect();
        int number = addressOf(old.server()).qpn();
        serverDevice.qps().getFirst().fail();
        rig.await(() -> old.server().failure != null);
        old.server().close();
        rig.await(() -> serverDevice.qps().isEmpty());
        Pair fresh = connect();
        assertEquals(number, addressOf(fresh.server()).qpn());

        old.client().send(10);
        rig.await(() -> old.client().failure != null || SimNic.count(Count.SENDS_DROPPED) > 0);
        assertEquals(0, fresh.server().received);
        rig.transfer(fresh.client(), 1000);
    }

    @Test
    void stoppedPeerHoldsNoSharedSlotAndLosesNothing() throws LaneException {
        rig.frameCredit = false;
        rig.loopSettings.parse(NicSettings.RECEIVE_POOL_SIZE, "64k");
        rig.loopSettings.set(NicSettings.SRD_SEND_QUEUE_DEPTH, 16).set(NicSettings.SEND_POOL_SIZE, 128 << 10);
        Loop stopped = rig.newLoop();
        List<Pair> stuck = new ArrayList<>();
        for (int i = 0; i < 20; i++) {
            stuck.add(connect(clientLoop, stopped));
        }
        Pair healthy = connect();
        rig.pause(stopped);
        stuck.forEach(pair -> pair.client().send(200_000));
        rig.transfer(healthy.client(), 8 * MIB);
        rig.await(() -> counted(Counter.RESENT_BYTES) > 0
                && clientDevice.qps().getFirst().sendSlotsUsed() == 0);

        rig.resume(stopped);
        stuck.forEach(pair -> rig.awaitDelivery(pair.client()));
    }

    @Test
    void stoppedPeerTakesOnlyItsShareWhereTheDeviceRetriesForever() throws LaneException {
        rig.frameCredit = false;
        rig.loopSettings.parse(NicSettings.RECEIVE_POOL_SIZE, "64k");
        clientDevice.set(Property.RNR_RETRY, false);
        rig.loopSettings.set(NicSettings.SRD_SEND_QUEUE_DEPTH, 16);
        Loop stopped = rig.newLoop();
        Pair stuck = connect(clientLoop, stopped);
        Pair healthy = connect();
        rig.pause(stopped);
        stuck.client().send(2 * MIB);
        rig.await(() -> SimNic.count(Count.RNRS) > 0);
        rig.transfer(healthy.client(), 4 * MIB);

        rig.resume(stopped);
        rig.awaitDelivery(stuck.client());
    }

    @Test
    void peersThatNeverAcknowledgeCannotKeepThePool() throws LaneException {
        rig.loopSettings.set(NicSettings.SEND_POOL_SIZE, 64 << 10);
        long handedBack = 0;
        List<Pair> silent = new ArrayList<>();
        for (int i = 0; i < 12; i++) {
            silent.add(connect());
            silent.getLast().server().acknowledges = false;
            silent.getLast().client().send(MIB);
        }
        rig.transfer(connect().client(), 2 * MIB);
        for (Pair pair : silent) {
            handedBack += pair.client().safe - pair.client().acked;
        }
        assertTrue(handedBack > 0);
    }

    @Test
    void tinySendQueueSurvivesAFloodBothWays() throws LaneException {
        rig.loopSettings.set(NicSettings.SRD_SEND_QUEUE_DEPTH, 4).set(NicSettings.SEND_POOL_SIZE, 32 << 10);
        SimNic.reorder(1, 2, 2);
        List<StreamOwner> ends = new ArrayList<>();
        for (int i = 0; i < 6; i++) {
            Pair pair = start(clientLoop, serverLoop);
            ends.addAll(List.of(pair.client(), pair.server()));
        }
        ends.forEach(end -> end.send(MIB));
        ends.forEach(rig::awaitDelivery);
        assertEquals(4, clientDevice.qps().getFirst().maxSendWr());
        assertTrue(counted(Counter.SEND_SLOT_STALLS) > 0);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void gatheredMemoryIsHeldUntilCompletedAndReceived(boolean receiverStops) throws IOException {
        rig.frameCredit = false;
        rig.loopSettings.parse(NicSettings.RECEIVE_POOL_SIZE, "64k");
        Pair pair = connect();
        StreamOwner client = pair.client();
        int frames = 40;
        Region region = register(client, frames * 5000, Registrar.LOCAL_READ);
        client.fill(0, region.address(), frames * 5000);
        ByteBuf pin = Unpooled.buffer(1);
        ByteBuf buffer = Unpooled.buffer(1);
        if (receiverStops) {
            rig.pause(serverLoop);
        }
        SimNic.holdSendCompletions();
        for (int i = 0; i < frames; i++) {
            client.writeHeader(client.link.claim(), 5000);
            client.link
                    .direct()
                    .commitByReference(
                            region.address() + i * 5000L, 5000, region.keys().localKey(), pin, buffer);
        }
        client.link.flush();
        assertEquals(1 + frames, buffer.refCnt());
        if (receiverStops) {
            SimNic.releaseCompletions();
            rig.await(() -> counted(Counter.RESENT_BYTES) > 0);
            rig.resume(serverLoop);
        } else {
            rig.await(() -> pair.server().received > 0);
            pair.server().acknowledge();
            rig.await(() -> client.acked > 0);
            assertEquals(1 + frames, pin.refCnt(), "the adapter has not let go");
            SimNic.releaseCompletions();
        }
        rig.awaitDelivery(client);
        pair.server().acknowledge();
        rig.await(() -> pin.refCnt() == 1 && buffer.refCnt() == 1);
    }

    @Test
    void takenPayloadOutlivesItsSlotAndItsLoop() throws LaneException {
        Pair pair = connect();
        pair.server().takesPayloads = true;
        rig.transfer(pair.client(), 20_000);
        pair.server().takesPayloads = false;
        rig.transfer(pair.client(), 8 * MIB);
        rig.close();
        long position = 0;
        for (ByteBuf payload : pair.server().taken) {
            assertTrue(pair.client().matches(position, Buffers.address(payload), payload.readableBytes()));
            position += payload.readableBytes();
            payload.release();
        }
        assertEquals(20_000, position);
    }

    @Test
    void unavailabilityNamesEachDevice() {
        assertNull(LinkRig.refusal(Lane.SRD, new Settings()));
        clientDevice.remove();
        serverDevice.remove();
        assertFailure(LinkRig.refusal(Lane.SRD, new Settings()), Reason.NO_DEVICE, "mlx5_0 is not an EFA device; .*");
    }

    @Test
    void traceLogPrintsPackets() throws LaneException {
        List<String> lines = new ArrayList<>();
        Logger logger = Logger.getLogger(SrdNic.class.getName());
        logger.setLevel(Level.ALL);
        logger.setFilter(line -> !lines.add(line.getMessage()));
        try {
            rig.transfer(connect().client(), 7);
        } finally {
            logger.setLevel(null);
            logger.setFilter(null);
        }
        for (String pattern : List.of(
                "efa_0 QP \\d+ sends CTL_REQ to=\\.\\.\\w{4} from GID fe80:\\S+ QP \\d+",
                "efa_0 QP \\d+ receives CTL_RESP to=\\.\\.\\w{4}",
                "efa_1 QP \\d+ receives FRAME to=\\S+ seq=\\d+ DATA length=7 position=0 .*")) {
            assertTrue(lines.stream().anyMatch(line -> line.matches(pattern)), pattern + " in " + lines);
        }
    }

    private static void close(Pair pair) {
        pair.client().close();
        pair.server().close();
    }
}
