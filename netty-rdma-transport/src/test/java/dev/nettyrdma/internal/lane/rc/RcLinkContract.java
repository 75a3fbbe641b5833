package dev.nettyrdma.internal.lane.rc;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.link.DirectAccess.Transfer;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.memory.Registrar.Registration;
import dev.nettyrdma.internal.os.Pages;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.LinkRig;
import dev.nettyrdma.testing.LinkRig.Pair;
import dev.nettyrdma.testing.StreamOwner;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.io.IOException;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** What an RC link does on any device. Running it on both the simulated NIC and Soft-RoCE keeps the first honest. */
abstract class RcLinkContract {
    static final int MIB = 1 << 20;

    final LinkRig rig = new LinkRig(RdmaRuntime.get().nicLane(Lane.RC));

    private final long pinnedBefore = RdmaRuntime.get().pinnedBudget().pinnedBytes();
    private final long mappedBefore = Pages.mappedBytes();
    private final List<Memory> memories = new ArrayList<>();

    record Memory(long address, int bytes, Registration registration) {}

    /** Returns the names of the devices that have {@link LinkRig#FIRST} and {@link LinkRig#SECOND}. */
    abstract List<String> devices();

    @AfterEach
    void nothingStaysPinned() {
        rig.close();
        for (Memory memory : memories) {
            memory.registration.close();
            Pages.unmap(memory.address, memory.bytes);
        }
        assertEquals(pinnedBefore, RdmaRuntime.get().pinnedBudget().pinnedBytes());
        assertEquals(mappedBefore, Pages.mappedBytes());
    }

    @Test
    void choosesTheRoceV2GidOfTheSocketAddress() throws Exception {
        Pair pair = rig.connect();
        assertEquals(devices().get(0), pair.client().link.details().get("device"));
        assertEquals(devices().get(1), pair.server().link.details().get("device"));
        assertEquals("192.0.2.1", pair.client().link.details().get("gid"));
        assertEquals("RoCEv2", pair.client().link.details().get("gidType"));
        assertEquals("driver", pair.client().link.details().get("udpSourcePortSetBy"));
    }

    @Test
    void framesOfEverySizeArriveInOrderBothWaysAtOnce() throws Exception {
        Pair pair = rig.connect();
        Random random = new Random(2);
        pair.client().frameBytes = pair.server().frameBytes = () -> 1 + random.nextInt(1 << random.nextInt(17));
        pair.server().send(2 * MIB);
        rig.transfer(pair.client(), 2 * MIB);
        rig.awaitDelivery(pair.server());
    }

    @Test
    void inlinesUpToTheThreshold() throws Exception {
        rig.settings.set(NicSettings.INLINE_THRESHOLD, 100);
        StreamOwner client = rig.connect().client();
        long before = client.link.counters().get(Counter.INLINE_SENDS);
        for (int bytes = 99; bytes <= 101; bytes++) {
            rig.transfer(client, bytes);
        }
        assertEquals(before + 2, client.link.counters().get(Counter.INLINE_SENDS));
    }

    @Test
    void aSleepingLoopWakesForAFrame() throws Exception {
        Pair pair = rig.connect();
        for (int i = 0; i < 3; i++) {
            rig.idle();
            rig.transfer(pair.client(), 1);
        }
    }

    @Test
    void framesFitThePeersSmallerBuffers() throws Exception {
        Loop large = rig.newLoop();
        rig.connect(large, large);
        rig.loopSettings.parse(NicSettings.FRAGMENT_SIZE, "1k");
        rig.transfer(rig.connect(large, rig.newLoop()).client(), 100_000);
    }

    @Test
    void smallFramesFlowWhenThePeerNeverAcknowledges() throws Exception {
        Pair pair = rig.connect();
        pair.server().acknowledges = false;
        pair.client().frameBytes = () -> 64;
        rig.transfer(pair.client(), 64 * 500);
        assertEquals(0, pair.client().acked);
        assertTrue(pair.client().safe > 0);
    }

    @Test
    void aTinySendQueueSurvivesATwoWayFlood() throws Exception {
        rig.loopSettings.set(NicSettings.SEND_QUEUE_DEPTH, 4);
        rig.loopSettings.parse(NicSettings.SEND_POOL_SIZE, "32k").parse(NicSettings.FRAGMENT_SIZE, "4k");
        Loop left = rig.newLoop();
        Loop right = rig.newLoop();
        List<StreamOwner> ends = new ArrayList<>();
        for (int i = 0; i < 6; i++) {
            Pair pair = rig.connect(left, right);
            int bytes = 40 << i;
            pair.client().frameBytes = () -> bytes;
            ends.addAll(List.of(pair.client(), pair.server()));
        }
        ends.forEach(end -> end.send(100 * Math.min(4096L, end.frameBytes.getAsInt())));
        ends.forEach(rig::awaitDelivery);
    }

