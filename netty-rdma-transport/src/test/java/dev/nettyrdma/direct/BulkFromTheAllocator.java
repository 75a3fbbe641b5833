package dev.nettyrdma.direct;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.RdmaByteBufAllocator;
import dev.nettyrdma.internal.memory.MemoryCounter;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import java.util.concurrent.TimeUnit;

/** A long stream from the allocator, eager or pulled, and what the product's counters must say of it. */
abstract class BulkFromTheAllocator extends Ends {
    private static final int FRAMES_EACH_WAY = 64;

    private Bulk bulk;
    private boolean pulled;

    BulkFromTheAllocator(Fabric fabric) {
        super(fabric);
    }

    final void warmUp(boolean rendezvous, long bytes, int rails) throws Exception {
        pulled = rendezvous;
        connect("zeroCopyReceive=true", "rails=" + rails);
        // A receive pool grows after so many frames, and a pulled message is only one.
        for (int i = 0; i < FRAMES_EACH_WAY; i++) {
            server.writeAndFlush(TRAFFIC.buffer(server.alloc(), i, 1));
            send(next(client.alloc(), 1));
            atClient.awaitBytes(i + 1);
        }
        var allocator =
                own(pulled ? RdmaByteBufAllocator.remotelyReadable(4 * MIB) : new RdmaByteBufAllocator(4 * MIB));
        bulk = new Bulk(client, server, allocator);
        // Pools grow on demand, so this takes them past any later load: a receiver that falls behind, and keeps all.
        Runnable resume = stall(server);
        client.eventLoop().schedule(resume, Await.IN_GUEST ? 1_000 : 100, TimeUnit.MILLISECONDS);
        bulk.sendAndKeep(bytes, 8);
        mark();
    }

    final void assertHardlyCopiedAndNothingRegistered(long bytes) throws Exception {
        long registrations = RdmaRuntime.get().knownMemory().counted(MemoryCounter.REGISTRATIONS);
        long pinnedBytes = RdmaRuntime.get().pinnedBudget().pinnedBytes();

        assertHardlyCopied(bytes);

        assertThat(RdmaRuntime.get().knownMemory().counted(MemoryCounter.REGISTRATIONS))
                .isEqualTo(registrations);
        // That counter leaves out the lanes' own buffer pools.
        assertThat(RdmaRuntime.get().pinnedBudget().pinnedBytes()).isLessThanOrEqualTo(pinnedBytes);
    }

    final void assertHardlyCopied(long bytes) throws Exception {
        bulk.send(bytes, 3);

        settle();
        assertThat(count(Counter.BYTES_RECEIVED)).isEqualTo(bytes);
        assertThat(count(Counter.RDMA_BYTES)).isEqualTo(pulled ? bytes : 0);
        assertThat(count(Counter.COPIED_BYTES_SENT) + count(Counter.COPIED_BYTES_RECEIVED))
                .as("bytes copied, %d of them by the sender", count(Counter.COPIED_BYTES_SENT))
                .isLessThan(bytes / 100);
        assertStayedOnTheLane();
    }
}
