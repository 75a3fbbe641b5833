package dev.nettyrdma.direct;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.RegionAccess;
import dev.nettyrdma.RegionToken;
import dev.nettyrdma.testing.Await;
import io.netty.channel.ChannelFuture;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/** A batch of reads and writes by the client, each of a block of its own, that can be started again and again. */
final class Transfers {
    private static final int BLOCKS = 4;
    private static final int BLOCK_BYTES = 64 * Ends.KIB;
    static final int BYTES_EACH_WAY = BLOCKS * BLOCK_BYTES;

    final List<ChannelFuture> futures = new ArrayList<>();

    private final Ends ends;
    private final MemorySegment theirSource;
    private final MemorySegment theirSink;
    private final MemorySegment ourSource;
    private final MemorySegment ourSink;
    private final RegionToken readable;
    private final RegionToken writable;

    /** Also runs the batch once, so that the keys are known. */
    Transfers(Ends ends) throws InterruptedException {
        this.ends = ends;
        theirSource = ends.random(BYTES_EACH_WAY);
        theirSink = ends.blank(BYTES_EACH_WAY);
        ourSource = ends.random(BYTES_EACH_WAY);
        ourSink = ends.blank(BYTES_EACH_WAY);
        readable = ends.server.expose(theirSource, RegionAccess.READ).token();
        writable = ends.server.expose(theirSink, RegionAccess.WRITE).token();
        ends.settle();
        start().assertAllArrive();
    }

    Transfers start() {
        futures.clear();
        theirSink.fill((byte) 0);
        ourSink.fill((byte) 0);
        for (long offset = 0; offset < BYTES_EACH_WAY; offset += BLOCK_BYTES) {
            futures.add(ends.client.readRemote(readable, offset, ourSink.asSlice(offset, BLOCK_BYTES)));
            futures.add(ends.client.writeRemote(writable, offset, ourSource.asSlice(offset, BLOCK_BYTES)));
        }
        return this;
    }

    void assertAllArrive() throws InterruptedException {
        for (ChannelFuture future : futures) {
            Await.result(future);
        }
        Ends.assertSame(ourSink, theirSource);
        Ends.assertSame(theirSink, ourSource);
    }

    /** Each may fail, but one that succeeded moved its bytes, and none touches our memory afterwards. */
    void assertAllEnd() throws Exception {
        Await.until("every transfer has ended", () -> futures.stream().allMatch(ChannelFuture::isDone));
        for (int block = 0; block < BLOCKS; block++) {
            long offset = (long) block * BLOCK_BYTES;
            if (futures.get(2 * block).isSuccess()) {
                Ends.assertSame(ourSink.asSlice(offset, BLOCK_BYTES), theirSource.asSlice(offset, BLOCK_BYTES));
            }
            if (futures.get(2 * block + 1).isSuccess()) {
                Ends.assertSame(theirSink.asSlice(offset, BLOCK_BYTES), ourSource.asSlice(offset, BLOCK_BYTES));
            }
        }
        assertThat(futures).allMatch(future -> future.isSuccess() || future.cause() instanceof IOException);
        ourSink.fill((byte) 0);
        Ends.idle();
        Ends.assertBlank(ourSink);
    }
}
