package dev.nettyrdma.examples.echo;

import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.net.Payload;
import dev.nettyrdma.examples.net.Progress;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.io.IOException;
import java.net.SocketAddress;
import java.time.Duration;
import java.util.concurrent.TimeUnit;

/** Sends a message, waits for all of its echo, and repeats. It leaves the channel open when it has finished. */
public final class PingHandler extends ChannelInboundHandlerAdapter {
    private final Progress<RoundTrips> progress = new Progress<>();
    private final int size;
    private final RoundTripTimer timer;
    private final long pauseNs;
    private ByteBuf message = Unpooled.EMPTY_BUFFER;
    private int awaitedBytes;

    @SuppressWarnings("UnusedVariable") // see Payload.read
    private int sum;

    /** Waits for {@code pause} after each echo. */
    public PingHandler(int size, RoundTripTimer timer, Duration pause) {
        this.size = size;
        this.timer = timer;
        pauseNs = pause.toNanos();
    }

    /** Runs back-to-back round trips on a connection of their own. */
    public static RoundTrips run(Node node, SocketAddress server, int size, RoundTripTimer timer)
            throws IOException, InterruptedException {
        PingHandler ping = new PingHandler(size, timer, Duration.ZERO);
        Channel channel = node.connect(server, ping);
        try {
            return ping.progress.await();
        } finally {
            channel.close().await();
        }
    }

    public Progress<RoundTrips> progress() {
        return progress;
    }

    @Override
    public void channelActive(ChannelHandlerContext ctx) {
        message = Payload.allocate(size);
        send(ctx);
    }

    private void send(ChannelHandlerContext ctx) {
        awaitedBytes = size;
        timer.sent();
        ctx.writeAndFlush(message.retainedSlice(), ctx.voidPromise());
    }

    @Override
    public void channelRead(ChannelHandlerContext ctx, Object msg) throws IOException {
        ByteBuf echo = (ByteBuf) msg;
        sum += Payload.read(echo);
        awaitedBytes -= echo.readableBytes();
        echo.release();
        if (awaitedBytes > 0) {
            return;
        }
        if (awaitedBytes < 0) {
            throw new IOException("the server sent more than it got; is it an echo server?");
        }
        progress.advance();
        if (!timer.received()) {
            progress.finish(timer.result(Node.laneOf(ctx.channel())));
        } else if (pauseNs == 0) {
            send(ctx);
        } else {
            ctx.executor().schedule(() -> send(ctx), pauseNs, TimeUnit.NANOSECONDS);
        }
    }

    @Override
    public void channelInactive(ChannelHandlerContext ctx) {
        progress.fail(new IOException("the server closed the connection; is it an echo server, and still running?"));
    }

    @Override
    public void handlerRemoved(ChannelHandlerContext ctx) {
        message.release();
        message = Unpooled.EMPTY_BUFFER;
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
        progress.fail(cause);
        ctx.close();
    }
}
