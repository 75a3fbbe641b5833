package dev.nettyrdma.promises;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.RdmaChannelOption;
import io.netty.channel.Channel;
import io.netty.channel.epoll.EpollChannelOption;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The peer timeout reaches the socket of a connection that carries frames. Epoll's options read it from the kernel. */
abstract class PeerTimeoutContract extends TransportCase {
    private final Sink far = new Sink();

    @ParameterizedTest
    @ValueSource(ints = {0, 8, 3600})
    void aChildOptionOverridesTheListeners(int seconds) throws Exception {
        loops.server
                .option(RdmaChannelOption.PEER_TIMEOUT, Duration.ofSeconds(90))
                .childOption(RdmaChannelOption.PEER_TIMEOUT, Duration.ofSeconds(seconds));

        loops.connectTo(far);

        assertOnSocket(far.channel(), seconds);
    }

    @Test
    void itCanBeChangedOnAnActiveChannel() throws Exception {
        Channel channel = loops.connectTo(far);

        loops.onClientLoop(() -> channel.config().setOption(RdmaChannelOption.PEER_TIMEOUT, Duration.ofSeconds(500)));

        assertOnSocket(channel, 500);
    }

    @Test
    void epollsOwnOptionsWinOverIt() throws Exception {
        loops.server
                .childOption(EpollChannelOption.TCP_KEEPIDLE, 7)
                .childOption(RdmaChannelOption.PEER_TIMEOUT, Duration.ofSeconds(500));

        loops.connectTo(far);

        assertThat(far.channel().config().getOption(EpollChannelOption.TCP_KEEPIDLE))
                .isEqualTo(7);
        assertThat(far.channel().config().getOption(EpollChannelOption.TCP_USER_TIMEOUT))
                .isEqualTo(500_000);
    }

    private static void assertOnSocket(Channel channel, int seconds) {
        assertThat(channel.config().getOption(EpollChannelOption.TCP_USER_TIMEOUT))
                .isEqualTo(seconds * 1000);
        if (seconds > 0) {
            assertThat(channel.config().getOption(EpollChannelOption.TCP_KEEPIDLE))
                    .isEqualTo(seconds / 2);
        }
    }
}
