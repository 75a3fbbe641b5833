package dev.nettyrdma.direct;

import static dev.nettyrdma.RegionAccess.READ;
import static dev.nettyrdma.RegionAccess.READ_WRITE;
import static dev.nettyrdma.RegionAccess.WRITE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.ExposedRegion;
import dev.nettyrdma.RdmaArena;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.RegionAccess;
import dev.nettyrdma.RegionToken;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelOption;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel.MapMode;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Remote reads and writes behave the same on every lane; only the counters tell who moved the bytes. */
abstract class OneSidedContract extends Ends {
    private static final String NO_REGION = "no such region";
    private static final String OUT_OF_RANGE = "outside the region";
    private static final String DENIED = "not exposed for that kind of access";

    OneSidedContract(Fabric fabric) {
        super(fabric);
    }

    @Test
    void aTokenWorksAsSoonAsAnotherThreadHasExposedItsRegion() throws Exception {
        connect();
        MemorySegment theirs = random(KIB);
        MemorySegment sink = blank(KIB);

        for (int i = 0; i < (Await.IN_GUEST ? 5 : 200); i++) {
            mark();
            ExposedRegion region = server.expose(theirs, READ);
            Await.result(client.readRemote(region.token(), 0, sink));
            assertMoved(KIB, fabric.canRead());
            Await.result(region.revoke());
        }
    }

    @Test
    void readsAndWritesOfAnySizeMoveExactlyTheirBytes() throws Exception {
        connect();
        MemorySegment theirs = blank(MIB);
        ByteBuf wire = expose(theirs, READ_WRITE).token().writeTo(Unpooled.buffer());
        assertThat(wire.readableBytes()).isEqualTo(RegionToken.BYTES);
        RegionToken token = RegionToken.readFrom(wire);
        wire.release();
        MemorySegment source = random(MIB);
        MemorySegment sink = blank(MIB);

        for (int bytes : List.of(0, 1, 32 * KIB - 1, 32 * KIB, 32 * KIB + 1, MIB - 3)) {
            mark();
            Await.result(client.writeRemote(token, 3, source.asSlice(1, bytes)));
            assertMoved(bytes, fabric.canWrite());
            assertBlank(theirs.asSlice(0, 3));
            assertSame(theirs.asSlice(3, bytes), source.asSlice(1, bytes));
            assertBlank(theirs.asSlice(3 + bytes));

            mark();
            Await.result(client.readRemote(token, 3, sink.asSlice(0, bytes)));
            assertMoved(bytes, fabric.canRead());
            assertSame(sink.asSlice(0, bytes), source.asSlice(1, bytes));
            assertBlank(sink.asSlice(bytes));
        }
        assertThat(atServer.bytes() + atClient.bytes()).isZero();
        assertStayedOnTheLane();
    }

    @Test
    void aMappedFileIsReadInEitherDirection(@TempDir Path directory) throws Exception {
        connect();
        MemorySegment content = random(300_001);
        Path file = Files.write(directory.resolve("file"), content.toArray(ValueLayout.JAVA_BYTE));
        MemorySegment mapped = own(new RdmaArena()).map(file, MapMode.READ_ONLY, 1, 300_000);
        RegionToken token = client.expose(mapped, READ).token();
        MemorySegment sink = blank(300_000);
        mark();

        Await.result(server.readRemote(token, 0, sink));

        assertSame(sink, content.asSlice(1));
        assertMoved(300_000, fabric.canRead());
    }

    @Test
    void otherArenasMemoryGoesByMessagesUnlessItHasAHandle() throws Exception {
        connect();
        Arena arena = foreignArena();
        MemorySegment foreign = randomize(arena.allocate(100_000));
        MemorySegment ours = blank(100_000);
        Await.result(client.readRemote(expose(foreign, READ).token(), 0, ours));
        assertSame(ours, foreign);

        MemorySegment foreignSink = arena.allocate(100_000);
        Await.result(client.readRemote(expose(ours, READ).token(), 0, foreignSink));
        assertSame(foreignSink, foreign);
        assertMoved(200_000, false);

        RdmaArena.Handle handle = RdmaArena.register(foreign);
        RegionToken token = expose(foreign, READ).token();
        mark();
        Await.result(client.readRemote(token, 0, ours.fill((byte) 0)));
        assertSame(ours, foreign);
        assertMoved(100_000, fabric.canRead());

        Await.result(handle.closeAsync());
        assertRefused(client.readRemote(token, 0, ours), NO_REGION);
    }

