package dev.nettyrdma.trunk;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.ExposedRegion;
import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaArena;
import dev.nettyrdma.RdmaByteBufAllocator;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.RegionAccess;
import dev.nettyrdma.RegionToken;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Pause;
import dev.nettyrdma.testing.RailCounts;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNic.Count;
import dev.nettyrdma.testing.SimNicDevice;
import dev.nettyrdma.testing.SimNicDevice.GidType;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.SimNicExtension;
import dev.nettyrdma.testing.Traffic;
import dev.nettyrdma.testing.Vendor;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Future;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Trunks over two simulated adapters, whose paths go dark and come back. */
@Tag("sim")
@ExtendWith(SimNicExtension.class)
abstract class RailsContract {
    static final int MIB = 1 << 20;
    static final Traffic TRAFFIC = new Traffic(17);

    final Checker echoed = new Checker(TRAFFIC);
    final Lane lane;
    SimNicDevice first;
    SimNicDevice second;
    Rig rig;
    RdmaSocketChannel client;
    RdmaSocketChannel server;

    private final Vendor vendor;
    private RailCounts counts;
    private long sent;

    RailsContract(Vendor vendor) {
        this.vendor = vendor;
        lane = vendor.lane();
    }

    @BeforeEach
    void twoAdaptersThatNeverGiveUp() {
        SimNic.removeAllDevices();
        first = vendor.add("nic0");
        second = vendor.add("nic1");
        // Each is in a subnet of its own, so each rail has both its ends on one adapter.
        int index = lane == Lane.SRD ? 0 : 1;
        GidType type = lane == Lane.SRD ? GidType.IB : GidType.ROCE_V2;
        first.gid(index, type, "2001:db8:0:1::1");
        second.gid(index, type, "2001:db8:0:2::1");
        // So whatever gets past a dark path is the transport's doing.
        SimNic.giveUpAfter(Duration.ofHours(1));
        counts = new RailCounts();
    }

    @AfterEach
    void nothingIsLeft() {
        first.blackHole(false);
        second.blackHole(false);
        rig.close();
        assertThat(SimNic.liveObjects()).isEmpty();
    }

    @Test
    void aQuietConnectionHasOneLinkAndBulkSpreadsOverBothAdapters() throws Exception {
        connect();
        for (int i = 0; i < 2000; i++) {
            echo(1500);
        }
        assertThat(SimNic.qps()).hasSize(2);
        assertThat(client.laneDetails()).doesNotContainKey("rails");

        echoUntil(
                "both adapters carry the stream",
                () -> rails().size() == 2 && carriedByEach(Counter.BYTES_SENT) > 8 * MIB);
        assertThat(rails()).containsExactlyInAnyOrder("nic0:1", "nic1:1");
        assertThat(counts.of(lane, Counter.BYTES_SENT)).isEqualTo(2 * sent);
        assertThat(counts.of(lane, Counter.BYTES_RECEIVED)).isEqualTo(2 * sent);
        assertThat(counts.of(lane, Counter.RESENT_BYTES)).isZero();
        assertStayed();
    }

    @Test
    @Tag("full")
    void theExtraRailsGoWhenTheBulkDoes() throws Exception {
        connect();
        echoUntil("there are two rails", () -> rails().size() == 2);
        Await.until("each end has one rail", () -> counts.of(lane, Counter.ACTIVE_RAILS) == 2);
        echo(1000);
        assertStayed();
    }

    @Test
    void aRailThatIsLittleUsedIsNotTakenForSlow() throws Exception {
        // The CPU sets the pace here, so one rail tends to take most frames. Rates are judged every 20 ms.
        connectWithRails("retryBackoff=5ms");
        for (int i = 0; i < 400; i++) {
            echo(MIB / 2);
        }
        assertThat(counted(Counter.RAILS_MOVED)).isZero();
        assertStayed();
    }

    @ParameterizedTest
    @CsvSource({"nic0,nic1", "nic1,nic0"})
    void aSlowRailCarriesLessAndMoves(String slow, String fast) throws Exception {
        SimNic.device(fast).set(Property.LINE_RATE, 100);
        SimNic.device(slow).set(Property.LINE_RATE, 10);
        connectWithRails("retryBackoff=5ms");
        RailCounts since = new RailCounts();

        echoUntil("both ends have moved", () -> counted(Counter.RAILS_MOVED) >= 2);

        assertThat(counts.of(lane, fast, Counter.RAILS_MOVED)).isZero();
        assertThat(2 * since.of(lane, slow, Counter.BYTES_SENT)).isLessThan(since.of(lane, fast, Counter.BYTES_SENT));
        assertStayed();
    }

