package dev.nettyrdma;

import dev.nettyrdma.internal.connection.Endpoint;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.ChannelProgressivePromise;
import io.netty.channel.ChannelPromise;
import io.netty.channel.DefaultMessageSizeEstimator;
import io.netty.channel.EventLoop;
import io.netty.channel.RecvByteBufAllocator;
import java.net.SocketAddress;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Lets a small write that is flushed by itself skip Netty's outbound buffer, whose bookkeeping costs more than sending
 * it. {@code AbstractUnsafe.write} is final, hence a wrapper.
 *
 * <p>It holds one write, and only while the buffer is empty. Whatever else happens first, or could observe the
 * difference, puts that write into the buffer after all.
 */
@SuppressWarnings("deprecation") // The receive handle's type.
final class WriteShortcut implements Channel.Unsafe {
    /** Above this, the second copy that a coalesced write takes outweighs the saving. */
    private static final int MAX_BYTES = 1024;

    private final AbstractDuplexChannel channel;
    private final Channel.Unsafe unsafe;
    private @Nullable ByteBuf held;
    private @Nullable ChannelPromise heldPromise;
    private boolean hasUnflushed;

    WriteShortcut(AbstractDuplexChannel channel, Channel.Unsafe unsafe) {
        this.channel = channel;
        this.unsafe = unsafe;
    }

    @Override
    public void write(Object message, ChannelPromise promise) {
        if (held == null
                && !hasUnflushed
                && message instanceof ByteBuf bytes
                && mayHold(bytes.readableBytes())
                && !(promise instanceof ChannelProgressivePromise)) {
            held = bytes;
            heldPromise = promise;
        } else {
            spill();
            hasUnflushed = true;
            unsafe.write(message, promise);
        }
    }

    /** Not if the write might make the channel unwritable, which the application must hear of at once. */
    private boolean mayHold(int bytes) {
        ChannelOutboundBuffer buffer = unsafe.outboundBuffer();
        return bytes > 0
                && bytes <= MAX_BYTES
                && buffer != null
                && buffer.isEmpty()
                && buffer.bytesBeforeUnwritable() > 2 * MAX_BYTES
                && channel.config().getMessageSizeEstimator() == DefaultMessageSizeEstimator.DEFAULT
                && channel.isActive();
    }

    @Override
    public void flush() {
        if (!flushHeld()) {
            spill();
            hasUnflushed = false;
            unsafe.flush();
        }
    }

    private boolean flushHeld() {
        ByteBuf bytes = held;
        ChannelPromise promise = heldPromise;
        if (bytes == null || promise == null || !(channel.connection() instanceof Endpoint endpoint)) {
            return false;
        }
        // Let go first, because success runs listeners. A refusal runs none.
        held = null;
        heldPromise = null;
        if (promise.setUncancellable() && endpoint.flush(bytes, promise)) {
            return true;
        }
        held = bytes;
        heldPromise = promise;
        return false;
    }

    /** Puts the held write into the outbound buffer. That can change writability, and a handler may then write again. */
    void spill() {
        for (ByteBuf bytes = held; bytes != null; bytes = held) {
            ChannelPromise promise = Objects.requireNonNull(heldPromise);
            held = null;
            heldPromise = null;
            hasUnflushed = true;
            unsafe.write(bytes, promise);
        }
    }

    @Override
    public @Nullable ChannelOutboundBuffer outboundBuffer() {
        if (held != null && channel.handle.isOnThisThread()) {
            spill();
        }
        return unsafe.outboundBuffer();
    }

    @Override
    public RecvByteBufAllocator.Handle recvBufAllocHandle() {
        return unsafe.recvBufAllocHandle();
    }

    @Override
    public @Nullable SocketAddress localAddress() {
        return unsafe.localAddress();
    }

    @Override
    public @Nullable SocketAddress remoteAddress() {
        return unsafe.remoteAddress();
    }

    @Override
    public void register(EventLoop eventLoop, ChannelPromise promise) {
        unsafe.register(eventLoop, promise);
    }

    @Override
    public void bind(SocketAddress local, ChannelPromise promise) {
        unsafe.bind(local, promise);
    }

    @Override
    public void connect(SocketAddress remote, @Nullable SocketAddress local, ChannelPromise promise) {
        unsafe.connect(remote, local, promise);
    }

    @Override
    public void disconnect(ChannelPromise promise) {
        unsafe.disconnect(promise);
    }

    @Override
    public void close(ChannelPromise promise) {
        unsafe.close(promise);
    }

    @Override
    public void closeForcibly() {
        unsafe.closeForcibly();
    }

    @Override
    public void deregister(ChannelPromise promise) {
        unsafe.deregister(promise);
    }

    @Override
    public void beginRead() {
        unsafe.beginRead();
    }

    @Override
    public ChannelPromise voidPromise() {
        return unsafe.voidPromise();
    }
}
