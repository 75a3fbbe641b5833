package dev.nettyrdma.internal.lane.srd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;

import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.LinkRig.Pair;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNic.Count;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.StreamOwner;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The control exchange, and the RDMA that waits for it. */
class SrdControlTest extends SimulatedEfa {
    @Test
    void readAndTheMessagesBehindItWaitForADelayedResponse() throws IOException {
        serverDevice.holdSends(0, 0xff, Packet.CTL_RESP);
        Pair pair = start(clientLoop, serverLoop);
        StreamOwner client = pair.client();
        rig.transfer(client, 100);

        Region remote = register(pair.server(), 50_000, Registrar.REMOTE_READ);
        Region local = register(client, 50_000, Registrar.LOCAL_WRITE);
        pair.server().fill(0, remote.address(), 50_000);
        Outcome read = start(client, false, local, remote);
        client.send(100);
        rig.idle();
        assertEquals(0, SimNic.calls("ibv_wr_complete"));
        assertEquals(100, client.sent);
        assertEquals(2, counted(Counter.PENDING_DEPTH));

        // The state is this endpoint's alone, and its acknowledgements do not queue.
        rig.transfer(pair.server(), 4 * MIB);
        rig.transfer(start(clientLoop, serverLoop).client(), 100);
        assertEquals(0, read.calls);

        List<Long> readsBeforeMessage = new ArrayList<>();
        client.frameBytes = () -> {
            readsBeforeMessage.add(SimNic.calls("ibv_wr_complete"));
            return 100;
        };
        SimNic.releaseSends();
        rig.awaitDelivery(client);
        rig.await(() -> read.calls == 1);
        assertEquals(List.of(1L), readsBeforeMessage);
        assertNull(read.failure);
        assertEquals(-1, local.memory().mismatch(remote.memory()));
    }

    @Test
    void requestMakesTheTargetAddItsHandleBeforeWireupTellsIt() throws IOException {
        StreamOwner server = open(serverLoop, serverDevice);
        StreamOwner client = open(clientLoop, clientDevice);
        client.peer = server;
        client.link.connect(server.link.address());
        Outcome read = read(client, 4096);
        rig.await(() -> read.calls == 1);
        assertNull(read.failure);
        assertEquals(0, SimNic.count(Count.RDMA_REFUSED_NO_AH));
    }

    @Test
    void controlMessagesWaitForASlotAndThenGoFirst() throws LaneException {
        rig.frameCredit = false;
        rig.loopSettings.set(NicSettings.SRD_SEND_QUEUE_DEPTH, 4);
        Pair bulk = connect();
        // One host may hold only one of the two entries for data.
        Pair otherHost = rig.connect(clientLoop, rig.newLoop());
        rig.idle();
        clientDevice.holdSends();
        bulk.client().send(MIB);
        otherHost.client().send(1);
        long sent = bulk.client().sent;
        long posted = clientDevice.qps().getFirst().sendWrs();
        for (int i = 0; i < 5; i++) {
            start(clientLoop, serverLoop);
        }
        rig.idle();
        assertEquals(posted + 2, clientDevice.qps().getFirst().sendWrs(), "only the reserve was free");
        assertEquals(sent, bulk.client().sent);

        List<Long> postedBeforeData = new ArrayList<>();
        bulk.client().frameBytes = () -> {
            postedBeforeData.add(clientDevice.qps().getFirst().sendWrs() - posted);
            return MIB;
        };
        SimNic.releaseSends();
        rig.awaitDelivery(bulk.client());
        assertEquals(10, postedBeforeData.getFirst(), "five requests and five responses");
        assertEquals(14, counted(Counter.CONTROL_EXCHANGES));
    }

    @Test
    void controlMessageIsSentAgainWhenTheReceiverWasNotReady() throws LaneException {
        rig.frameCredit = false;
        rig.loopSettings.parse(NicSettings.RECEIVE_POOL_SIZE, "64k");
        Pair bulk = connect();
        rig.pause(serverLoop);
        bulk.client().send(MIB);
        rig.await(() -> counted(Counter.RESENT_BYTES) > 0);
        start(clientLoop, serverLoop);
        rig.idle();
        assertEquals(2, counted(Counter.CONTROL_EXCHANGES));
        rig.resume(serverLoop);
        rig.await(() -> counted(Counter.CONTROL_EXCHANGES) == 4);
    }

    @Test
    void responseForAnUnknownEndpointOrARepeatIsCountedAndDropped() throws LaneException {
        serverDevice.holdSends(0, 0xff, Packet.CTL_RESP);
        Pair gone = start(clientLoop, serverLoop);
        rig.await(() -> SimNic.count(Count.HELD_SENDS) == 1);
        gone.client().close();
        SimNic.releaseSends();
        rig.await(() -> counted(Counter.CONTROL_DROPS) == 1);

        Pair pair = connect();
        Packet repeat = new Packets().control(Packet.CTL_RESP, addressOf(pair.server()), addressOf(pair.client()));
        ((SrdLink) pair.client().link).receive(repeat);
        assertEquals(2, counted(Counter.CONTROL_DROPS));
        rig.transfer(pair.client(), 100);
    }

    @Test
    void missingResponseFailsTheLinkAndItsPendingRead() throws IOException {
        rig.settings.set(NicSettings.SRD_CONTROL_TIMEOUT, Duration.ofMillis(30));
        serverDevice.holdSends(0, 0xff, Packet.CTL_RESP);
        Pair pair = start(clientLoop, serverLoop);
        Outcome read = read(pair.client(), 4096);
        awaitFailure(pair.client(), Reason.TIMEOUT, "efa_0: no CTL_RESP .*security groups.*");
        pair.client().close();
        assertEquals(pair.client().failure, read.failure);
        SimNic.releaseSends();
    }

    @Test
    void requestThatContradictsWireupBreaksTheProtocol() throws LaneException {
        StreamOwner server = open(serverLoop, serverDevice);
        StreamOwner impostor = open(clientLoop, clientDevice);
        server.link.connect(open(clientLoop, clientDevice).link.address());
        impostor.link.connect(server.link.address());
        awaitFailure(server, Reason.PROTOCOL, "efa_1: .*different addresses.*");
    }

    @Test
    void transferNeedsBothDevices() throws IOException {
        clientDevice.set(Property.RDMA_WRITE, true);
        serverDevice.set(Property.RDMA_READ, false);
        Pair pair = connect();
        assertFalse(pair.client().link.direct().canRead());
        assertFalse(pair.client().link.direct().canWrite());
        Region region = register(pair.client(), 4096, Registrar.LOCAL_WRITE);
        assertFailure(start(pair.client(), true, region, region).failure, Reason.OTHER, "efa_0 .*RDMA WRITE.*");
        rig.transfer(pair.client(), 100);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void wrongKeyFailsOnlyItsTransfer(boolean modernStatus) throws IOException {
        clientDevice.set(Property.MODERN_STATUS, modernStatus);
        Pair pair = connect();
        Region remote = register(pair.server(), 4096, Registrar.REMOTE_READ);
        Region local = register(pair.client(), 4096, Registrar.LOCAL_WRITE);
        Outcome read = start(pair.client(), false, local, remote, ~remote.keys().remoteKey());
        rig.await(() -> read.calls == 1);
        assertFailure(read.failure, Reason.COMPLETION, "efa_0: an RDMA READ .*IBV_WC_.*refused the key.*");
        rig.transfer(pair.client(), 100);
    }
}
