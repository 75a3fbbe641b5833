package dev.nettyrdma.dropin;

import static dev.nettyrdma.dropin.Recorder.bytes;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Rig;
import io.netty.bootstrap.Bootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import java.net.SocketAddress;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AutoClose;

/** A test that runs on the lane that its subclass names, with a rig that allows no other. */
abstract class LaneCase {
    static final int KIB = 1024;
    static final int MIB = 1 << 20;

    final Lane lane;
    final List<String> settings;

    @AutoClose
    final Rig rig;

    LaneCase(Lane lane) {
        this.lane = lane;
        settings = settingsFor(lane);
        rig = new Rig(settings, settings);
    }

    static List<String> settingsFor(Lane lane) {
        return lane == Lane.PLAIN ? List.of("peers=none", "plainGrace=1ms") : List.of("lanes=" + lane.label());
    }

    final Rig.Pair pair(ChannelHandler client, ChannelHandler server) throws Exception {
        CompletableFuture<RdmaSocketChannel> accepted = new CompletableFuture<>();
        Channel listener = rig.listen(child -> {
            child.pipeline().addLast(server);
            accepted.complete(child);
        });
        Rig.Pair pair = new Rig.Pair(rig.connect(listener.localAddress(), client), Await.result(accepted));
        Await.result(listener.close());
        assertThat(List.of(pair.client().lane(), pair.server().lane())).containsOnly(lane);
        return pair;
    }

    /** Connects, and sees some bytes come back from an echo server on the lane. */
    final RdmaSocketChannel echoThrough(Bootstrap client, SocketAddress address) throws Exception {
        Recorder recorder = new Recorder();
        Await.result(client.clone().handler(recorder).connect(address));
        recorder.channel().writeAndFlush(bytes("ping"));
        recorder.awaitText("ping");
        assertThat(recorder.channel().lane()).isEqualTo(lane);
        return recorder.channel();
    }
}