    @Test
    void stoppedPeersStallNobodyElseAndLoseNothing() throws Exception {
        rig.frameCredit = false;
        rig.loopSettings.parse(NicSettings.SEND_POOL_SIZE, "64k").parse(NicSettings.RECEIVE_POOL_SIZE, "32k");
        rig.loopSettings.parse(NicSettings.FRAGMENT_SIZE, "4k");
        Loop sending = rig.newLoop();
        Loop stopped = rig.newLoop();
        List<StreamOwner> stuck = new ArrayList<>();
        for (int i = 0; i < 20; i++) {
            stuck.add(rig.connect(sending, stopped).client());
        }
        Pair live = rig.connect(sending, rig.newLoop());
        rig.pause(stopped);
        stuck.forEach(end -> end.send(100_000));
        rig.idle();

        rig.transfer(live.client(), 300_000);
        stuck.forEach(end -> assertTrue(end.sent < end.target && end.failure == null, end::toString));
        rig.resume(stopped);
        stuck.forEach(rig::awaitDelivery);
    }

    @Test
    void closeHandsBackWhatWasCommittedAndNeverPosted() throws Exception {
        Pair pair = rig.connect();
        StreamOwner client = pair.client();
        rig.transfer(client, 5000);
        long frame = client.link.claim();
        client.fill(client.sent, frame + Frame.HEADER_BYTES, 1000);
        client.writeHeader(frame, 1000);
        client.link.commit(1000);
        client.close();
        assertEquals(6000, client.safe);

        rig.transfer(rig.connect(client.loop(), pair.server().loop()).client(), 5000);
        assertEquals(5000, pair.server().received);
    }

    @Test
    void closesAtEveryStageAndLeavesTheLoopUsable() throws Exception {
        Loop left = rig.newLoop();
        Loop right = rig.newLoop();
        rig.open(left, LinkRig.FIRST, null).close();
        rig.start(left, right);
        rig.closeLinks();
        for (int i = 0; i < 10; i++) {
            Pair pair = rig.connect(left, right);
            pair.client().send(MIB);
            pair.server().send(MIB);
            rig.closeLinks();
        }
        rig.transfer(rig.connect(left, right).client(), MIB);
    }

    @Test
    void aDeadPeerFailsTheLinkWithDeviceStatusAndRemedy() throws Exception {
        rig.settings.set(NicSettings.RC_TIMEOUT, 12);
        Pair pair = rig.connect();
        byte[] offer = pair.server().link.address();
        pair.server().close();
        rig.idle();
        pair.client().send(MIB);
        rig.await(() -> pair.client().failure != null);
        assertEquals(Reason.COMPLETION, pair.client().failure.reason());
        assertMentions(pair.client().failure, devices().get(0), "IBV_WC_RETRY_EXC_ERR", "check that the peer is alive");
        assertEquals(0, pair.client().link.claim());

        // Only links to this peer move to another device.
        StreamOwner other = new StreamOwner(pair.client().loop(), rig.settings, LinkRig.FIRST);
        other.peerAddress = InetAddress.ofLiteral("127.0.0.9");
        Link elsewhere = rig.open(other, offer);
        assertEquals(devices().get(0), elsewhere.details().get("device"));
        elsewhere.close();
        Link next = rig.open(pair.client(), offer);
        String device = next.details().get("device");
        next.close();
        assertNotEquals(devices().get(0), device);
    }

    @Test
    void aFrameThatClaimsMoreThanArrivedIsRefused() throws Exception {
        Pair pair = rig.connect();
        Frame.write(pair.client().link.claimHeader(), Frame.DATA, 0, 100, 0, 0, 0);
        pair.client().link.commit(0);
        pair.client().link.flush();
        rig.await(() -> pair.server().failure != null);
        assertEquals(Reason.PROTOCOL, pair.server().failure.reason());
        assertEquals(0, pair.server().received);
    }

    @Test
    void aGatheredFrameHoldsItsMemoryUntilItIsReceived() throws Exception {
        Pair pair = rig.connect();
        StreamOwner client = pair.client();
        pair.server().acknowledges = false;
        Memory memory = register(client, 4096, Registrar.LOCAL_READ);
        client.fill(0, memory.address, 4096);
        ByteBuf pin = Unpooled.buffer(1);
        ByteBuf buffer = Unpooled.buffer(1);
        client.writeHeader(client.link.claim(), 4096);
        client.link.direct().commitByReference(memory.address, 4096, memory.registration.localKey(), pin, buffer);
        client.link.flush();
        rig.awaitDelivery(client);
        rig.idle();
        assertEquals(List.of(2, 2), List.of(pin.refCnt(), buffer.refCnt()));

        pair.server().acknowledge();
        rig.await(() -> pin.refCnt() == 1 && buffer.refCnt() == 1);
    }

