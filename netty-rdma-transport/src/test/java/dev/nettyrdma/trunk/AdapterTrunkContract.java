package dev.nettyrdma.trunk;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.ExposedRegion;
import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaArena;
import dev.nettyrdma.RdmaByteBufAllocator;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.RegionAccess;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.RailCounts;
import dev.nettyrdma.testing.Scale;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNicDevice;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** What sharing means on an adapter, on the simulated NIC. */
abstract class AdapterTrunkContract extends TrunkContract {
    AdapterTrunkContract(Lane lane) {
        super(lane);
    }

    @Test
    void queuePairsFollowLoopsAndNotConnections() throws Exception {
        rig();

        for (Stream stream : open(50)) {
            stream.exchange();
        }

        assertThat(SimNic.qps()).hasSize(2);
    }

    @Test
    void whenTheLinkFailsEachStreamGoesOnFromItsOwnOffsetAndTheyShareAgain() throws Exception {
        rig("retryBackoff=5ms");
        List<Stream> streams = open(8);
        String before = streams.getFirst().trunk();
        streams.forEach(stream -> stream.start(3 * MIB));
        streams.getLast().atServer.awaitBytes(100 * KIB);

        SimNic.failAllQps();

        for (Stream stream : streams) {
            stream.finish(3 * MIB);
        }
        Await.until("all are on one new trunk", () -> {
            List<String> trunks = streams.stream().map(Stream::trunk).distinct().toList();
            return trunks.size() == 1 && trunks.getFirst() != null && !trunks.contains(before);
        });
    }

    @Test
    void aZeroCopyWriteIsReleasedThoughAnotherStreamsFrameIsNeverAcknowledged() throws Exception {
        rig();
        List<Stream> streams = open(2);
        streams.forEach(stream -> stream.client.writeAndFlush(stream.up.buffer(stream.client.alloc(), 0, 10)));
        Stream direct = streams.get(1);
        direct.atServer.awaitBytes(10);
        long before = RdmaRuntime.get().stats().total(lane, Counter.ZERO_COPY_BYTES_SENT);

        try (RdmaByteBufAllocator registered = new RdmaByteBufAllocator()) {
            ByteBuf buffer = direct.up.buffer(registered, 10, 64 * KIB);
            Await.result(direct.client.writeAndFlush(buffer.retain()));
            Await.until("the adapter has let go", () -> buffer.refCnt() == 1);
            buffer.release();
        }

        direct.atServer.awaitBytes(10 + 64 * KIB);
        assertThat(RdmaRuntime.get().stats().total(lane, Counter.ZERO_COPY_BYTES_SENT) - before)
                .isEqualTo(64 * KIB);
    }

    @Test
    void aTokenIsGoodOnlyOnItsOwnConnection() throws Exception {
        rig();
        List<Stream> streams = open(2);
        try (RdmaArena arena = new RdmaArena()) {
            ExposedRegion region =
                    streams.get(0).server.expose(arena.allocate(KIB).fill((byte) 7), RegionAccess.READ_WRITE);
            MemorySegment sink = arena.allocate(KIB);
            Await.result(streams.get(0).client.readRemote(region.token(), 0, arena.allocate(KIB)));

            ChannelFuture stolen = streams.get(1).client.readRemote(region.token(), 0, sink);

            assertThat(Await.failure(stolen)).hasMessageContaining("no such region");
            assertThat(sink.asByteBuffer().get()).isZero();
        }
    }

    @Test
    void aRegionsOwnerMayBeResetUnderATransferWithoutFailingTheLink() throws Exception {
        rig();
        List<Stream> streams = open(2);
        Stream owner = streams.get(0);
        try (RdmaArena arena = new RdmaArena()) {
            ExposedRegion region = owner.server.expose(arena.allocate(MIB), RegionAccess.READ);
            MemorySegment sink = arena.allocate(MIB);
            long before = RdmaRuntime.get().stats().total(lane, Counter.RDMA_BYTES);
            Await.result(owner.client.readRemote(region.token(), 0, sink));
            assertThat(RdmaRuntime.get().stats().total(lane, Counter.RDMA_BYTES) - before)
                    .isEqualTo(MIB);
            SimNic.holdSends();
            ChannelFuture read = owner.client.readRemote(region.token(), 0, sink);
            Await.result(owner.client.eventLoop().submit(() -> {}));

            owner.server.config().setSoLinger(0);
            Await.result(owner.server.close());
            Await.result(owner.client.closeFuture());
            SimNic.releaseSends();

            Await.failure(read);
            Await.result(region.revoke());
        }
        streams.get(1).exchange();
        streams.get(1).assertStayed();
    }

