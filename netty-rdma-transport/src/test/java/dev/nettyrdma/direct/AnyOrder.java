package dev.nettyrdma.direct;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.ExposedRegion;
import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaByteBufAllocator;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.RegionAccess;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.channel.ChannelFuture;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;

/** Seeded events under all send protocols and transfers at once. */
abstract class AnyOrder extends Ends {
    private static final int ROUNDS = 25;

    AnyOrder(Fabric fabric) {
        super(fabric);
    }

    /** Breaks the lane at one end, if the rig can. */
    abstract void breakTheLane(Random random);

    final void assertEverythingArrivesAndIsFreedOnce(int seed) throws Exception {
        connect(
                "window=256KiB",
                "rendezvousThreshold=32KiB",
                "zeroCopyReceive=true",
                "retryBackoff=1ms",
                "maxRetryBackoff=2ms");
        List<ByteBufAllocator> allocators = List.of(
                ByteBufAllocator.DEFAULT,
                own(new RdmaByteBufAllocator(2 * MIB)),
                own(RdmaByteBufAllocator.remotelyReadable(2 * MIB)));
        Random random = new Random(seed);
        Transfers transfers = new Transfers(this);
        MemorySegment source = random(100_000);
        MemorySegment shortLived = blank(100_000);
        List<ByteBuf> buffers = new ArrayList<>();

        for (int round = 0; round < ROUNDS; round++) {
            ExposedRegion region = client.expose(shortLived, RegionAccess.WRITE);
            ChannelFuture racing = server.writeRemote(region.token(), 0, source);
            ChannelFuture written = client.newSucceededFuture();
            for (int i = 0; i < 4; i++) {
                ByteBuf buffer = next(allocators.get(random.nextInt(3)), 1 + random.nextInt(1 << (7 + 4 * i)));
                buffers.add(buffer);
                written = client.writeAndFlush(buffer);
            }
            transfers.start();
            ChannelFuture switched = disturb(random);
            Await.result(region.revoke());
            shortLived.fill((byte) 0);

            server.config().setAutoRead(true);
            Await.result(written);
            transfers.assertAllArrive();
            Await.until("the switch and the racing write are over", () -> switched.isDone() && racing.isDone());
            assertBlank(shortLived);
        }

        Await.result(client.close());
        assertThat(Await.result(atServer.ended)).isEqualTo(streamBytes);
        Await.until("all is released", () -> buffers.stream().allMatch(buffer -> buffer.refCnt() == 0));
        assertThat(count(Counter.RDMA_BYTES)).isPositive();
    }

    private ChannelFuture disturb(Random random) throws InterruptedException {
        server.config().setAutoRead(random.nextInt(4) > 0);
        LockSupport.parkNanos(random.nextInt(500_000));
        RdmaSocketChannel end = random.nextBoolean() ? client : server;
        switch (random.nextInt(4)) {
            case 0 -> breakTheLane(random);
            case 1 -> {
                Await.result(end.deregister());
                Await.result((random.nextBoolean() ? rig.clientGroup : rig.serverGroup).register(end));
            }
            case 2 -> {
                return end.switchLane(end.lane() == Lane.TCP ? fabric.lane() : Lane.TCP);
            }
            default -> {
                return end.switchLane(fabric.lane());
            }
        }
        return end.newSucceededFuture();
    }
}
