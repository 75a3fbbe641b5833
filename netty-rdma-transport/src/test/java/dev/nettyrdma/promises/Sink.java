package dev.nettyrdma.promises;

import static dev.nettyrdma.promises.Bytes.concat;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.testing.Await;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.socket.SocketChannel;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;

/** Keeps what one channel reads, and how it ended. */
class Sink extends ChannelInboundHandlerAdapter {
    final CompletableFuture<SocketChannel> active = new CompletableFuture<>();
    final CompletableFuture<Void> inactive = new CompletableFuture<>();
    final List<Throwable> failures = new CopyOnWriteArrayList<>();
    final List<Object> events = new CopyOnWriteArrayList<>();
    private final ByteArrayOutputStream received = new ByteArrayOutputStream();

    SocketChannel channel() throws InterruptedException {
        return Await.result(active);
    }

    int size() {
        return received.size();
    }

    /** Waits for as many bytes as are expected, and checks that exactly those have come. */
    void awaitBytes(byte[]... parts) throws Exception {
        byte[] expected = concat(parts);
        Await.until(expected.length + " bytes have come", () -> size() >= expected.length || inactive.isDone());
        assertPrefixOf(expected);
        assertThat(size()).as("bytes received, with failures %s", failures).isEqualTo(expected.length);
    }

    /** Waits for the end, and checks that it was clean and came after exactly these bytes. */
    void awaitCleanEnd(byte[]... parts) throws Exception {
        Await.result(inactive);
        awaitBytes(parts);
        assertThat(failures).isEmpty();
    }

    /** Waits for the end, and checks that it was an error if any of these bytes are missing. */
    void awaitAllOrAnError(byte[] sent) throws Exception {
        Await.result(inactive);
        assertPrefixOf(sent);
        if (size() < sent.length) {
            assertThat(failures)
                    .as("the failures after %d of %d bytes", size(), sent.length)
                    .hasAtLeastOneElementOfType(IOException.class);
        }
    }

    void assertPrefixOf(byte[] expected) {
        byte[] actual = received.toByteArray();
        assertThat(Arrays.mismatch(actual, expected))
                .as("the first wrong one of %d bytes", actual.length)
                .isIn(-1, actual.length);
    }

    @Override
    public void channelActive(ChannelHandlerContext ctx) {
        active.complete((SocketChannel) ctx.channel());
    }

    @Override
    public void channelRead(ChannelHandlerContext ctx, Object message) {
        ByteBuf bytes = (ByteBuf) message;
        received.writeBytes(ByteBufUtil.getBytes(bytes));
        bytes.release();
    }

    @Override
    public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
        events.add(event);
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
        failures.add(cause);
    }

    @Override
    public void channelInactive(ChannelHandlerContext ctx) {
        inactive.complete(null);
    }
}
