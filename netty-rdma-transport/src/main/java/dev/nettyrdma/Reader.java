package dev.nettyrdma;

import dev.nettyrdma.internal.link.ByteStream;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelPipeline;
import io.netty.channel.RecvByteBufAllocator;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import io.netty.channel.socket.ChannelInputShutdownReadComplete;
import io.netty.channel.socket.SocketChannelConfig;
import org.jspecify.annotations.Nullable;

/** A channel's read loop, and the events at the end of its input, as Netty's epoll channel has them. */
@SuppressWarnings("deprecation") // The handle's type; Netty has no other way to it.
final class Reader {
    private final AbstractRdmaStreamChannel channel;
    private final SocketChannelConfig config;
    private RecvByteBufAllocator.@Nullable Handle handle;
    private boolean readPending;
    private boolean reading;
    private boolean finished;

    Reader(AbstractRdmaStreamChannel channel, SocketChannelConfig config) {
        this.channel = channel;
        this.config = config;
    }

    boolean wantsToRead() {
        return (readPending || config.isAutoRead()) && channel.isActive();
    }

    void readPending(boolean pending) {
        readPending = pending;
    }

    ByteBuf allocate() {
        ByteBuf buffer = handle().allocate(config.getAllocator());
        if (!buffer.isWritable()) {
            buffer.release();
            throw new IllegalStateException("the RecvByteBufAllocator returned a buffer with no room");
        }
        return buffer;
    }

    void read(ByteStream connection) {
        if (reading || finished || !channel.isActive()) {
            return;
        }
        reading = true;
        try {
            if (connection.isReadable() && (wantsToRead() || connection.mustDrain())) {
                readSome(connection);
            }
            if (connection.input() != ByteStream.Input.OPEN && channel.isActive()) {
                finish(connection);
            }
        } finally {
            reading = false;
        }
    }

    private void readSome(ByteStream connection) {
        ChannelPipeline pipeline = channel.pipeline();
        RecvByteBufAllocator.Handle reads = handle();
        reads.reset(config);
        Throwable failure = null;
        try {
            do {
                ByteBuf buffer = connection.read();
                if (buffer == null) {
                    break;
                }
                reads.attemptedBytesRead(buffer.readableBytes() + buffer.writableBytes());
                reads.lastBytesRead(buffer.readableBytes());
                reads.incMessagesRead(1);
                readPending = false;
                pipeline.fireChannelRead(buffer);
            } while (channel.isActive() && (reads.continueReading() || connection.mustDrain()));
        } catch (RuntimeException | OutOfMemoryError e) {
            failure = e;
        }
        reads.readComplete();
        pipeline.fireChannelReadComplete();
        if (failure != null) {
            pipeline.fireExceptionCaught(failure);
            // Reading again would fail again, for ever.
            if (failure instanceof OutOfMemoryError || connection.mustDrain()) {
                close();
            }
        }
    }

    private void finish(ByteStream connection) {
        finished = true;
        ChannelPipeline pipeline = channel.pipeline();
        boolean failed = connection.input() == ByteStream.Input.FAILED;
        if (failed) {
            pipeline.fireExceptionCaught(connection.failure());
        }
        if (!channel.isActive()) {
            return;
        }
        boolean inputShutdown = channel.isInputShutdown();
        if ((failed && config.isAutoClose()) || (!inputShutdown && !config.isAllowHalfClosure())) {
            close();
            return;
        }
        if (!inputShutdown) {
            channel.markInputShutdown();
            pipeline.fireUserEventTriggered(ChannelInputShutdownEvent.INSTANCE);
        }
        pipeline.fireUserEventTriggered(ChannelInputShutdownReadComplete.INSTANCE);
    }

    private void close() {
        channel.unsafe().close(channel.unsafe().voidPromise());
    }

    private RecvByteBufAllocator.Handle handle() {
        if (handle == null) {
            handle = channel.unsafe().recvBufAllocHandle();
            handle.reset(config);
        }
        return handle;
    }
}
