package dev.nettyrdma.direct;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.nettyrdma.ExposedRegion;
import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaArena;
import dev.nettyrdma.RdmaByteBufAllocator;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.RegionAccess;
import dev.nettyrdma.RegionToken;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Rig;
import io.netty.buffer.ByteBufAllocator;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.NotYetConnectedException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/** What is refused before any lane takes part. */
class RefusalsTest extends Ends {
    private static final RegionToken TOKEN = new RegionToken(1, 100);

    RefusalsTest() {
        super(new Fabric(Lane.SHM, false, false));
    }

    @Test
    void aPlainConnectionRefusesOneSidedCallsAndCarriesOn() throws Exception {
        rig = new Rig("peers=none");
        CompletableFuture<RdmaSocketChannel> accepted = new CompletableFuture<>();
        var listener = rig.listen(child -> accepted.complete(
                (RdmaSocketChannel) child.pipeline().addLast(atServer).channel()));
        client = rig.connect(listener.localAddress(), atClient);
        client.writeAndFlush(next(ByteBufAllocator.DEFAULT, 100));
        server = Await.result(accepted);
        atServer.awaitBytes(100);

        for (RdmaSocketChannel end : List.of(client, server)) {
            assertThat(end.lane()).isEqualTo(Lane.PLAIN);
            assertThatThrownBy(() -> end.expose(blank(100), RegionAccess.READ))
                    .isInstanceOf(UnsupportedOperationException.class)
                    .hasMessageContaining("PLAIN");
            for (var future :
                    List.of(end.readRemote(TOKEN, 0, blank(1)), end.writeRemote(TOKEN, 0, blank(1)), end.fence())) {
                assertThat(Await.failure(future))
                        .isInstanceOf(UnsupportedOperationException.class)
                        .hasMessageContaining("PLAIN");
            }
        }
        send(next(own(RdmaByteBufAllocator.remotelyReadable(2 * MIB)), MIB));
    }

    @Test
    @SuppressWarnings("MustBeClosedChecker") // It is, after the test.
    void aSegmentThatCannotBeUsedIsRefusedWithTheReason() throws Exception {
        connect();
        Arena closed = foreignArena();
        Map<String, MemorySegment> bad = Map.of(
                "Java heap", MemorySegment.ofArray(new byte[10]),
                "null address", MemorySegment.NULL.reinterpret(10),
                "closed", closed.allocate(10),
                "confined", own(Arena.ofConfined()).allocate(10),
                "read-only", blank(10).asReadOnly());
        closed.close();

        for (var entry : bad.entrySet()) {
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> server.expose(entry.getValue(), RegionAccess.READ_WRITE))
                    .withMessageContaining(entry.getKey());
            assertThat(Await.failure(client.readRemote(TOKEN, 0, entry.getValue())))
                    .isInstanceOf(IllegalArgumentException.class)
                    .hasMessageContaining(entry.getKey());
        }
    }

    @Test
    void aChannelThatIsNotConnectedExposesNothingAndKeepsNothing() throws Exception {
        RdmaSocketChannel unregistered = new RdmaSocketChannel();
        own(unregistered.unsafe()::closeForcibly);
        MemorySegment memory = foreignArena().allocate(100);
        RdmaArena.Handle handle = RdmaArena.register(memory);

        ExposedRegion region = unregistered.expose(memory, RegionAccess.READ);

        assertThat(region.revoke().isSuccess()).isTrue();
        assertThat(unregistered.readRemote(TOKEN, 0, memory).cause()).isInstanceOf(NotYetConnectedException.class);
        assertThat(handle.closeAsync()).isDone();
    }

    @Test
    void aRevokeThatOvertakesItsExposureStillHolds() throws Exception {
        connect();
        CompletableFuture<ExposedRegion> exposed = new CompletableFuture<>();
        var revoked = server.eventLoop().submit(() -> Await.result(exposed).revoke());
        exposed.complete(server.expose(random(100), RegionAccess.READ));

        Await.result(Await.result(revoked));

        assertThat(Await.failure(client.readRemote(exposed.join().token(), 0, blank(100))))
                .hasMessageContaining("no such region");
    }

    @Test
    void offsetsBeyond4GiBAreNotCut() throws Exception {
        connect();
        MemorySegment huge = own(new RdmaArena()).allocate(5L << 30);
        RegionToken token = server.expose(huge, RegionAccess.READ_WRITE).token();
        MemorySegment source = random(1_000);
        MemorySegment sink = blank(1_000);
        settle();

        Await.result(client.writeRemote(token, (4L << 30) + 5, source));
        Await.result(client.readRemote(token, (4L << 30) + 5, sink));

        assertSame(huge.asSlice((4L << 30) + 5, 1_000), source);
        assertSame(sink, source);
        assertBlank(huge.asSlice(5, 1_000));
    }
}