    @Test
    void aSmallMessageOvertakesAnotherStreamsTransfers() throws Exception {
        rigWithRdmaWrite();
        List<Stream> streams = open(2);
        Stream small = streams.get(1);
        try (RdmaArena arena = new RdmaArena()) {
            List<ChannelFuture> writes = startHeldTransfers(streams.get(0), arena);
            small.client.writeAndFlush(small.up.buffer(small.client.alloc(), 0, 1));
            awaitTurn(small.client);

            RailCounts since = new RailCounts();
            try {
                Await.until("the message has come", () -> {
                    SimNic.allowSends(1);
                    awaitTurn(small.client);
                    awaitTurn(small.server);
                    return small.atServer.bytes() == 1;
                });
                assertThat(since.of(lane, Counter.RDMA_BYTES)).isLessThanOrEqualTo(4 * MIB);
            } finally {
                SimNic.allowAllSends();
            }
            for (ChannelFuture write : writes) {
                Await.result(write);
            }
        }
    }

    @Test
    void aClosedStreamsTransfersStop() throws Exception {
        rigWithRdmaWrite();
        List<Stream> streams = open(2);
        Stream closing = streams.get(0);
        try (RdmaArena arena = new RdmaArena()) {
            List<ChannelFuture> writes = startHeldTransfers(closing, arena);
            long before = RdmaRuntime.get().stats().total(lane, Counter.RDMA_BYTES);

            closing.client.config().setSoLinger(0);
            Await.result(closing.client.close());
            SimNic.allowAllSends();

            for (ChannelFuture write : writes) {
                Await.failure(write);
            }
            assertThat(RdmaRuntime.get().stats().total(lane, Counter.RDMA_BYTES) - before)
                    .isLessThanOrEqualTo(2 * MIB);
        }
        streams.get(1).exchange();
        streams.get(1).assertStayed();
    }

    private void rigWithRdmaWrite() {
        SimNic.device("efa_0").set(SimNicDevice.Property.RDMA_WRITE, true);
        SimNic.device("efa_1").set(SimNicDevice.Property.RDMA_WRITE, true);
        rig();
    }

    /** Starts remote writes of 48 MiB in all, with the adapter in step mode. */
    private static List<ChannelFuture> startHeldTransfers(Stream stream, RdmaArena arena) throws Exception {
        MemorySegment target = arena.allocate(3 * MIB);
        ExposedRegion region = stream.server.expose(target, RegionAccess.READ_WRITE);
        MemorySegment source = arena.allocate(3 * MIB)
                .copyFrom(MemorySegment.ofArray(new Random(1).ints(3 * MIB / 4).toArray()));
        Await.result(stream.client.writeRemote(region.token(), 0, source));
        assertThat(target.mismatch(source)).isEqualTo(-1);
        assertThat(SimNic.count(SimNic.Count.RDMA_WRITES)).isPositive();
        SimNic.allowSends(0);
        List<ChannelFuture> writes = IntStream.range(0, 16)
                .mapToObj(_ -> stream.client.writeRemote(region.token(), 0, source))
                .toList();
        awaitTurn(stream.client);
        return writes;
    }

    private static void awaitTurn(Channel channel) throws InterruptedException {
        Await.result(channel.eventLoop().submit(() -> {}));
        Await.result(channel.eventLoop().schedule(() -> {}, 1, TimeUnit.MILLISECONDS));
    }

    @Test
    void aStreamThatIsNeverAcknowledgedHoldsUpNobody() throws Exception {
        rig("window=4MiB", "bypassProxy=true");
        Stream other = new Stream();
        CompletableFuture<RdmaSocketChannel> accepted = new CompletableFuture<>();
        Checker atServer = new Checker(other.up);
        Channel listener = rig.listen(child -> {
            child.pipeline().addLast(atServer);
            accepted.complete(child);
        });
        try (EndlessRelay relay = new EndlessRelay(listener.localAddress())) {
            RdmaSocketChannel client = rig.connect(relay.address());
            client.config().setSoLinger(0);
            assertThat(trunkOf(client)).isEqualTo(other.trunk());
            client.writeAndFlush(other.up.buffer(client.alloc(), 0, 100 * KIB));
            atServer.awaitBytes(100 * KIB);
            RdmaSocketChannel server = Await.result(accepted);
            awaitTurn(server);
            server.config().setSoLinger(0);
            Await.result(server.close());

            client.writeAndFlush(other.up.buffer(client.alloc(), 100 * KIB, 3 * MIB));
            awaitTurn(client);

            other.start(4 * MIB).finish(4 * MIB);
            other.assertStayed();
            assertThat(client.isActive()).isTrue();
            Await.result(client.close());
        }
    }

    @Test
    void manyStreamsGetTheirCreditThroughAShortSendQueue() throws Exception {
        rig("sendQueueDepth=4", "srd.sendQueueDepth=4", "window=16KiB");
        List<Stream> streams = open(Scale.of(30, 200));

        streams.forEach(stream -> stream.start(64 * KIB));

        for (Stream stream : streams) {
            stream.finish(64 * KIB);
            stream.assertStayed();
        }
    }
}
