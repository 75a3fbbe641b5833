package dev.nettyrdma.internal.channel;

import dev.nettyrdma.internal.link.ByteStream;
import dev.nettyrdma.internal.netty.NettyInternals;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.channel.AdaptiveRecvByteBufAllocator;
import io.netty.channel.ChannelPipeline;
import io.netty.channel.FixedRecvByteBufAllocator;
import io.netty.channel.RecvByteBufAllocator;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import io.netty.channel.socket.ChannelInputShutdownReadComplete;
import io.netty.channel.socket.DuplexChannel;
import io.netty.channel.socket.SocketChannelConfig;
import io.netty.util.UncheckedBooleanSupplier;
import java.io.IOException;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A channel's read loop, and the events at the end of its input, in the order of Netty's epoll channel. */
@SuppressWarnings("deprecation") // The handle's type; Netty has no other way to it.
public final class ReadLoop {
    /** These only allocate {@code guess()} bytes, so nobody can tell if that is done ahead of the read loop. */
    private static final Set<Class<?>> NETTY_HANDLES = Set.of(
            new AdaptiveRecvByteBufAllocator().newHandle().getClass(),
            new FixedRecvByteBufAllocator(1).newHandle().getClass());

    private final DuplexChannel channel;
    private final SocketChannelConfig config;
    private final Runnable markInputShutdown;
    private final UncheckedBooleanSupplier filledBuffer = this::filledBuffer;
    private RecvByteBufAllocator.@Nullable Handle handle;
    private @Nullable ByteBufAllocator allocator;
    private @Nullable ByteBufAllocator directAllocator;
    private boolean allocatesAhead;
    /** A buffer size that the handle has kept although a read filled it. */
    private int steadyBytes;

    private boolean drainsOnHangUp = true;
    private boolean readPending;
    private boolean reading;
    private boolean finished;

    public ReadLoop(DuplexChannel channel, SocketChannelConfig config, Runnable markInputShutdown) {
        this.channel = channel;
        this.config = config;
        this.markInputShutdown = markInputShutdown;
    }

    public boolean wantsToRead() {
        return (readPending || config.isAutoRead()) && isInputOpen();
    }

    /** Like epoll, a channel without half closure reads nothing after {@code shutdownInput()}. */
    private boolean isInputOpen() {
        return !finished && channel.isActive() && (!channel.isInputShutdown() || config.isAllowHalfClosure());
    }

    /** See {@link StreamListener#drainsOnHangUp}. */
    public boolean drainsOnHangUp() {
        return drainsOnHangUp;
    }

    /** Call it before the channel is registered. */
    public void drainsOnHangUp(boolean drains) {
        drainsOnHangUp = drains;
    }

    private boolean mustDrain(ByteStream stream) {
        return drainsOnHangUp && stream.isHungUp();
    }

    public void readPending(boolean pending) {
        readPending = pending;
    }

    /** See {@link StreamListener#newReceiveBuffer}. */
    public @Nullable ByteBuf newReceiveBuffer(boolean first) {
        try {
            RecvByteBufAllocator.Handle reads = handle();
            // The size of a second buffer depends on the first read, unless the handle has stopped growing.
            return allocatesAhead && (first || reads.guess() == steadyBytes)
                    ? config.getAllocator().directBuffer(reads.guess())
                    : null;
        } catch (RuntimeException | OutOfMemoryError e) {
            // The read loop will try for itself, and report the failure to the pipeline.
            return null;
        }
    }

    public void read(ByteStream stream) {
        if (reading || !isInputOpen() || !(wantsToRead() || mustDrain(stream)) || !stream.isReadable()) {
            return;
        }
        reading = true;
        try {
            ChannelPipeline pipeline = channel.pipeline();
            RecvByteBufAllocator.Handle reads = handle();
            reads.reset(config);
            boolean ended;
            Throwable failure = null;
            try {
                ended = readBuffers(stream, reads);
            } catch (IOException | RuntimeException | OutOfMemoryError e) {
                failure = e;
                // After a hang-up, reading again would fail again for ever.
                ended = !(e instanceof RuntimeException) || stream.isHungUp();
            }
            reads.readComplete();
            pipeline.fireChannelReadComplete();
            if (failure != null) {
                pipeline.fireExceptionCaught(failure);
            }
            if (ended) {
                endInput();
            }
        } finally {
            reading = false;
        }
    }

    /** Returns whether it came to the end of the stream. */
    private boolean readBuffers(ByteStream stream, RecvByteBufAllocator.Handle reads) throws IOException {
        do {
            int guessedBytes = allocatesAhead ? reads.guess() : 0;
            ByteBuf buffer = stream.pollBuffer();
            if (buffer != null) {
                reads.attemptedBytesRead(buffer.readableBytes() + buffer.writableBytes());
                reads.lastBytesRead(buffer.readableBytes());
            } else {
                buffer = reads.allocate(directAllocator());
                int count = readInto(buffer, stream, reads);
                if (count <= 0) {
                    return count < 0;
                }
            }
            if (allocatesAhead && reads.lastBytesRead() == guessedBytes && reads.guess() == guessedBytes) {
                steadyBytes = guessedBytes;
            }
            reads.incMessagesRead(1);
            readPending = false;
            channel.pipeline().fireChannelRead(buffer);
        } while (isInputOpen() && (mustDrain(stream) || continueReading(reads)) && stream.isReadable());
        return false;
    }

    /** Releases the buffer unless it got bytes. */
    private static int readInto(ByteBuf buffer, ByteStream stream, RecvByteBufAllocator.Handle reads)
            throws IOException {
        int count = 0;
        try {
            if (!buffer.isWritable()) {
                throw new IllegalStateException("the RecvByteBufAllocator returned a buffer with no room");
            }
            reads.attemptedBytesRead(buffer.writableBytes());
            count = stream.read(buffer);
            reads.lastBytesRead(count);
            return count;
        } finally {
            if (count <= 0) {
                buffer.release();
            }
        }
    }

    private boolean continueReading(RecvByteBufAllocator.Handle reads) {
        return reads instanceof RecvByteBufAllocator.ExtendedHandle extended
                ? extended.continueReading(filledBuffer)
                : reads.continueReading();
    }

    private boolean filledBuffer() {
        return handle().lastBytesRead() == handle().attemptedBytesRead();
    }

    private void endInput() {
        finished = true;
        if (!channel.isActive()) {
            return;
        }
        if (!channel.isInputShutdown()) {
            if (!config.isAllowHalfClosure()) {
                NettyInternals.close(channel);
                return;
            }
            markInputShutdown.run();
            channel.pipeline().fireUserEventTriggered(ChannelInputShutdownEvent.INSTANCE);
        }
        if (channel.isActive()) {
            channel.pipeline().fireUserEventTriggered(ChannelInputShutdownReadComplete.INSTANCE);
        }
    }

    private RecvByteBufAllocator.Handle handle() {
        if (handle == null) {
            handle = NettyInternals.recvBufAllocHandle(channel);
            allocatesAhead = NETTY_HANDLES.contains(handle.getClass());
        }
        return handle;
    }

    private ByteBufAllocator directAllocator() {
        if (directAllocator == null || allocator != config.getAllocator()) {
            allocator = config.getAllocator();
            directAllocator = NettyInternals.preferDirect(allocator);
        }
        return directAllocator;
    }
}