    @Test
    void aBadTokenRangeOrPermissionFailsOnlyItsOwnFuture() throws Exception {
        connect();
        MemorySegment around = blank(300_000);
        RegionToken readOnly = expose(random(100_000), READ).token();
        RegionToken writeOnly = expose(around.asSlice(100_000, 100_000), WRITE).token();
        MemorySegment source = random(70_000);
        MemorySegment sink = blank(70_000);

        RegionToken unknown = new RegionToken(readOnly.id() + 1, 100_000);
        assertRefused(client.readRemote(unknown, 0, sink), NO_REGION);
        assertRefused(client.writeRemote(unknown, 0, source), NO_REGION);
        assertRefused(server.readRemote(readOnly, 0, sink), NO_REGION);
        assertRefused(client.readRemote(writeOnly, 0, sink), DENIED);
        assertRefused(client.writeRemote(readOnly, 0, source), DENIED);
        for (long offset : List.of(-1L, 30_001L, 1L << 32, Long.MAX_VALUE - 70_000)) {
            assertRefused(client.readRemote(readOnly, offset, sink), OUT_OF_RANGE);
            assertRefused(client.readRemote(overstated(readOnly), offset, sink), OUT_OF_RANGE);
            assertRefused(client.writeRemote(overstated(writeOnly), offset, source), OUT_OF_RANGE);
        }
        assertBlank(around);
        assertBlank(sink);

        Await.result(client.writeRemote(writeOnly, 30_000, source));
        assertSame(around.asSlice(130_000, 70_000), source);
        assertStayedOnTheLane();
    }

    @Test
    void aTokenIsGoodOnlyOnItsOwnConnection() throws Exception {
        connect();
        RegionToken token = expose(random(100), READ).token();
        Await.result(client.readRemote(token, 0, blank(100)));

        RdmaSocketChannel another =
                rig.pair(new Checker(TRAFFIC), new Checker(TRAFFIC)).client();

        assertRefused(another.readRemote(token, 0, blank(100)), NO_REGION);
    }

    @Test
    void aFenceOrdersWhatComesBeforeAndAfterIt() throws Exception {
        connect();
        MemorySegment theirs = blank(200_000);
        RegionToken token = expose(theirs, READ_WRITE).token();
        // This one goes by messages, and the rest, where there is one, through the adapter.
        MemorySegment slow = randomize(foreignArena().allocate(200_000));
        MemorySegment fast = random(200_000);
        MemorySegment between = blank(200_000);
        Await.result(client.fence());
        Await.result(client.readRemote(token, 0, between));

        Runnable resume = stall(server);
        ChannelFuture first = client.writeRemote(token, 0, slow);
        ChannelFuture refused = client.readRemote(new RegionToken(token.id() + 1, 1), 0, blank(1));
        ChannelFuture fence = client.fence();
        CompletableFuture<Boolean> earlierWereDone = new CompletableFuture<>();
        fence.addListener(_ -> earlierWereDone.complete(first.isDone() && refused.isDone()));
        ChannelFuture read = client.readRemote(token, 0, between);
        client.fence();
        ChannelFuture last = client.writeRemote(token, 0, fast);
        idle();
        assertThat(List.of(fence, read, last)).noneMatch(ChannelFuture::isDone);
        resume.run();

        Await.result(last);
        assertThat(fence.isSuccess() && Await.result(earlierWereDone)).isTrue();
        assertSame(between, slow);
        assertSame(theirs, fast);
    }

    @Test
    void manyTransfersShareTheConnectionWithAStreamThatIsPaused() throws Exception {
        connect("window=64KiB", "sendBuffer=64KiB");
        server.config().setAutoRead(false);
        client.config().setAutoRead(false);
        ChannelFuture stuck = client.writeAndFlush(next(ByteBufAllocator.DEFAULT, MIB));
        MemorySegment source = random(300_000);
        MemorySegment theirs = blank(300_000);
        MemorySegment sink = blank(300_000);
        RegionToken token = expose(theirs, READ_WRITE).token();

        List<ChannelFuture> futures = new ArrayList<>();
        for (int offset = 0; offset < 300_000; offset += 2_000) {
            futures.add(client.writeRemote(token, offset, source.asSlice(offset, 2_000)));
        }
        client.fence();
        for (int offset = 0; offset < 300_000; offset += 2_000) {
            futures.add(client.readRemote(token, offset, sink.asSlice(offset, 2_000)));
        }
        Await.result(client.fence());

        assertThat(futures).allMatch(ChannelFuture::isSuccess);
        assertSame(sink, source);
        assertThat(stuck.isDone()).isFalse();
        server.config().setAutoRead(true);
        atServer.awaitBytes(MIB);
        assertStayedOnTheLane();
    }

