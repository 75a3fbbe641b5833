package dev.nettyrdma.internal.netty;

import io.netty.channel.Channel;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.ChannelPromise;
import io.netty.channel.EventLoop;
import io.netty.channel.RecvByteBufAllocator;
import java.net.SocketAddress;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Netty's {@code Unsafe}, with writes going through a {@link WriteQueue}. It is a wrapper because {@code write} is
 * final.
 */
@SuppressWarnings("deprecation") // The receive handle's type.
public final class ChannelUnsafe implements Channel.Unsafe {
    private final Channel.Unsafe unsafe;
    private final WriteQueue writes;
    private final BooleanSupplier onLoop;
    private final Runnable send;

    /** {@code send} sends the flushed writes, as Netty's {@code flush0} does. */
    public ChannelUnsafe(Channel.Unsafe unsafe, WriteQueue writes, BooleanSupplier onLoop, Runnable send) {
        this.unsafe = unsafe;
        this.writes = writes;
        this.onLoop = onLoop;
        this.send = send;
    }

    @Override
    public void write(Object message, ChannelPromise promise) {
        writes.add(message, promise);
    }

    @Override
    public void flush() {
        if (writes.flushSlot()) {
            send.run();
            writes.spillIfFlushed();
        } else {
            writes.spill();
            unsafe.flush();
        }
    }

    /** Whoever looks at the buffer, as {@code bytesBeforeUnwritable()} does, must find every write in it. */
    @Override
    public @Nullable ChannelOutboundBuffer outboundBuffer() {
        if (writes.isSlotUsed() && onLoop.getAsBoolean()) {
            writes.spill();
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