    @Test
    void smallRoundTripsKeepToOneRail() throws Exception {
        connectWithRails();
        RailCounts since = new RailCounts();
        for (int i = 0; i < 500; i++) {
            echo(64);
        }
        assertThat(since.of(lane, deviceOf(client), Counter.RAIL_BYTES_SENT)).isEqualTo(2 * 500 * 64);
    }

    @Test
    void aRendezvousAndOneSidedTransfersSpread() throws Exception {
        connectWithRails();
        try (RdmaByteBufAllocator allocator = RdmaByteBufAllocator.remotelyReadable(64 * MIB);
                RdmaArena arena = new RdmaArena()) {
            RailCounts since = new RailCounts();
            Await.result(client.writeAndFlush(TRAFFIC.buffer(allocator, sent, MIB)));
            echoed.awaitBytes(sent += MIB);
            assertThat(since.of(lane, Counter.RDMA_BYTES)).isEqualTo(MIB);
            assertEachDid(since, "a rendezvous");

            MemorySegment region = arena.allocate(MIB);
            MemorySegment local = arena.allocate(MIB).fill((byte) 1);
            RegionToken remote = expose(region);
            since = new RailCounts();
            Await.result(client.writeRemote(remote, 0, local));
            assertThat(region.mismatch(local)).isEqualTo(-1);
            assertEachDid(since, "a write");

            region.fill((byte) 2);
            since = new RailCounts();
            Await.result(client.readRemote(remote, 0, local));
            assertThat(region.mismatch(local)).isEqualTo(-1);
            assertEachDid(since, "a read");
            rig.endLoops();
        }
    }

    @Test
    void aTransferIsCutToTheDevicesLimit() throws Exception {
        Property limit = lane == Lane.SRD ? Property.MAX_RDMA_SIZE : Property.MAX_MSG_SIZE;
        first.set(limit, 10_000).set(Property.MAX_RDMA_SIZE, 10_000);
        SimNic.reorder(2, 50, 50);
        connect("device=nic0");
        try (RdmaArena arena = new RdmaArena()) {
            MemorySegment expected = MemorySegment.ofArray(new byte[700_001]);
            new Random(1).nextBytes((byte[]) expected.heapBase().orElseThrow());
            MemorySegment region = arena.allocate(expected.byteSize());
            MemorySegment local = arena.allocate(expected.byteSize()).copyFrom(expected);
            RegionToken remote = expose(region);
            Await.result(client.writeRemote(remote, 0, local));
            assertThat(region.mismatch(expected)).isEqualTo(-1);
            Await.result(client.readRemote(remote, 0, local.fill((byte) 0)));
            assertThat(local.mismatch(expected)).isEqualTo(-1);
            assertThat(List.of(SimNic.count(Count.RDMA_WRITES), SimNic.count(Count.RDMA_READS)))
                    .containsOnly(71L);
            rig.endLoops();
        }
    }

    @Test
    void aTransferThatAnAdapterRefusesGoesOnTheOther() throws Exception {
        connectWithRails();
        try (RdmaArena arena = new RdmaArena()) {
            MemorySegment region = arena.allocate(MIB).fill((byte) 1);
            MemorySegment local = arena.allocate(MIB);
            RegionToken remote = expose(region);
            Await.result(client.readRemote(remote, 0, local));
            region.fill((byte) 2);
            RailCounts since = new RailCounts();
            Future<ChannelFuture> started = client.eventLoop().submit(() -> {
                SimNic.failCall(lane == Lane.SRD ? "ibv_wr_complete" : "ibv_post_send", 2, SimNic.EINVAL);
                return client.readRemote(remote, 0, local);
            });
            Await.result(started.get());
            assertThat(local.mismatch(region)).isEqualTo(-1);
            assertThat(SimNic.count(Count.INJECTED_FAILURES)).isOne();
            assertThat(since.of(lane, Counter.RDMA_BYTES)).isGreaterThanOrEqualTo(MIB);
            assertStayed();
            rig.endLoops();
        }
    }

