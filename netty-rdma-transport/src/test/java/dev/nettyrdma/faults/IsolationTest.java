package dev.nettyrdma.faults;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.ScriptedPeer;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.DefaultFileRegion;
import io.netty.util.ReferenceCountUtil;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.WritableByteChannel;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The sockets of one loop share their buffers. One connection's bytes must never show on another. */
class IsolationTest {
    private static final String SECRET = "not for you! ";

    @Test
    void aFrameThatClaimsMoreThanItBringsIsNotFilledUp() throws Exception {
        try (Rig rig = new Rig("lanes=tcp");
                ScriptedPeer peer = ScriptedPeer.onTcp(rig, ScriptedPeer.Role.CLIENT, new Echo())) {
            Rig.Pair other = rig.pair(new Sink(), new Echo());
            peer.send(ScriptedPeer.frame(Frame.DATA, 10_000, 0, 0, ScriptedPeer.LIMIT));
            long before = RdmaRuntime.get().stats().total(Lane.TCP, Counter.BYTES_RECEIVED);
            Sink sink = other.client().pipeline().get(Sink.class);
            for (int i = 1; i <= 20; i++) {
                other.client().writeAndFlush(Unpooled.copiedBuffer(SECRET.repeat(1000), ISO_8859_1));
                int expected = i * 1000 * SECRET.length();
                Await.until("the secret is back", () -> sink.text.length() == expected);
                peer.send(new byte[] {'~'});
            }
            long total = 2L * sink.text.length() + 20;
            Await.until(
                    "all is read",
                    () -> RdmaRuntime.get().stats().total(Lane.TCP, Counter.BYTES_RECEIVED) - before == total);
            peer.hangUp();
            peer.awaitHangUp();

            assertThat(new String(peer.heard(), ISO_8859_1)).contains("~").doesNotContain(SECRET.substring(0, 4));
            assertThat(sink.text.toString()).doesNotContain("~");
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"SHM", "TCP"})
    void aFileRegionThatWritesToAnotherChannelMixesNothingUp(Lane lane) throws Exception {
        try (Rig rig = new Rig("lanes=" + lane.label())) {
            Sink first = new Sink();
            Sink second = new Sink();
            RdmaSocketChannel channel = rig.pair(new Sink(), first).client();
            RdmaSocketChannel other = rig.pair(new Sink(), second).client();
            Await.result(channel.writeAndFlush(new TalkativeRegion(other)));
            Await.result(channel.close());
            Await.result(other.close());

            assertThat(first.text.toString()).isEqualTo(TalkativeRegion.TEXT);
            assertThat(second.text.toString()).isEqualTo(SECRET);
            assertThat(List.of(channel.lane(), other.lane())).containsOnly(lane);
        }
    }

    @SuppressWarnings("JdkObsolete") // Two threads use the text.
    private static final class Sink extends ChannelInboundHandlerAdapter {
        final StringBuffer text = new StringBuffer();

        @Override
        public void channelRead(ChannelHandlerContext ctx, Object message) {
            text.append(((ByteBuf) message).toString(ISO_8859_1));
            ReferenceCountUtil.release(message);
        }
    }

    /** The one kind of user code that runs while a frame is half built. */
    private static final class TalkativeRegion extends DefaultFileRegion {
        static final String TEXT = "the bytes of a file";

        private final ByteBuffer left = ByteBuffer.wrap(TEXT.getBytes(ISO_8859_1));
        private final Channel other;

        TalkativeRegion(Channel other) {
            super(new File("never opened"), 0, TEXT.length());
            this.other = other;
        }

        @Override
        public long transferred() {
            return left.position();
        }

        @Override
        public long transferTo(WritableByteChannel target, long position) throws IOException {
            int count = target.write(left);
            other.writeAndFlush(Unpooled.copiedBuffer(SECRET, ISO_8859_1));
            return count;
        }
    }
}
