package dev.nettyrdma.internal.netty;

import io.netty.channel.Channel;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.ChannelPromise;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Netty's {@code Unsafe}, with writes going through a {@link WriteQueue}. It is a wrapper because {@code write} is
 * final.
 */
public final class ChannelUnsafe extends ForwardingUnsafe {
    private final WriteQueue writes;
    private final BooleanSupplier onLoop;
    private final Runnable send;

    /** {@code send} sends the flushed writes, as Netty's {@code flush0} does. */
    public ChannelUnsafe(Channel.Unsafe unsafe, WriteQueue writes, BooleanSupplier onLoop, Runnable send) {
        super(unsafe);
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
}