    @Test
    void largeRegistrationsAreNotMadeOnALoop() throws Exception {
        connectWithRails();
        try (RdmaByteBufAllocator allocator = RdmaByteBufAllocator.remotelyReadable(64 * MIB);
                RdmaArena arena = new RdmaArena()) {
            onBothLoops(() -> SimNic.forbidSlowCalls(true));
            RailCounts since = new RailCounts();
            Await.result(client.writeAndFlush(TRAFFIC.buffer(allocator, sent, MIB)));
            ExposedRegion region = server.expose(arena.allocate(MIB), RegionAccess.READ_WRITE);
            Await.result(client.writeRemote(region.token(), 0, arena.allocate(MIB)));
            Await.result(region.revoke());
            assertThat(since.of(lane, Counter.RDMA_BYTES)).isEqualTo(2 * MIB);
            onBothLoops(() -> SimNic.forbidSlowCalls(false));
            rig.endLoops();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"nic0", "nic1"})
    void aDarkRailIsPassedByAndUsedAgain(String dark) throws Exception {
        connectWithRails("lateAfter=5ms", "lanes=" + lane.label());
        SimNic.device(dark).blackHole(true);
        echoUntil("a rail was found late", () -> counts.of(lane, dark, Counter.RAILS_FOUND_LATE) > 0);
        echo(8 * MIB);

        SimNic.device(dark).blackHole(false);
        RailCounts since = new RailCounts();
        echoUntil("it carries the stream again", () -> since.of(lane, dark, Counter.BYTES_SENT) > MIB);
        assertStayed();
    }

    @Test
    void aRailWhosePortGoesDownRejoinsWhenItIsUp() throws Exception {
        connectWithRails("retryBackoff=10ms", "maxRetryBackoff=100ms");
        SimNic.giveUpAfter(Duration.ofMillis(20));
        String home = deviceOf(client);
        String lost = home.equals("nic0") ? "nic1" : "nic0";

        SimNic.device(lost).portDown();
        echo(8 * MIB);
        SimNic.device(lost).portUp();
        RailCounts since = new RailCounts();
        echoUntil("it carries the stream again", () -> since.of(lane, lost, Counter.BYTES_SENT) > MIB);
        assertThat(counts.of(lane, Counter.RAILS_FAILED)).isPositive();
        assertStayed();
    }

    @Test
    void withTheOnlyRailDarkRoundTripsGoOnOverTheSocket() throws Exception {
        connect("device=nic0", "lateAfter=5ms");
        echo(64);
        first.blackHole(true);
        for (int i = 0; i < 100; i++) {
            echo(64);
        }
        echo(4 * MIB);
        assertThat(counts.of(Lane.TCP, Counter.BYTES_RECEIVED)).isEqualTo(2 * (sent - 64));
        assertThat(client.laneDetails().get("rails")).isEqualTo("nic0:1 (late)");

        Checker joined = new Checker(TRAFFIC);
        rig.pair(joined, new Echo()).client().writeAndFlush(TRAFFIC.buffer(client.alloc(), 0, 100));
        joined.awaitBytes(100);

        first.blackHole(false);
        RailCounts since = new RailCounts();
        echoUntil("the adapter carries the stream again", () -> since.of(lane, Counter.BYTES_RECEIVED) > MIB);
        assertStayed();
    }

    @Test
    void aConnectionThatJoinsAnEmptyTrunkGetsPastItsDarkPath() throws Exception {
        connect("device=nic0", "lateAfter=5ms");
        String trunk = client.laneDetails().get("trunk");
        Channel listener = rig.listen(child -> child.pipeline().addLast(new Echo()));
        Await.result(client.close());
        first.blackHole(true);
        Checker next = new Checker(TRAFFIC);
        RdmaSocketChannel joined = rig.connect(listener.localAddress(), next);
        assertThat(joined.laneDetails()).containsEntry("trunk", trunk);
        joined.writeAndFlush(TRAFFIC.buffer(joined.alloc(), 0, 10));
        next.awaitBytes(10);

        first.blackHole(false);
        long[] offset = {10};
        Await.until("both directions are on the adapter", () -> {
            RailCounts since = new RailCounts();
            joined.writeAndFlush(TRAFFIC.buffer(joined.alloc(), offset[0], 10));
            next.awaitBytes(offset[0] += 10);
            return since.of(lane, Counter.BYTES_RECEIVED) == 20;
        });
    }

    @Test
    void bulkInSmallFragmentsCallsForRailsToo() throws Exception {
        connect("fragmentSize=1k");
        echoUntil("there are two rails", () -> rails().size() == 2);
    }

