package dev.nettyrdma.faults;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Pause;
import dev.nettyrdma.testing.RailCounts;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.DefaultFileRegion;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Writes of a client that has moved to a link, while the server has stopped before it acknowledged the socket's bytes. */
class LeavingTheSocketTest {
    private static final int MIB = 1 << 20;
    private static final Traffic TRAFFIC = new Traffic(3);

    private final Checker atServer = new Checker(TRAFFIC);
    private final CompletableFuture<Void> serverStopped = limited();
    private final CompletableFuture<Void> serverResumes = limited();
    private final Rig rig = new Rig("lanes=tcp,shm", "window=4MiB");
    private RdmaSocketChannel client;
    private long writtenBytes;

    private static CompletableFuture<Void> limited() {
        return new CompletableFuture<Void>().orTimeout(2L * Await.LIMIT_SECONDS, TimeUnit.SECONDS);
    }

    @BeforeEach
    void switchAheadOfTheServer() throws Exception {
        // With a trunk to join, the server commits as soon as it has the request.
        Await.result(rig.pair(new Echo(), new Echo()).client().switchLane(Lane.SHM));
        Rig.Pair pair = rig.pair(new Checker(TRAFFIC), atServer);
        client = pair.client();
        pair.server().pipeline().addFirst(new ChannelInboundHandlerAdapter() {
            @Override
            public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
                if (event instanceof LaneSwitchEvent) {
                    serverStopped.complete(null);
                    serverResumes.join();
                }
            }
        });

        Pause serverPause = new Pause(pair.server().eventLoop());
        Await.result(onClientLoop(() -> {
            ChannelFuture switched = client.switchLane(Lane.SHM);
            // It comes after the request, so the commit does not acknowledge it.
            write(1);
            serverPause.close();
            serverStopped.join();
            return switched;
        }));
        assertThat(client.lane()).isEqualTo(Lane.SHM);
    }

    @AfterEach
    void close() {
        serverResumes.complete(null);
        rig.close();
    }

    @Test
    void smallOnesCompleteInTheirFlush() throws Exception {
        RailCounts counts = new RailCounts();
        for (int i = 0; i < 10; i++) {
            assertThat(onClientLoop(() -> write(100).isSuccess())).isTrue();
        }

        // The kernel has them, so they would outlive this process.
        assertThat(counts.of(Lane.TCP, Counter.BYTES_SENT)).isEqualTo(1000);
        assertAllArrivesAndTheLinkTakesOver();
    }

    @Test
    void aFileCompletesInItsFlush(@TempDir Path directory) throws Exception {
        byte[] bytes = new byte[300];
        TRAFFIC.fill(Unpooled.wrappedBuffer(bytes).clear(), writtenBytes, bytes.length);
        writtenBytes += bytes.length;
        DefaultFileRegion region = new DefaultFileRegion(
                Files.write(directory.resolve("file"), bytes).toFile(), 0, bytes.length);

        assertThat(onClientLoop(() -> client.writeAndFlush(region).isSuccess())).isTrue();

        assertAllArrivesAndTheLinkTakesOver();
    }

    @Test
    void aLargeOneCompletesAndLeavesMostOfItselfToTheLink() throws Exception {
        RailCounts counts = new RailCounts();

        Await.result(write(MIB));

        assertThat(atServer.bytes()).isZero();
        assertAllArrivesAndTheLinkTakesOver();
        assertThat(counts.of(Lane.TCP, Counter.BYTES_SENT)).isEqualTo(64 * 1024);
    }

    @Test
    void smallOnesNeedNotFindOutAgainThatThePeerHasStopped() throws Exception {
        Await.result(write(MIB));

        assertThat(onClientLoop(() -> write(100).isSuccess())).isTrue();

        assertAllArrivesAndTheLinkTakesOver();
    }

    @Test
    void aCloseLosesNothing() throws Exception {
        write(1000);
        ChannelFuture large = write(MIB);
        ChannelFuture closed = client.close();
        Await.result(large);

        serverResumes.complete(null);

        Await.result(closed);
        assertThat(Await.result(atServer.ended)).isEqualTo(writtenBytes);
    }

    private void assertAllArrivesAndTheLinkTakesOver() throws Exception {
        serverResumes.complete(null);
        atServer.awaitBytes(writtenBytes);
        RailCounts counts = new RailCounts();

        Await.result(write(4 * MIB));

        atServer.awaitBytes(writtenBytes);
        assertThat(counts.of(Lane.SHM, Counter.BYTES_RECEIVED)).isGreaterThan(3L * MIB);
    }

    private ChannelFuture write(int bytes) {
        writtenBytes += bytes;
        return client.writeAndFlush(TRAFFIC.buffer(client.alloc(), writtenBytes - bytes, bytes));
    }

    private <T> T onClientLoop(Callable<T> call) throws InterruptedException {
        return Await.result(client.eventLoop().submit(call));
    }
}