    @Test
    void afterARevokeTheMemoryIsNotTouched() throws Exception {
        connect();
        MemorySegment theirs = blank(128 * KIB);
        MemorySegment source = random(128 * KIB);
        ExposedRegion region = expose(theirs, READ_WRITE);
        Await.result(client.writeRemote(region.token(), 0, source));
        List<ChannelFuture> racing = new ArrayList<>();
        for (int i = 0; i < 20; i++) {
            racing.add(client.writeRemote(region.token(), 0, source));
        }

        Await.result(region.revoke());
        theirs.fill((byte) 0);

        Await.result(client.fence());
        assertThat(racing)
                .allMatch(
                        write -> write.isSuccess() || write.cause().getMessage().contains(NO_REGION));
        assertRefused(client.writeRemote(region.token(), 0, source), NO_REGION);
        assertRefused(client.readRemote(region.token(), 0, blank(1)), NO_REGION);
        assertBlank(theirs);
        assertThat(region.revoke().isSuccess()).isTrue();
        assertStayedOnTheLane();
    }

    @Test
    void aRevokeDoesNotWaitForAStoppedPeer() throws Exception {
        connect();
        MemorySegment theirs = blank(1_000);
        ExposedRegion region = expose(theirs, READ_WRITE);
        Await.result(client.readRemote(region.token(), 0, blank(1_000)));
        Runnable resume = stall(client);
        // It starts with the key that the peer has not yet been told to give up.
        ChannelFuture late = client.writeRemote(region.token(), 0, random(1_000));

        Await.result(region.revoke());
        resume.run();

        assertRefused(late, NO_REGION);
        assertBlank(theirs);
        send(next(ByteBufAllocator.DEFAULT, 100_000));
    }

    @ParameterizedTest(name = "ours={0}")
    @ValueSource(booleans = {true, false})
    void closingTheArenaRevokesItsRegions(boolean ours) throws Exception {
        connect();
        Arena arena = ours ? ownUnlessClosed(new RdmaArena()) : foreignArena();
        MemorySegment content = random(128 * KIB);
        ExposedRegion region = expose(arena.allocate(128 * KIB).copyFrom(content), READ);
        Await.result(client.readRemote(region.token(), 0, blank(1)));
        MemorySegment sinks = blank(8 * 128 * KIB);
        List<ChannelFuture> racing = new ArrayList<>();
        for (int i = 0; i < 8; i++) {
            racing.add(client.readRemote(region.token(), 0, sinks.asSlice(i * 128L * KIB, 128 * KIB)));
        }

        arena.close();

        Await.result(client.fence());
        for (int i = 0; i < racing.size(); i++) {
            if (racing.get(i).isSuccess()) {
                assertSame(sinks.asSlice(i * 128L * KIB, 128 * KIB), content);
            } else {
                assertRefused(racing.get(i), NO_REGION);
            }
        }
        Await.until(
                "reads fail",
                () -> !client.readRemote(region.token(), 0, sinks.asSlice(0, 1))
                        .await()
                        .isSuccess());
        assertRefused(client.readRemote(region.token(), 0, blank(1)), NO_REGION);
        assertStayedOnTheLane();
    }

    @Test
    void closingTheLocalArenaFailsItsTransfers() throws Exception {
        connect();
        MemorySegment theirs = random(100_000);
        RegionToken token = expose(theirs, READ_WRITE).token();
        RdmaArena arena = ownUnlessClosed(new RdmaArena());
        Runnable resume = stall(server);
        ChannelFuture read = client.readRemote(token, 0, arena.allocate(100_000));
        client.fence();
        ChannelFuture write = client.writeRemote(token, 0, arena.allocate(100_000));
        idle();

        arena.close();
        resume.run();

        assertRefused(read, "arena was closed");
        assertRefused(write, "arena was closed");
        Await.result(client.readRemote(token, 0, blank(1)));
        assertStayedOnTheLane();
    }