    @Test
    void anEndWithLateAfterOffWaitsForItsAdapterWhateverThePeerFinds() throws Exception {
        List<String> common = List.of("lanes=" + lane.label() + ",tcp", "device=nic0");
        open(with(common, "lateAfter=off"), with(common, "lateAfter=5ms"));
        first.blackHole(true);
        client.writeAndFlush(TRAFFIC.buffer(client.alloc(), 0, 10));
        Await.until("the server has it", () -> counts.of(Lane.TCP, Counter.BYTES_RECEIVED) == 10);
        Thread.sleep(100);
        assertThat(echoed.bytes()).isZero();
        assertThat(counted(Counter.RAILS_FOUND_LATE)).isOne();
        first.blackHole(false);
        echoed.awaitBytes(10);
    }

    @Test
    void theLastMessageOfABurstIsNotLeftOnADarkPath() throws Exception {
        connect("device=nic0", "lateAfter=5ms");
        client.eventLoop().execute(() -> {
            client.writeAndFlush(TRAFFIC.buffer(client.alloc(), 0, 10));
            first.holdSends();
            client.writeAndFlush(TRAFFIC.buffer(client.alloc(), 10, 10));
        });
        echoed.awaitBytes(20);
        SimNic.releaseSends();
    }

    @Test
    void aQuietConnectionWithoutTcpMovesToTheOtherAdapter() throws Exception {
        connect("lateAfter=5ms", "lanes=" + lane.label());
        echo(64);
        String dark = deviceOf(client);
        SimNic.device(dark).blackHole(true);
        echo(64);
        Await.until("both ends have moved", () -> counts.of(lane, Counter.RAILS_MOVED) >= 2);
        assertThat(List.of(deviceOf(client), deviceOf(server))).doesNotContain(dark);
        assertStayed();
    }

    @Test
    void aPausedPeerCausesNoResendAndFailsNoRail() throws Exception {
        connectWithRails("lateAfter=20ms");
        echo(16 * MIB);
        RailCounts since = new RailCounts();
        Pause pause = new Pause(server.eventLoop());
        // Each is a frame, so they use up the credit of both rails, and the client has to wait on both.
        for (int i = 0; i < 1000; i++) {
            client.writeAndFlush(TRAFFIC.buffer(client.alloc(), sent, 10));
            sent += 10;
            Await.result(client.eventLoop().submit(() -> {}));
        }
        assertThat(since.of(lane, Counter.FRAME_CREDIT_STALLS)).isPositive();
        Thread.sleep(200);
        long posted = SimNic.count(Count.SEND_WRS);
        Thread.sleep(500);
        assertThat(SimNic.count(Count.SEND_WRS)).isEqualTo(posted);
        assertThat(since.of(lane, Counter.RAILS_FOUND_LATE)).isZero();
        assertThat(since.of(lane, Counter.RESENT_BYTES)).isZero();

        pause.close();
        echoed.awaitBytes(sent);
        assertThat(since.of(lane, Counter.RAILS_FAILED)).isZero();
        assertThat(SimNic.count(Count.RNRS)).isZero();
        assertStayed();
    }

