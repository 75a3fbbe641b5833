package dev.nettyrdma.dropin;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;

/** Notes all that one channel's pipeline is told. Bytes are kept as ISO 8859-1 text. */
final class Recorder extends ChannelInboundHandlerAdapter {
    final CompletableFuture<Channel> active = new CompletableFuture<>();
    final CompletableFuture<Void> inactive = new CompletableFuture<>();
    final CompletableFuture<Void> unregistered = new CompletableFuture<>();
    final List<Throwable> failures = new CopyOnWriteArrayList<>();
    final List<Boolean> writability = new CopyOnWriteArrayList<>();
    private volatile String text = "";

    static ByteBuf bytes(String text) {
        return Unpooled.copiedBuffer(text, ISO_8859_1);
    }

    RdmaSocketChannel channel() throws InterruptedException {
        return (RdmaSocketChannel) Await.result(active);
    }

    String text() {
        return text;
    }

    void awaitText(String expected) throws Exception {
        Await.until("'" + expected + "' has come", () -> text.length() >= expected.length() || inactive.isDone());
        assertThat(text).isEqualTo(expected);
    }

    @Override
    public void channelActive(ChannelHandlerContext ctx) {
        active.complete(ctx.channel());
    }

    @Override
    public void channelRead(ChannelHandlerContext ctx, Object message) {
        ByteBuf bytes = (ByteBuf) message;
        String all = text + bytes.toString(ISO_8859_1);
        bytes.release();
        text = all;
    }

    @Override
    public void channelWritabilityChanged(ChannelHandlerContext ctx) {
        writability.add(ctx.channel().isWritable());
    }

    @Override
    public void channelInactive(ChannelHandlerContext ctx) {
        inactive.complete(null);
    }

    @Override
    public void channelUnregistered(ChannelHandlerContext ctx) {
        unregistered.complete(null);
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
        failures.add(cause);
    }
}
