package dev.nettyrdma.trunk;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;

/** Connections between the two loops of a rig, each with bytes of its own in both directions. */
abstract class Streams {
    static final int KIB = 1 << 10;
    static final int MIB = 1 << 20;

    final Lane lane;
    Rig rig;
    private int seeds;

    Streams(Lane lane) {
        this.lane = lane;
    }

    final class Stream {
        final Traffic up = new Traffic(++seeds);
        final Traffic down = new Traffic(++seeds);
        final Checker atServer = new Checker(up);
        final Checker atClient = new Checker(down);
        final RdmaSocketChannel client;
        final RdmaSocketChannel server;
        private final List<ChannelFuture> writes = new ArrayList<>();

        Stream() throws Exception {
            Rig.Pair pair = rig.pair(atClient, atServer);
            client = pair.client();
            server = pair.server();
            assertStayed();
        }

        /** Starts to send so much both ways. Once only. */
        Stream start(long bytes) {
            writes.add(up.write(client, bytes, 256 * KIB));
            writes.add(down.write(server, bytes, 256 * KIB));
            return this;
        }

        void finish(long bytes) throws Exception {
            atServer.awaitBytes(bytes);
            atClient.awaitBytes(bytes);
            for (ChannelFuture write : writes) {
                Await.result(write);
            }
            assertThat(List.of(atServer.bytes(), atClient.bytes())).containsOnly(bytes);
            assertThat(List.of(atServer.ended, atClient.ended)).noneMatch(CompletableFuture::isDone);
        }

        /** Sends a little more both ways. Not together with {@link #start}. */
        void exchange() throws Exception {
            long offset = atServer.bytes();
            client.writeAndFlush(up.buffer(client.alloc(), offset, 100));
            server.writeAndFlush(down.buffer(server.alloc(), offset, 100));
            finish(offset + 100);
        }

        void assertStayed() {
            assertThat(List.of(client.lane(), server.lane())).containsOnly(lane);
            assertThat(atClient.switches).isEmpty();
            assertThat(atServer.switches).isEmpty();
        }

        String trunk() {
            return trunkOf(client);
        }
    }

    static String trunkOf(Channel channel) {
        return ((RdmaSocketChannel) channel).laneDetails().get("trunk");
    }

    final void rig(String... more) {
        List<String> settings = settings(more);
        rig = new Rig(settings, settings);
    }

    final List<String> settings(String... more) {
        List<String> settings = new ArrayList<>(List.of("lanes=" + lane.label() + ",tcp"));
        settings.addAll(List.of(more));
        return settings;
    }

    /** Opens connections, and checks that they share one trunk. */
    final List<Stream> open(int count) throws Exception {
        List<Stream> streams = new ArrayList<>();
        while (streams.size() < count) {
            streams.add(new Stream());
        }
        assertThat(streams.stream().map(Stream::trunk).distinct())
                .singleElement()
                .isNotNull();
        return streams;
    }

    /** Stops a channel's loop until the result is run. */
    static Runnable stall(Channel channel) throws InterruptedException {
        CompletableFuture<Void> stalled = new CompletableFuture<>();
        CompletableFuture<Void> resumed =
                new CompletableFuture<Void>().orTimeout(2L * Await.LIMIT_SECONDS, TimeUnit.SECONDS);
        channel.eventLoop().execute(() -> {
            stalled.complete(null);
            resumed.join();
        });
        Await.result(stalled);
        return () -> resumed.complete(null);
    }

    @AfterEach
    final void closeRig() {
        if (rig != null) {
            rig.close();
        }
    }
}
