package dev.nettyrdma.trunk;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.ExposedRegion;
import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaArena;
import dev.nettyrdma.RdmaByteBufAllocator;
import dev.nettyrdma.RegionAccess;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.SimNic;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelFuture;
import java.lang.foreign.MemorySegment;
import java.util.List;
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
}
