package dev.nettyrdma.release;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.RegionToken;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.DefaultFileRegion;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;

/** One end of a connection of {@link Exchange}. It writes a known pattern, and checks that it reads the same one. */
final class End extends SimpleChannelInboundHandler<ByteBuf> {
    /** The stream repeats these bytes. Their number is prime, so that a lost or repeated frame cannot go unnoticed. */
    static final byte[] PATTERN = new byte[1_000_003];

    private static final int[] WRITE_SIZES = {1, 100, 4096, 65_537, 7, 300_000, 16_384};
    private static final long LIMIT_NS = TimeUnit.SECONDS.toNanos(120);
    private static final File PATTERN_FILE;

    static {
        new Random(1).nextBytes(PATTERN);
        try {
            PATTERN_FILE =
                    Files.write(Files.createTempFile("pattern", null), PATTERN).toFile();
            PATTERN_FILE.deleteOnExit();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** The first bytes of the stream, if they are a region's token and not the pattern. */
    private final ByteBuf token;

    private volatile RdmaSocketChannel channel;
    private volatile RegionToken peerToken;
    private volatile long received;
    private volatile boolean inputEnded;
    private volatile Throwable failure;
    private long sent;
    private int writes;

    End(boolean startsWithToken) {
        int tokenBytes = startsWithToken ? RegionToken.BYTES : 0;
        token = Unpooled.wrappedBuffer(new byte[tokenBytes]).clear();
    }

    @Override
    public void channelActive(ChannelHandlerContext ctx) {
        channel = (RdmaSocketChannel) ctx.channel();
    }

    @Override
    protected void channelRead0(ChannelHandlerContext ctx, ByteBuf data) {
        if (token.isWritable()) {
            token.writeBytes(data, Math.min(token.writableBytes(), data.readableBytes()));
            peerToken = token.isWritable() ? null : RegionToken.readFrom(token);
        }
        long position = received;
        while (data.isReadable()) {
            int offset = (int) (position % PATTERN.length);
            int length = Math.min(data.readableBytes(), PATTERN.length - offset);
            if (!data.readSlice(length).nioBuffer().equals(ByteBuffer.wrap(PATTERN, offset, length))) {
                throw new AssertionError("wrong bytes among the " + length + " from position " + position);
            }
            position += length;
        }
        received = position;
    }

    @Override
    public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
        if (event instanceof ChannelInputShutdownEvent) {
            inputEnded = true;
        }
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
        failure = cause;
    }

    RdmaSocketChannel channel() throws InterruptedException {
        await("an active channel", () -> channel != null);
        return channel;
    }

    /** Writes heap, direct and composite buffers and file regions in turn, and returns the last write's future. */
    ChannelFuture send(long bytes) throws InterruptedException {
        ChannelFuture last = channel().newSucceededFuture();
        for (long end = sent + bytes; sent < end; writes++) {
            int offset = (int) (sent % PATTERN.length);
            int wanted = Math.min(WRITE_SIZES[writes % WRITE_SIZES.length], PATTERN.length - offset);
            int length = (int) Math.min(wanted, end - sent);
            Object message = switch (writes % 4) {
                case 0 -> heap(offset, length);
                case 1 -> direct(offset, length);
                case 2 ->
                    Unpooled.wrappedBuffer(direct(offset, length / 2), heap(offset + length / 2, length - length / 2));
                default -> new DefaultFileRegion(PATTERN_FILE, offset, length);
            };
            last = channel.writeAndFlush(message);
            sent += length;
        }
        return last;
    }

    private ByteBuf heap(int offset, int length) {
        return channel.alloc().heapBuffer(length).writeBytes(PATTERN, offset, length);
    }

    private ByteBuf direct(int offset, int length) {
        return channel.alloc().directBuffer(length).writeBytes(PATTERN, offset, length);
    }

    RegionToken awaitToken() throws InterruptedException {
        await("the peer's token", () -> peerToken != null);
        return peerToken;
    }

    void awaitBytes(long total) throws InterruptedException {
        await(total + " bytes", () -> received >= total || inputEnded);
        check(received >= total, "the stream ended after " + received + " of " + total + " bytes");
    }

    void awaitEndAfter(long total) throws InterruptedException {
        await("the end of the stream", () -> inputEnded);
        check(received == total, "the stream ended after " + received + " bytes, not " + total);
    }

    void awaitLane(Lane lane) throws InterruptedException {
        await("lane " + lane, () -> channel.lane() == lane);
    }

    void await(String what, ChannelFuture future) throws InterruptedException {
        await(what, future::isDone);
        future.sync();
    }

    private void await(String what, BooleanSupplier condition) throws InterruptedException {
        long startNs = System.nanoTime();
        while (failure == null && !condition.getAsBoolean()) {
            check(
                    System.nanoTime() - startNs < LIMIT_NS,
                    "still waiting for " + what + " after " + received + " bytes");
            Thread.sleep(1);
        }
        if (failure != null) {
            throw new AssertionError("failed while waiting for " + what, failure);
        }
    }

    static void check(boolean holds, String problem) {
        if (!holds) {
            throw new AssertionError(problem);
        }
    }
}
