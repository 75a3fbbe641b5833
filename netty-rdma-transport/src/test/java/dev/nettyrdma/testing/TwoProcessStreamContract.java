package dev.nettyrdma.testing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.RdmaSocketChannel;
import io.netty.channel.ChannelFuture;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The stream contract with the far end in a process of its own, and what only a second process can show. */
public abstract class TwoProcessStreamContract extends StreamContract {
    @Override
    protected Peer startPeer(List<String> settings) throws IOException {
        return Peer.inAReusedProcess(settings);
    }

    @Test
    @Tag("full")
    void exitingAsSoonAsTheCloseFutureCompletesLosesNothing() throws Exception {
        try (Rig rig = rig(allSettings());
                Peer peer = startPeer(allSettings())) {
            // The last window's worth is read only after the process has gone. Credit may lag by a quarter window.
            Checker checker = new Checker(new Traffic(21)).pausingAt(3 * MIB + MIB / 2);
            RdmaSocketChannel channel = rig.connect(peer.listen("lastWords 21 " + 5 * MIB), checker);

            assertThat(Await.result(peer.process().onExit()).exitValue()).isZero();
            channel.config().setAutoRead(true);

            assertThat(Await.result(checker.ended)).isEqualTo(5L * MIB);
            assertThat(channel.lane()).isEqualTo(lane());
        }
    }

    @Test
    void aKilledPeerClosesTheChannelAndFailsItsWaitingWrites() throws Exception {
        try (Rig rig = rig(allSettings());
                Peer peer = startPeer(allSettings())) {
            Checker checker = new Checker(new Traffic(23));
            RdmaSocketChannel channel = rig.connect(peer.listen("deaf"), checker);
            Await.result(channel.writeAndFlush(new Traffic(22).buffer(channel.alloc(), 0, MIB)));
            ChannelFuture waiting = channel.writeAndFlush(new Traffic(22).buffer(channel.alloc(), MIB, 8 * MIB));
            assertThat(channel.lane()).isEqualTo(lane());

            peer.kill();

            assertThat(channel.closeFuture().await(1, TimeUnit.SECONDS)).isTrue();
            assertThat(Await.failure(waiting)).isInstanceOf(IOException.class).hasMessageContaining("reset");
            assertThat(Await.failure(checker.ended))
                    .isInstanceOf(IOException.class)
                    .hasMessageContaining("reset");
            assertThat(checker.switches).isEmpty();
        }
    }
}
