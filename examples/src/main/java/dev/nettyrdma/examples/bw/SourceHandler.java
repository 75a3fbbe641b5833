package dev.nettyrdma.examples.bw;

import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.net.Payload;
import dev.nettyrdma.examples.net.Progress;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.socket.DuplexChannel;
import java.io.IOException;
import java.net.SocketAddress;
import java.time.Duration;
import java.util.concurrent.ThreadLocalRandom;

/** The client's side of {@link BwProtocol}: one writeAndFlush per message, for as long as the channel is writable. */
public final class SourceHandler extends ChannelInboundHandlerAdapter {
    // A batch is how much is written before the clock is read and the loop's other work gets a turn.
    private static final int BATCH_BYTES = 1 << 20;
    private static final int BATCH_MESSAGES = 1024;

    private enum State {
        /** A batch is running or queued. */
        WRITING,
        BLOCKED,
        AWAITING_RECEIPT
    }

    private final Progress<Transfer> progress = new Progress<>();
    private final ByteBuf receipt =
            Unpooled.wrappedBuffer(new byte[BwProtocol.RECEIPT_BYTES]).clear();
    private final long seed = ThreadLocalRandom.current().nextLong();
    private final int size;
    private final long durationNs;
    private final boolean verify;
    private State state = State.WRITING;
    private ByteBuf message = Unpooled.EMPTY_BUFFER;
    private Runnable nextBatch = () -> {};
    private String lane = "";
    private long startNs;
    private boolean promises;
    private volatile boolean stopped;

    /** With {@code verify}, the server checks every byte. Without, it still counts them. */
    public SourceHandler(int size, Duration duration, boolean verify) {
        this.size = size;
        durationNs = duration.toNanos();
        this.verify = verify;
    }

    /** Gives each write a promise of its own, in place of the void one. */
    public SourceHandler withPromises(boolean wanted) {
        promises = wanted;
        return this;
    }

    /** Runs one unverified transfer. */
    public static Transfer run(Node node, SocketAddress server, int size, Duration duration)
            throws IOException, InterruptedException {
        SourceHandler source = new SourceHandler(size, duration, false);
        node.connect(server, source);
        return source.progress.await();
    }

    /** Ends the run before its time. Thread-safe. */
    public void stop() {
        stopped = true;
    }

    public Progress<Transfer> progress() {
        return progress;
    }

    @Override
    public void channelActive(ChannelHandlerContext ctx) {
        if (!verify) {
            message = Payload.allocate(size);
        }
        nextBatch = () -> writeBatch(ctx);
        ByteBuf header = ctx.alloc()
                .buffer(BwProtocol.HEADER_BYTES)
                .writeInt(BwProtocol.HEADER_MAGIC)
                .writeBoolean(verify)
                .writeLong(seed);
        ctx.writeAndFlush(header, ctx.voidPromise());
        startNs = System.nanoTime();
        writeBatch(ctx);
    }

    private void writeBatch(ChannelHandlerContext ctx) {
        for (int left = Math.clamp(BATCH_BYTES / size, 1, BATCH_MESSAGES);
                left > 0 && ctx.channel().isWritable();
                left--) {
            ctx.writeAndFlush(nextMessage(ctx), promises ? ctx.newPromise() : ctx.voidPromise());
            progress.advance();
        }
        if (stopped || System.nanoTime() - startNs >= durationNs) {
            endStream(ctx);
        } else if (ctx.channel().isWritable()) {
            ctx.executor().execute(nextBatch);
        } else {
            state = State.BLOCKED;
        }
    }

    private ByteBuf nextMessage(ChannelHandlerContext ctx) {
        return verify ? BwProtocol.fill(ctx.alloc().ioBuffer(size), seed, sentBytes(), size) : message.retainedSlice();
    }

    private long sentBytes() {
        return progress.messages() * size;
    }

    private void endStream(ChannelHandlerContext ctx) {
        state = State.AWAITING_RECEIPT;
        // shutdownOutput fails the writes that are still queued, so it waits behind them.
        ctx.writeAndFlush(Unpooled.EMPTY_BUFFER).addListener(_ -> {
            lane = Node.laneOf(ctx.channel());
            ((DuplexChannel) ctx.channel()).shutdownOutput().addListener(ChannelFutureListener.CLOSE_ON_FAILURE);
        });
    }

    @Override
    public void channelWritabilityChanged(ChannelHandlerContext ctx) {
        if (state == State.BLOCKED && ctx.channel().isWritable()) {
            state = State.WRITING;
            // As a task: this event comes from inside the transport's flush, where ours would only queue.
            ctx.executor().execute(nextBatch);
        }
    }

    @Override
    public void channelRead(ChannelHandlerContext ctx, Object msg) throws IOException {
        ByteBuf data = (ByteBuf) msg;
        receipt.writeBytes(data, Math.min(receipt.writableBytes(), data.readableBytes()));
        data.release();
        if (receipt.isWritable() || progress.isDone()) {
            return;
        }
        if (receipt.readInt() != BwProtocol.RECEIPT_MAGIC) {
            throw new IOException("the server is not a bw server");
        }
        long receivedBytes = receipt.readLong();
        long firstWrongOffset = receipt.readLong();
        if (firstWrongOffset != BwProtocol.INTACT) {
            throw new IOException("the server got a wrong byte at offset " + firstWrongOffset);
        }
        if (receivedBytes != sentBytes()) {
            throw new IOException("the server got " + receivedBytes + " of " + sentBytes() + " bytes");
        }
        progress.finish(new Transfer(lane, size, progress.messages(), System.nanoTime() - startNs));
        ctx.close();
    }

    @Override
    public void channelInactive(ChannelHandlerContext ctx) {
        progress.fail(new IOException("the server closed the connection; is it a bw server, and still running?"));
    }

    @Override
    public void handlerRemoved(ChannelHandlerContext ctx) {
        message.release();
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
        progress.fail(cause);
        ctx.close();
    }
}
