package dev.nettyrdma.examples.check;

import dev.nettyrdma.examples.cli.Errors;
import dev.nettyrdma.examples.echo.RoundTripTimer;
import dev.nettyrdma.examples.echo.RoundTrips;
import dev.nettyrdma.examples.net.Guest;
import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.net.Payload;
import io.netty.bootstrap.Bootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.LineBasedFrameDecoder;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** One connection to a {@link CheckServer}. Its methods block, and every echoed byte is compared. */
final class Conversation implements AutoCloseable {
    private static final Duration PATIENCE = Duration.ofSeconds(30L * Guest.SLOWNESS);

    final Channel channel;
    final CheckServer.Reply reply;

    Conversation(Node node, Bootstrap bootstrap, InetSocketAddress server, CheckServer.Request request)
            throws IOException, InterruptedException {
        channel = node.await(
                bootstrap
                        .handler(new LineBasedFrameDecoder(CheckServer.MAX_LINE_BYTES))
                        .connect(server),
                "cannot connect to " + Node.format(server) + "; start './run check server 0.0.0.0' there");
        try {
            Step<CheckServer.Reply> greeting = new Step<>() {
                @Override
                protected void channelRead0(ChannelHandlerContext ctx, ByteBuf line) throws IOException {
                    result.complete(
                            Host.JSON.readValue(line.toString(StandardCharsets.UTF_8), CheckServer.Reply.class));
                }
            };
            String line = Host.JSON.writeValueAsString(request) + "\n";
            reply = run(
                    greeting, () -> channel.writeAndFlush(ByteBufUtil.writeUtf8(channel.alloc(), line)), Duration.ZERO);
        } catch (IOException e) {
            channel.close();
            throw new IOException(Node.format(server) + " did not answer as './run check server' does", e);
        }
        channel.pipeline().remove(LineBasedFrameDecoder.class);
    }

    /** Echoes one message of this size after another, at least once. */
    RoundTrips echo(int bytes, Duration duration) throws IOException, InterruptedException {
        Echoes echoes = new Echoes(Payload.allocate(bytes), RoundTripTimer.withLeadIn(duration));
        return run(echoes, echoes::send, duration);
    }

    private <T> T run(Step<T> step, Runnable start, Duration duration) throws IOException, InterruptedException {
        channel.eventLoop().execute(() -> {
            channel.pipeline().addLast(step);
            if (channel.isActive()) {
                start.run();
            } else {
                step.result.completeExceptionally(new IOException("the server closed the connection"));
            }
        });
        try {
            return step.result.get(PATIENCE.plus(duration).toMillis(), TimeUnit.MILLISECONDS);
        } catch (ExecutionException e) {
            throw new IOException(Errors.describe(e), e);
        } catch (TimeoutException e) {
            throw new IOException("no answer came in " + PATIENCE.toSeconds() + " s", e);
        } finally {
            channel.eventLoop().submit(() -> channel.pipeline().remove(step)).await();
        }
    }

    @Override
    public void close() {
        channel.close().awaitUninterruptibly();
    }

    private abstract static class Step<T> extends SimpleChannelInboundHandler<ByteBuf> {
        final CompletableFuture<T> result = new CompletableFuture<>();

        @Override
        public void channelInactive(ChannelHandlerContext ctx) {
            result.completeExceptionally(new IOException("the server closed the connection"));
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
            result.completeExceptionally(cause);
        }
    }

    private final class Echoes extends Step<RoundTrips> {
        private final ByteBuf message;
        private final RoundTripTimer timer;
        private int echoedBytes;

        Echoes(ByteBuf message, RoundTripTimer timer) {
            this.message = message;
            this.timer = timer;
        }

        void send() {
            echoedBytes = 0;
            timer.sent();
            channel.writeAndFlush(message.retainedSlice());
        }

        @Override
        protected void channelRead0(ChannelHandlerContext ctx, ByteBuf bytes) throws IOException {
            int count = bytes.readableBytes();
            int size = message.readableBytes();
            if (count > size - echoedBytes
                    || !ByteBufUtil.equals(message, echoedBytes, bytes, bytes.readerIndex(), count)) {
                throw new IOException("a message of " + size + " bytes came back changed; report this as a bug");
            }
            echoedBytes += count;
            if (echoedBytes < size) {
                return;
            }
            if (timer.received()) {
                send();
            } else {
                result.complete(timer.result(Node.laneOf(channel)));
            }
        }

        @Override
        public void handlerRemoved(ChannelHandlerContext ctx) {
            message.release();
        }
    }
}
