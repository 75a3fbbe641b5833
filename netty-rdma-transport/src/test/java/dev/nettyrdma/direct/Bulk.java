package dev.nettyrdma.direct;

import dev.nettyrdma.testing.Await;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.ConcurrentLinkedQueue;

/** A stream that is cheap enough to make and check by the gibibyte: one random block, again and again. */
final class Bulk extends SimpleChannelInboundHandler<ByteBuf> {
    private static final int MESSAGE_BYTES = 512 * Ends.KIB;
    /** A prime, so that no two messages are alike. */
    private static final int PERIOD = 1_000_003;

    private final ByteBuffer pattern = ByteBuffer.allocateDirect(2 * PERIOD);
    private final Channel sender;
    private final ByteBufAllocator allocator;
    private final Queue<ByteBuf> kept = new ConcurrentLinkedQueue<>();
    private volatile boolean keeping;
    private long sentBytes;
    private volatile long checkedBytes;
    private volatile boolean wrong;

    Bulk(Channel sender, Channel receiver, ByteBufAllocator allocator) throws InterruptedException {
        this.sender = sender;
        this.allocator = allocator;
        byte[] block = new byte[PERIOD];
        new Random(1).nextBytes(block);
        pattern.put(block).put(block).clear();
        // From another thread, the first bytes could pass the handler by.
        Await.result(receiver.eventLoop().submit(() -> receiver.pipeline().addFirst(this)));
    }

    /** Sends to a receiver that releases nothing until the end. */
    void sendAndKeep(long bytes, int inFlight) throws Exception {
        keeping = true;
        send(bytes, inFlight);
        keeping = false;
        for (ByteBuf buffer = kept.poll(); buffer != null; buffer = kept.poll()) {
            buffer.release();
        }
    }

    void send(long bytes, int inFlight) throws Exception {
        Queue<ChannelFuture> writes = new ArrayDeque<>();
        for (long end = sentBytes + bytes; sentBytes < end; sentBytes += MESSAGE_BYTES) {
            if (writes.size() == inFlight) {
                Await.result(writes.remove());
            }
            writes.add(sender.writeAndFlush(
                    allocator.directBuffer(MESSAGE_BYTES).writeBytes(at(sentBytes, MESSAGE_BYTES))));
        }
        Await.until("all has arrived", () -> checkedBytes == sentBytes);
        if (wrong) {
            throw new AssertionError("a wrong byte came");
        }
    }

    @Override
    protected void channelRead0(ChannelHandlerContext ctx, ByteBuf buffer) {
        if (keeping) {
            kept.add(buffer.retain());
        }
        ByteBuffer bytes = buffer.nioBuffer();
        if (!bytes.equals(at(checkedBytes, bytes.remaining()))) {
            wrong = true;
        }
        long checked = checkedBytes + bytes.remaining();
        checkedBytes = checked;
    }

    private ByteBuffer at(long offset, int bytes) {
        return pattern.slice((int) (offset % PERIOD), bytes);
    }
}
