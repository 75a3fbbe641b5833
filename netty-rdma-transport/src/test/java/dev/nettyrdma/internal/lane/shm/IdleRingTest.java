package dev.nettyrdma.internal.lane.shm;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.os.Pages;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.ScriptedPeer;
import dev.nettyrdma.testing.Traffic;
import io.netty.buffer.Unpooled;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Rings that nobody writes give their pages back. */
class IdleRingTest {
    private static final int BYTES = 3 << 20;

    @Test
    @Tag("full")
    void pagesGoAndTheRingsWorkAfterwards() throws Exception {
        try (Rig rig = new Rig("lanes=shm", "shm.ringSize=1MiB")) {
            Traffic traffic = new Traffic(95);
            Checker echoed = new Checker(traffic);
            RdmaSocketChannel channel = rig.pair(echoed, new Echo()).client();
            for (long offset = 0; offset < 2 * BYTES; offset += BYTES) {
                channel.writeAndFlush(traffic.buffer(channel.alloc(), offset, BYTES));
                echoed.awaitBytes(offset + BYTES);
                assertThat(residentBytes()).isGreaterThan(1 << 20);
                // In each end's mapping: the control page, and where each ring is read next.
                Await.until("the pages are back", () -> residentBytes() <= 2L * 3 * Pages.PAGE_BYTES);
            }
            channel.writeAndFlush(traffic.buffer(channel.alloc(), 2 * BYTES, 1));
            echoed.awaitBytes(2 * BYTES + 1);
            assertThat(channel.lane()).isEqualTo(Lane.SHM);
        }
    }

    @Test
    void recordsThatTheReaderHasNotTakenStay() throws Exception {
        try (Rig rig = new Rig("lanes=shm,tcp", "shm.ringSize=" + ScriptedRings.RING_BYTES);
                ScriptedRings peer = new ScriptedRings(rig, ScriptedPeer.Role.CLIENT, new Echo())) {
            Traffic traffic = new Traffic(96);
            Await.result(peer.product.writeAndFlush(traffic.buffer(peer.product.alloc(), 0, 10_000)));
            // An idle ring is trimmed after two seconds at most.
            Thread.sleep(2500);
            long payload = peer.in.at(0) + Ring.FRAME_OFFSET + Frame.HEADER_BYTES;
            traffic.check(Unpooled.wrappedBuffer(Mem.buffer(payload, 10_000)), 0);
        }
    }

    private static long residentBytes() throws IOException {
        long kibibytes = 0;
        boolean ours = false;
        for (String line : Files.readAllLines(Path.of("/proc/self/smaps"))) {
            ours |= line.contains("memfd:netty-rdma");
            if (ours && line.startsWith("Rss:")) {
                kibibytes += Long.parseLong(line.replaceAll("\\D", ""));
                ours = false;
            }
        }
        return 1024 * kibibytes;
    }
}
