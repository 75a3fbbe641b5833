package dev.nettyrdma.direct;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.ExposedRegion;
import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaByteBufAllocator;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.RegionAccess;
import dev.nettyrdma.stats.Counter;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNicDevice.Property;
import dev.nettyrdma.testing.SimNicExtension;
import dev.nettyrdma.testing.SimNicQp;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.channel.ChannelFuture;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Seeded events under all send protocols and transfers at once. {@code -Dseeds=N} runs more. */
@Tag("sim")
@ExtendWith(SimNicExtension.class)
@ParameterizedClass
@EnumSource(names = {"RC", "SRD"})
class AnyOrderTest extends Ends {
    private static final int ROUNDS = 25;

    AnyOrderTest(Lane lane) {
        super(new Fabric(lane, true, true));
    }

    static IntStream seeds() {
        return IntStream.range(0, Integer.getInteger("seeds", 2));
    }

    @ParameterizedTest(name = "seed {0}")
    @MethodSource("seeds")
    void everythingArrivesAndIsFreedOnce(int seed) throws Exception {
        SimNic.device("efa_0").set(Property.RDMA_WRITE, true);
        SimNic.device("efa_1").remove();
        SimNic.reorder(seed, 16, 16);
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
            case 0 -> {
                List<SimNicQp> qps = SimNic.qps();
                qps.stream().skip(random.nextInt(2)).findFirst().ifPresent(AnyOrderTest::failIfAlive);
            }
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

    private static void failIfAlive(SimNicQp qp) {
        try {
            qp.fail();
        } catch (IllegalArgumentException goneMeanwhile) {
            // A switch has destroyed it since the list was made.
        }
    }
}