    @Test
    void tokensAndTransfersOutliveLaneSwitches() throws Exception {
        connect();
        Transfers transfers = new Transfers(this);
        for (var lane : List.of(fabric.other(), fabric.lane())) {
            ChannelFuture switched = client.switchLane(lane);
            do {
                transfers.start().assertAllArrive();
            } while (!switched.isDone());
            Await.result(switched);
            awaitLane(lane);
        }

        mark();
        transfers.start().assertAllArrive();
        int ways = (fabric.canRead() ? 1 : 0) + (fabric.canWrite() ? 1 : 0);
        assertThat(count(Counter.RDMA_BYTES)).isEqualTo((long) ways * Transfers.BYTES_EACH_WAY);
    }

    @ParameterizedTest(name = "initiator={0}")
    @ValueSource(booleans = {true, false})
    void tokensAndTransfersOutliveAMoveToAnotherLoop(boolean initiator) throws Exception {
        connect();
        Transfers transfers = new Transfers(this).start();
        RdmaSocketChannel moving = initiator ? client : server;

        Await.result(moving.deregister());
        Await.result((initiator ? rig.serverGroup : rig.clientGroup).register(moving));

        transfers.assertAllArrive();
        awaitLane(fabric.lane());
        transfers.start().assertAllArrive();
    }

    @Test
    void transfersGoOnAfterBothStreamsHaveEnded() throws Exception {
        connect();
        Transfers transfers = new Transfers(this).start();

        Await.result(client.shutdownOutput());
        Await.result(server.shutdownOutput());

        transfers.assertAllArrive();
        assertThat(Await.result(atServer.ended) + Await.result(atClient.ended)).isZero();
        transfers.start().assertAllArrive();
        assertStayedOnTheLane();
    }

    @ParameterizedTest
    @ValueSource(strings = {"initiator", "owner", "initiator resets", "owner resets"})
    void aCloseEndsEveryTransferAndRevokesEveryRegion(String who) throws Exception {
        connect();
        MemorySegment memory = foreignArena().allocate(100);
        RdmaArena.Handle handle = RdmaArena.register(memory);
        ExposedRegion region = expose(memory, READ);
        RegionToken token = region.token();
        Await.result(client.readRemote(token, 0, blank(100)));
        RdmaSocketChannel closing = who.startsWith("owner") ? server : client;
        closing.config().setOption(ChannelOption.SO_LINGER, who.endsWith("resets") ? 0 : -1);
        Transfers transfers = new Transfers(this).start();

        Await.result(closing.close());

        transfers.assertAllEnd();
        Await.result(client.close());
        Await.result(server.close());
        assertThat(region.revoke().isSuccess()).isTrue();
        Await.result(handle.closeAsync());
        assertThat(Await.failure(client.readRemote(token, 0, blank(100)))).isInstanceOf(ClosedChannelException.class);
        assertThat(Await.failure(client.fence())).isInstanceOf(ClosedChannelException.class);
    }

    @Test
    void anOwnerThatClosesUnderATransferStillDeliversItsStream() throws Exception {
        connect("lanes=" + fabric.lane().label());
        Transfers transfers = new Transfers(this);
        Runnable resume = stall(client);
        ChannelFuture written = server.writeAndFlush(TRAFFIC.buffer(ByteBufAllocator.DEFAULT, 0, MIB));
        ChannelFuture closed = server.close();
        Await.until("it is closing", () -> !server.isOpen());
        transfers.start();

        resume.run();

        Await.result(written);
        assertThat(Await.result(atClient.ended)).isEqualTo(MIB);
        Await.result(closed);
        transfers.assertAllEnd();
        assertStayedOnTheLane();
    }

    private ExposedRegion expose(MemorySegment memory, RegionAccess access) throws InterruptedException {
        ExposedRegion region = server.expose(memory, access);
        // A token that is written to the channel follows its exposure; these take a short cut.
        settle();
        return region;
    }

    private void assertMoved(long bytes, boolean byAdapter) {
        assertThat(count(Counter.RDMA_BYTES)).as("by the adapter").isEqualTo(byAdapter ? bytes : 0);
        assertThat(count(Counter.EMULATED_BYTES)).as("by messages").isEqualTo(byAdapter ? 0 : bytes);
    }

    private static void assertRefused(ChannelFuture future, String why) throws Exception {
        assertThat(Await.failure(future)).isInstanceOf(IOException.class).hasMessageContaining(why);
    }

    private static RegionToken overstated(RegionToken token) {
        return new RegionToken(token.id(), Long.MAX_VALUE);
    }
}
