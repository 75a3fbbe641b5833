package dev.nettyrdma.examples.bw;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.net.Transport;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The verify mode must be able to fail. */
class VerifyTest {
    @Test
    void thePatternDoesNotDependOnHowTheStreamIsCut() {
        ByteBuf whole = BwProtocol.fill(Unpooled.wrappedBuffer(new byte[100]).clear(), 7, 0, 100);
        for (int cut = 0; cut < 100; cut++) {
            assertThat(BwProtocol.check(whole.slice(cut, 100 - cut), 7, cut)).isEqualTo(BwProtocol.INTACT);
            assertThat(BwProtocol.fill(Unpooled.wrappedBuffer(new byte[100]).clear(), 7, cut, 100 - cut))
                    .isEqualTo(whole.slice(cut, 100 - cut));
        }
    }

    @ParameterizedTest
    @CsvSource({
        "true, false, the server got a wrong byte at offset 1003",
        "false, true, the server got 1003 of 1048576 bytes",
    })
    void damageOnTheWayIsReported(boolean flip, boolean truncate, String message) throws Exception {
        ChannelInboundHandlerAdapter damage = new ChannelInboundHandlerAdapter() {
            private long toGo = BwProtocol.HEADER_BYTES + 1003;

            @Override
            public void channelRead(ChannelHandlerContext ctx, Object msg) {
                ByteBuf data = (ByteBuf) msg;
                int length = data.readableBytes();
                int index = data.readerIndex() + Math.clamp(toGo, 0, length);
                if (truncate) {
                    data.writerIndex(index);
                } else if (flip && toGo >= 0 && toGo < length) {
                    data.setByte(index, data.getByte(index) ^ 1);
                }
                toGo -= length;
                ctx.fireChannelRead(data);
            }
        };
        try (Node node = new Node(Transport.EPOLL, List.of(), 1)) {
            Channel listener = node.listen(
                    new InetSocketAddress("127.0.0.1", 0), pipeline -> pipeline.addLast(damage, new SinkHandler()));
            SourceHandler source = new SourceHandler(1 << 20, Duration.ZERO, true);
            node.connect(listener.localAddress(), source);
            assertThatThrownBy(() -> source.progress().await()).hasRootCauseMessage(message);
        }
    }
}
