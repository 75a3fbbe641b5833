package dev.nettyrdma.internal.lane.rc;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import io.netty.channel.ChannelFuture;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;

/** A connection that writes until told to finish, and checks every byte that is echoed: any fault lands mid-stream. */
final class EchoStream {
    private static final int WRITES_PER_FLUSH = 4;

    final RdmaSocketChannel client;
    final RdmaSocketChannel server;
    final Checker checker;

    private final Traffic traffic;
    private final SplittableRandom random;
    private final CompletableFuture<Long> written = new CompletableFuture<>();
    private volatile boolean finishing;
    private long offset;

    EchoStream(Rig rig, long seed) throws InterruptedException {
        traffic = new Traffic(seed);
        random = new SplittableRandom(seed);
        checker = new Checker(traffic);
        Rig.Pair pair = rig.pair(checker, new Echo());
        client = pair.client();
        server = pair.server();
        client.eventLoop().execute(this::write);
    }

    /** Waits until both ends are on a lane, and that many more bytes have come back on it. */
    void awaitFlow(Lane lane, long bytes) throws Exception {
        Await.until(
                "the stream is on " + lane, () -> (client.lane() == lane && server.lane() == lane) || !client.isOpen());
        checker.awaitBytes(checker.bytes() + bytes);
        assertThat(client.lane()).isEqualTo(lane);
    }

    /** Waits until the application has seen that many switches, and returns the last. */
    LaneSwitchEvent awaitSwitch(int number) throws Exception {
        Await.until("switch " + number + " has come", () -> checker.switches.size() >= number || !client.isOpen());
        assertThat(checker.switches).hasSizeGreaterThanOrEqualTo(number);
        return checker.switches.get(number - 1);
    }

    List<Lane> lanes() {
        return checker.switches.stream().map(LaneSwitchEvent::to).toList();
    }

    /** Stops writing, and checks that exactly what was written came back. */
    void finish() throws Exception {
        finishing = true;
        long total = Await.result(written);
        checker.awaitBytes(total);
        Await.result(client.close());
        assertThat(Await.result(checker.ended)).isEqualTo(total);
    }

    private void write() {
        ChannelFuture last = null;
        for (int i = 0; i < WRITES_PER_FLUSH; i++) {
            int length = 1 + random.nextInt(1 << (6 + random.nextInt(12)));
            last = client.write(traffic.buffer(client.alloc(), offset, length));
            offset += length;
        }
        client.flush();
        last.addListener(result -> {
            if (!result.isSuccess()) {
                written.completeExceptionally(result.cause());
            } else if (finishing) {
                written.complete(offset);
            } else {
                client.eventLoop().execute(this::write);
            }
        });
    }
}
