package dev.nettyrdma.promises;

import static dev.nettyrdma.promises.Bytes.KIB;
import static dev.nettyrdma.promises.Bytes.MIB;
import static dev.nettyrdma.promises.Bytes.direct;
import static dev.nettyrdma.promises.Bytes.random;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Echo;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.SimpleChannelInboundHandler;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;

/**
 * A server that reads none of its connections until a live one, to a second port, has sent {@link #LIVE_BYTES} through
 * an echo. Then it reads them all, and says how that went.
 */
final class PausedReaders {
    private static final int LIVE_BYTES = 4 * MIB;

    private PausedReaders() {}

    /** Takes the transport, the number of readers, the bytes for each, and whether to be the client too. */
    public static void main(String[] arguments) throws Exception {
        Child.haltWithInput();
        Loops loops = new Loops(Transport.valueOf(arguments[0]));
        int readers = Integer.parseInt(arguments[1]);
        int size = Integer.parseInt(arguments[2]);
        ByteBuf expected = Unpooled.wrappedBuffer(random(size));
        BlockingQueue<Reader> paused = new LinkedBlockingQueue<>();
        CompletableFuture<Void> liveEnded = new CompletableFuture<>();

        InetSocketAddress live = loops.listen(() -> new ChannelInitializer<>() {
            @Override
            protected void initChannel(Channel channel) {
                channel.pipeline().addLast(new Echo());
                channel.closeFuture().addListener(_ -> liveEnded.complete(null));
            }
        });
        loops.server.childOption(ChannelOption.AUTO_READ, false);
        InetSocketAddress flooded = loops.listen(() -> new Reader(expected, paused));
        if (Boolean.parseBoolean(arguments[3])) {
            flood(loops, flooded, live, readers, size);
        } else {
            Child.say(flooded.getPort());
            Child.say(live.getPort());
        }

        liveEnded.join();
        assertThat(paused).hasSize(readers).allMatch(reader -> reader.offset == 0 && !reader.done.isDone());
        paused.forEach(reader -> reader.channel.config().setAutoRead(true));
        for (Reader reader : paused) {
            Await.result(reader.done);
        }
        Child.say("all was read");
        Thread.sleep(Long.MAX_VALUE);
    }

    /** The client's part. It leaves the flooded connections open, and their writes under way. */
    static void flood(Loops loops, InetSocketAddress flooded, InetSocketAddress live, int readers, int size)
            throws Exception {
        List<Channel> channels = new ArrayList<>();
        for (int i = 0; i < readers; i++) {
            channels.add(loops.connect(flooded, new Sink()));
        }
        ByteBuf payload = direct(random(size));
        loops.onClientLoop(() -> channels.forEach(channel -> channel.writeAndFlush(payload.retainedDuplicate())));
        payload.release();

        // Many round trips give the flood the time to fill whatever it can.
        Sink echoed = new Sink();
        Channel channel = loops.connect(live, echoed);
        byte[] content = random(LIVE_BYTES);
        for (int sent = 0; sent < LIVE_BYTES; sent += 16 * KIB) {
            int end = sent + 16 * KIB;
            channel.writeAndFlush(direct(Arrays.copyOfRange(content, sent, end)));
            Await.until("the echo is back", () -> echoed.size() == end || echoed.inactive.isDone());
        }
        echoed.awaitBytes(content);
        assertThat(channels).allMatch(Channel::isActive);
        channel.close();
    }

    /** Checks bytes as they come, and keeps none. */
    private static final class Reader extends SimpleChannelInboundHandler<ByteBuf> {
        final CompletableFuture<Void> done = new CompletableFuture<>();
        private final ByteBuf expected;
        private final BlockingQueue<Reader> all;
        private Channel channel;
        private int offset;

        Reader(ByteBuf expected, BlockingQueue<Reader> all) {
            this.expected = expected;
            this.all = all;
        }

        @Override
        public void channelActive(ChannelHandlerContext ctx) {
            channel = ctx.channel();
            all.add(this);
        }

        @Override
        protected void channelRead0(ChannelHandlerContext ctx, ByteBuf bytes) {
            int count = bytes.readableBytes();
            assertThat(bytes.nioBuffer().mismatch(expected.nioBuffer(offset, count)))
                    .isEqualTo(-1);
            offset += count;
            if (offset == expected.capacity()) {
                done.complete(null);
            }
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
            done.completeExceptionally(cause);
        }
    }
}
