package dev.nettyrdma.direct;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.ExposedRegion;
import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaArena;
import dev.nettyrdma.RdmaByteBufAllocator;
import dev.nettyrdma.RegionAccess;
import dev.nettyrdma.internal.memory.MemoryCounter;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNicExtension;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.util.ReferenceCountUtil;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** When the memory of transfers is given back, on the simulated NIC. */
@Tag("sim")
@ExtendWith(SimNicExtension.class)
class ReleasedMemoryTest extends Ends {
    ReleasedMemoryTest() {
        super(new Fabric(Lane.RC, true, true));
    }

    @Test
    @Tag("full")
    void anIdleConnectionKeepsNoMemoryForRendezvous() throws Exception {
        RdmaByteBufAllocator readable = own(RdmaByteBufAllocator.remotelyReadable(4 * MIB));
        connect();
        readable.directBuffer(MIB).release();
        long slabBytes = RdmaRuntime.get().knownMemory().counted(MemoryCounter.ALLOCATOR_BYTES);

        for (int round = 1; round <= 2; round++) {
            send(next(readable, MIB));
            assertThat(count(Counter.RDMA_BYTES)).isEqualTo((long) round * MIB);
            Await.until(
                    "the receiver's slabs are freed",
                    () -> RdmaRuntime.get().knownMemory().counted(MemoryCounter.ALLOCATOR_BYTES) == slabBytes);
        }
        assertStayedOnTheLane();
    }

    @Test
    void theLeakDetectorTracksAPulledBuffer() throws Exception {
        RdmaByteBufAllocator readable = own(RdmaByteBufAllocator.remotelyReadable(4 * MIB));
        connect("zeroCopyReceive=true");
        CompletableFuture<ByteBuf> pulled = new CompletableFuture<>();
        server.pipeline().addFirst(new ChannelInboundHandlerAdapter() {
            @Override
            public void channelRead(ChannelHandlerContext ctx, Object message) {
                ReferenceCountUtil.release(message);
                pulled.complete((ByteBuf) message);
            }
        });

        Await.result(client.writeAndFlush(next(readable, 256 * KIB)));

        assertThat(Await.result(pulled).getClass().getName()).endsWith("LeakAwareByteBuf");
        settle();
        assertThat(count(Counter.ZERO_COPY_BYTES_RECEIVED)).isEqualTo(256 * KIB);
    }

    @Test
    void memoryThatCannotBeDeregisteredIsNotReportedFree() throws Exception {
        connect();
        Arena arena = foreignArena();
        MemorySegment exposed = arena.allocate(4 * KIB, 4 * KIB);
        MemorySegment target = arena.allocate(4 * KIB, 4 * KIB);
        RdmaArena.Handle exposedHandle = RdmaArena.register(exposed);
        RdmaArena.Handle targetHandle = RdmaArena.register(target);
        ExposedRegion region = server.expose(exposed, RegionAccess.READ);
        Await.result(client.readRemote(region.token(), 0, target));
        assertThat(count(Counter.RDMA_BYTES)).isEqualTo(4 * KIB);

        SimNic.failEveryCall("ibv_dereg_mr", SimNic.EIO);
        List<Future<?>> freed = List.of(targetHandle.closeAsync(), region.revoke(), exposedHandle.closeAsync());
        Await.until("both were refused", () -> SimNic.count(SimNic.Count.INJECTED_FAILURES) >= 3);
        settle();
        idle();
        assertThat(freed).noneMatch(Future::isDone);

        SimNic.stopFailing("ibv_dereg_mr");
        rig.endLoops();
        Await.until("the memory is free", () -> freed.stream().allMatch(Future::isDone));
    }
}
