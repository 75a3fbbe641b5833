package dev.nettyrdma.examples.net;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.netty.channel.Channel;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@Timeout(60)
class NodeTest {
    @ParameterizedTest
    @CsvSource({"RDMA, true", "EPOLL, true", "IO_URING, false"})
    void closeEndsEveryChannelAndSparesOnlyTheLoopsOfIoUring(Transport transport, boolean loopsEnd) throws Exception {
        assumeTrue(transport != Transport.IO_URING || transport.unavailabilityCause() == null, "no io_uring here");
        Node node = new Node(transport, List.of(), 1);
        List<Channel> channels;
        try (node) {
            var accepted = new CompletableFuture<Channel>();
            Channel listener = node.listen(
                    new InetSocketAddress("127.0.0.1", 0), pipeline -> accepted.complete(pipeline.channel()));
            Channel client = node.connect(listener.localAddress(), new ChannelInboundHandlerAdapter());
            channels = List.of(listener, client, accepted.get());
            assertThat(channels).allMatch(Channel::isOpen);
        }
        assertThat(channels).noneMatch(Channel::isOpen);
        assertThat(node.group().isShuttingDown()).isEqualTo(loopsEnd);
    }
}