    @Test
    void takenPayloadsAreBoundedAndOutliveTheLoop() throws Exception {
        rig.loopSettings.parse(NicSettings.RECEIVE_POOL_SIZE, "32k").parse(NicSettings.FRAGMENT_SIZE, "4k");
        Pair pair = rig.connect();
        pair.server().takesPayloads = true;
        pair.client().frameBytes = () -> 1000;
        rig.transfer(pair.client(), 100_000);
        List<ByteBuf> taken = pair.server().taken;
        assertEquals(4 * 8, taken.size());

        taken.removeLast().release();

        rig.transfer(pair.client(), 2000);
        assertEquals(4 * 8, taken.size());
        taken.removeLast().release();

        rig.close();
        long scratch = Pages.map(1000);
        for (int i = 0; i < taken.size(); i++) {
            assertEquals(1000, taken.get(i).maxCapacity());
            taken.get(i).readBytes(Mem.buffer(scratch, 1000));
            assertTrue(pair.client().matches(i * 1000L, scratch, 1000));
        }
        Pages.unmap(scratch, 1000);
        Thread other = Thread.ofPlatform().start(() -> taken.forEach(ByteBuf::release));
        other.join();
    }

    @Test
    void writesAndReadsInPieces() throws Exception {
        Pair pair = rig.connect();
        int bytes = MIB + 1;
        Memory source = register(pair.client(), bytes, Registrar.LOCAL_READ);
        Memory copy = register(pair.client(), bytes, Registrar.LOCAL_WRITE);
        Memory remote =
                register(pair.server(), bytes, Registrar.LOCAL_WRITE | Registrar.REMOTE_WRITE | Registrar.REMOTE_READ);
        pair.client().fill(0, source.address + 1, MIB);
        assertTrue(pair.client().link.direct().canRead());

        List<Optional<LaneException>> results = new ArrayList<>();
        start(pair.client(), true, source, remote, bytes, results);
        start(pair.client(), false, copy, remote, 0, results);
        start(pair.client(), false, copy, remote, bytes, results);
        rig.transfer(pair.client(), 10);
        rig.await(() -> results.size() == 3);
        assertEquals(List.of(Optional.empty(), Optional.empty(), Optional.empty()), results);
        assertTrue(pair.client().matches(0, copy.address + 1, MIB));
    }

    @Test
    void aRefusedTransferAndThoseBehindItFailOnceEach() throws Exception {
        rig.loopSettings.set(NicSettings.SEND_QUEUE_DEPTH, 4);
        Pair pair = rig.connect();
        Memory local = register(pair.client(), 4096, Registrar.LOCAL_WRITE);
        Memory readOnly = register(pair.server(), 4096, Registrar.REMOTE_READ);
        List<Optional<LaneException>> results = new ArrayList<>();
        for (int i = 0; i < 10; i++) {
            start(pair.client(), true, local, readOnly, 4096, results);
        }
        rig.await(() -> pair.client().failure != null);
        assertMentions(pair.client().failure, "REM_ACCESS_ERR");
        rig.closeLinks();
        assertEquals(10, results.size());
        results.forEach(result -> assertEquals(Optional.of(pair.client().failure), result));
    }

    @Test
    void settingsThatMatchNothingAreNamed() {
        assertNull(LinkRig.refusal(Lane.RC, rig.settings));
        rig.settings.set(NicSettings.GID_INDEX, 200);
        assertMentions(LinkRig.refusal(Lane.RC, rig.settings), "no GID 200", "netty.rdma.gidIndex");
        rig.settings.set(NicSettings.PORT, 9);
        assertMentions(LinkRig.refusal(Lane.RC, rig.settings), "no port 9", "netty.rdma.port");
        rig.settings.set(NicSettings.DEVICE, "absent0");
        LaneException e = assertThrows(LaneException.class, () -> rig.open(rig.newLoop(), LinkRig.FIRST, null));
        assertMentions(e, "absent0", "netty.rdma.device", devices().get(0));
        assertFalse(e.getMessage().contains("no port"));
    }

    static void assertMentions(Throwable failure, String... parts) {
        assertNotNull(failure);
        for (String part : parts) {
            assertTrue(failure.getMessage().contains(part), () -> "no '" + part + "' in: " + failure.getMessage());
        }
    }

    Memory register(StreamOwner end, int bytes, int access) throws IOException {
        long address = Pages.map(bytes);
        memories.add(new Memory(address, bytes, end.link.direct().registrar().register(address, bytes, access)));
        return memories.getLast();
    }

    static void start(
            StreamOwner end,
            boolean write,
            Memory local,
            Memory remote,
            int bytes,
            List<Optional<LaneException>> results) {
        Transfer transfer = new Transfer(
                write,
                local.address,
                local.registration.localKey(),
                remote.address,
                remote.registration.remoteKey(),
                bytes,
                failure -> results.add(Optional.ofNullable(failure)));
        end.link.direct().start(transfer);
    }
}
