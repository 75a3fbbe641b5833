package dev.nettyrdma.direct;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.RdmaArena;
import dev.nettyrdma.RdmaByteBufAllocator;
import dev.nettyrdma.RegionAccess;
import dev.nettyrdma.RegionToken;
import dev.nettyrdma.internal.os.Pages;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.SimNic;
import dev.nettyrdma.testing.SimNic.Count;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelOption;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Events that come while work is inside the adapter, which only the simulated NIC can hold there. */
abstract class AdapterContract extends PausedMessage {
    /** What a connection survives. */
    enum Event {
        SWITCH,
        FAILURE,
        CLIENT_MOVES,
        SERVER_MOVES
    }

    AdapterContract(Fabric fabric) {
        super(fabric);
    }

    @Test
    void aLaneFailureUnderAPausedMessageLosesNothing() throws Exception {
        pauseInMidMessage();
        cause(Event.FAILURE);
        assertTheRestArrives();
    }

    @ParameterizedTest
    @EnumSource
    void aMessageSurvivesWithItsReadsOrSendsInTheAdapter(Event event) throws Exception {
        pauseInMidMessage();
        SimNic.holdSends();
        server.config().setAutoRead(true);
        awaitHeld();

        cause(event);

        assertTheRestArrives();
    }

    @ParameterizedTest
    @EnumSource
    void transfersSurviveInTheAdapter(Event event) throws Exception {
        connect();
        Transfers transfers = new Transfers(this);
        SimNic.holdSends();
        transfers.start();
        ChannelFuture fence = client.fence();
        awaitHeld();

        cause(event);

        Await.result(fence);
        assertThat(transfers.futures).allMatch(ChannelFuture::isDone);
        transfers.assertAllArrive();
        transfers.start().assertAllArrive();
    }

    @ParameterizedTest(name = "initiator={0}")
    @ValueSource(booleans = {true, false})
    void aResetEndsTransfersOnlyOnceTheAdapterHasLetGo(boolean initiator) throws Exception {
        connect();
        Transfers transfers = new Transfers(this);
        SimNic.holdSends();
        transfers.start();
        CompletableFuture<Boolean> doneAtFence = new CompletableFuture<>();
        client.fence()
                .addListener(
                        _ -> doneAtFence.complete(transfers.futures.stream().allMatch(ChannelFuture::isDone)));
        awaitHeld();

        var closing = initiator ? client : server;
        closing.config().setOption(ChannelOption.SO_LINGER, 0);
        Await.result(closing.close());
        Await.until("the client has heard of the reset", client::isInputShutdown);
        idle();
        SimNic.releaseSends();

        assertThat(Await.result(doneAtFence)).isTrue();
        transfers.assertAllEnd();
    }

    /** The simulator reports memory that is unmapped or deregistered under a work request. */
    @Test
    void memoryOutlivesItsChannelAndItsOwnerWhileTheAdapterHasIt() throws Exception {
        connect();
        RdmaByteBufAllocator allocator = own(new RdmaByteBufAllocator(MIB));
        RdmaArena arena = ownUnlessClosed(new RdmaArena());
        MemorySegment foreign = foreignArena().allocate(8 * KIB);
        RdmaArena.Handle handle = RdmaArena.register(foreign);
        ByteBuf pooled = next(allocator, 5_000);
        SimNic.holdSends();
        client.write(pooled);
        client.write(next(arena.allocate(5_000)));
        ChannelFuture last = client.writeAndFlush(next(foreign.asSlice(0, 5_000)));
        Await.until("all is posted", () -> count(Counter.ZERO_COPY_BYTES_SENT) == streamBytes);

        ChannelFuture closed = client.close();
        allocator.close();
        arena.close();
        CompletableFuture<Void> unused = handle.closeAsync();
        idle();
        assertThat(pooled.refCnt()).isPositive();
        assertThat(unused).isNotDone();

        SimNic.releaseSends();
        Await.result(last);
        Await.result(closed);
        assertThat(Await.result(atServer.ended)).isEqualTo(streamBytes);
        Await.result(unused);
        Await.until("the buffer is released", () -> pooled.refCnt() == 0);
    }

    @Test
    void aRegionIsRegisteredForItsOwnPagesOnlyAndUntilItIsRevoked() throws Exception {
        connect();
        MemorySegment theirs = random(MIB);
        MemorySegment sink = blank(100);
        Await.result(client.readRemote(exposeAndSettle(theirs.asSlice(0, 100)), 0, sink));
        long pinned = SimNic.count(Count.PINNED_BYTES);
        long registered = SimNic.count(Count.LIVE_MRS);

        var region = server.expose(theirs.asSlice(512 * KIB, 100), RegionAccess.READ);
        settle();
        Await.result(client.readRemote(region.token(), 0, sink));
        assertThat(SimNic.count(Count.LIVE_MRS) - registered).isEqualTo(fabric.canRead() ? 1 : 0);
        assertThat(SimNic.count(Count.PINNED_BYTES) - pinned).isEqualTo(fabric.canRead() ? Pages.PAGE_BYTES : 0);

        Await.result(region.revoke());
        assertThat(SimNic.count(Count.LIVE_MRS)).isEqualTo(registered);
    }

    @Test
    void aReceiverThatCannotRegisterIsSentWhatItCannotPull() throws Exception {
        connect();
        // One slab: the first message registers it, and is too small to be pulled.
        ByteBuf slab = readable.directBuffer(MESSAGE_BYTES);
        own(slab::release);
        send(fill(slab.retainedSlice(0, 8 * KIB).clear(), 8 * KIB));
        SimNic.failEveryCall("ibv_reg_mr", SimNic.ENOMEM);

        send(fill(slab.retain(), MESSAGE_BYTES));

        assertThat(count(Counter.ZERO_COPY_BYTES_SENT)).isEqualTo(streamBytes);
        assertThat(count(Counter.RDMA_BYTES)).isZero();
        assertStayedOnTheLane();
    }

    @Test
    void whenNothingMoreCanBeRegisteredEverythingIsCopied() throws Exception {
        connect("zeroCopyReceive=true");
        SimNic.failEveryCall("ibv_reg_mr", SimNic.ENOMEM);

        new Transfers(this);
        send(next(readable, MESSAGE_BYTES));

        assertThat(count(Counter.EMULATED_BYTES)).isEqualTo(2 * Transfers.BYTES_EACH_WAY);
        assertThat(count(Counter.COPIED_BYTES_SENT)).isEqualTo(MESSAGE_BYTES);
        assertStayedOnTheLane();
    }

    private RegionToken exposeAndSettle(MemorySegment memory) throws InterruptedException {
        RegionToken token = server.expose(memory, RegionAccess.READ).token();
        settle();
        return token;
    }

    private static void awaitHeld() throws Exception {
        Await.until("work is held", () -> SimNic.count(Count.HELD_SENDS) > 0);
        idle();
    }

    /** Afterwards nothing is held, so that what the old link left behind arrives late. */
    private void cause(Event event) throws Exception {
        switch (event) {
            case SWITCH -> switchTo(Lane.TCP);
            case FAILURE -> {
                SimNic.failAllQps();
                Await.until(
                        "the stream has left the lane",
                        () -> atClient.switches.stream()
                                .map(LaneSwitchEvent::to)
                                .anyMatch(Lane.TCP::equals));
            }
            case CLIENT_MOVES -> {
                Await.result(client.deregister());
                Await.result(rig.serverGroup.register(client));
            }
            case SERVER_MOVES -> {
                Await.result(server.deregister());
                Await.result(rig.clientGroup.register(server));
            }
        }
        idle();
        SimNic.releaseSends();
    }
}
