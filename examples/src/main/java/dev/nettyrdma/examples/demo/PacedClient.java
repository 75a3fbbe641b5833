package dev.nettyrdma.examples.demo;

import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import java.time.Duration;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

/** Sends a burst every few milliseconds, drops the echo, and closes when its time is up. */
@SuppressWarnings("FutureReturnValueIgnored") // A failure closes the channel, which is all that is to be done.
final class PacedClient extends SimpleChannelInboundHandler<ByteBuf> {
    private static final int MESSAGE_BYTES = 64 * 1024;
    private static final int BURST_MESSAGES = 10;
    private static final int PAUSE_MS = 125;

    private final Duration life;

    PacedClient(Duration life) {
        this.life = life;
    }

    @Override
    public void channelActive(ChannelHandlerContext ctx) {
        Future<?> bursts = ctx.executor().scheduleWithFixedDelay(() -> burst(ctx), 0, PAUSE_MS, TimeUnit.MILLISECONDS);
        ctx.channel().closeFuture().addListener(_ -> bursts.cancel(false));
        ctx.executor().schedule(() -> ctx.close(), life.toMillis(), TimeUnit.MILLISECONDS);
    }

    @Override
    protected void channelRead0(ChannelHandlerContext ctx, ByteBuf echo) {}

    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
        ctx.close();
    }

    private static void burst(ChannelHandlerContext ctx) {
        if (ctx.channel().isWritable()) {
            for (int i = 0; i < BURST_MESSAGES; i++) {
                ctx.write(ctx.alloc().directBuffer(MESSAGE_BYTES).writeZero(MESSAGE_BYTES), ctx.voidPromise());
            }
            ctx.flush();
        }
    }
}