    @Test
    void aWriteThatLosesItsRailIsRetriedOnlyAfterItsKeysAreDead() throws Exception {
        connectWithRails("lateAfter=5ms");
        // An EFA cannot take a request back.
        SimNic.giveUpAfter(lane == Lane.SRD ? Duration.ofMillis(200) : Duration.ofHours(1));
        try (RdmaArena arena = new RdmaArena()) {
            MemorySegment region = arena.allocate(MIB);
            MemorySegment local = arena.allocate(MIB).fill((byte) 1);
            RegionToken remote = expose(region);
            Await.result(client.writeRemote(remote, 0, local));
            long withdrawn = SimNic.calls("ibv_dereg_mr");

            second.blackHole(true);
            Await.result(client.writeRemote(remote, 0, local.fill((byte) 2)));
            assertThat(region.mismatch(local)).isEqualTo(-1);
            assertThat(SimNic.calls("ibv_dereg_mr") - withdrawn)
                    .as("keys withdrawn, one for each adapter")
                    .isGreaterThanOrEqualTo(2);
            assertStayed();
            second.blackHole(false);
            rig.endLoops();
        }
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "rails=1|rails=auto|1",
                "rails=auto|rails=nic1|1",
                "device=nic0|rails=2|1",
                "rails=2|rails=nic1:1, NIC0|2",
                "queuePairs=3|rails=auto|6",
                "rails=1|queuePairs=4|4"
            })
    void theSettingsOfBothEndsBoundTheRails(String ofServer, String ofClient, int links) throws Exception {
        List<String> common = List.of("lanes=" + lane.label(), "railThreshold=0", "retryBackoff=1ms");
        open(with(common, ofServer), with(common, ofClient));
        echoUntil("they are built", () -> counts.of(lane, Counter.ACTIVE_RAILS) >= 2L * links);
        echo(16 * MIB);
        assertThat(counts.of(lane, Counter.ACTIVE_RAILS)).isEqualTo(2L * links);
        assertStayed();
    }

    @Test
    void autoLeavesAMuchSlowerPortAlone() throws Exception {
        first.set(Property.ACTIVE_SPEED, 64);
        second.set(Property.ACTIVE_SPEED, 4);
        connect("railThreshold=0", "retryBackoff=1ms");
        echo(16 * MIB);
        assertThat(second.qps()).isEmpty();
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "rails=nic7,nic8|port=auto|no device is named nic7,nic8; change netty.rdma.rails",
                "rails=nic0:2|port=auto|nic0 has no such port",
                "rails=nic0,nic1|device=nic0|both name devices"
            })
    void railsThatCannotBeHadAreNamed(String one, String other, String refusal) throws Exception {
        open(List.of("lanes=" + lane.label() + ",tcp"), List.of("lanes=" + lane.label() + ",tcp", one, other));
        assertThat(client.lane()).isEqualTo(Lane.TCP);
        assertThat(client.laneRefusals().get(lane)).contains(refusal);
    }

    void connect(String... settings) throws Exception {
        List<String> all = new ArrayList<>(List.of("lanes=" + lane.label() + ",tcp"));
        all.addAll(List.of(settings));
        open(all, all);
    }

    void connectWithRails(String... settings) throws Exception {
        connect(Stream.concat(Stream.of("railThreshold=0"), Stream.of(settings)).toArray(String[]::new));
        echoUntil("both ends have two rails", () -> counts.of(lane, Counter.ACTIVE_RAILS) == 4 && rails().size() == 2);
        echo(64);
    }

    private static List<String> with(List<String> settings, String more) {
        return Stream.concat(settings.stream(), Stream.of(more)).toList();
    }

    private void open(List<String> serverSettings, List<String> clientSettings) throws Exception {
        rig = new Rig(serverSettings, clientSettings);
        Rig.Pair pair = rig.pair(echoed, new Echo());
        client = pair.client();
        server = pair.server();
    }

    void echo(int bytes) throws Exception {
        client.writeAndFlush(TRAFFIC.buffer(client.alloc(), sent, bytes));
        sent += bytes;
        for (int spins = 0; spins < 100_000 && echoed.bytes() < sent; spins++) {
            Thread.onSpinWait();
        }
        echoed.awaitBytes(sent);
    }

    void echoUntil(String what, BooleanSupplier condition) throws Exception {
        Await.until(what, () -> {
            echo(2 * MIB);
            return condition.getAsBoolean();
        });
        onBothLoops(() -> {});
    }

    long counted(Counter counter) {
        return counts.of(lane, counter);
    }

    void assertStayed() {
        assertThat(List.of(client.lane(), server.lane())).containsOnly(lane);
        assertThat(echoed.switches).isEmpty();
    }

    private void onBothLoops(Runnable action) throws InterruptedException {
        Await.result(server.eventLoop().submit(action));
        Await.result(client.eventLoop().submit(action));
    }

    RegionToken expose(MemorySegment region) {
        return server.expose(region, RegionAccess.READ_WRITE).token();
    }

    void assertEachDid(RailCounts since, String what) {
        assertThat(List.of("nic0", "nic1")).as(what).allMatch(device -> since.of(lane, device, Counter.RDMA_BYTES) > 0);
    }

    private long carriedByEach(Counter counter) {
        return Math.min(counts.of(lane, "nic0", counter), counts.of(lane, "nic1", counter));
    }

    private List<String> rails() {
        return List.of(client.laneDetails().getOrDefault("rails", "").split(", ", -1));
    }

    private static String deviceOf(RdmaSocketChannel end) {
        return end.laneDetails().get("device");
    }
}
