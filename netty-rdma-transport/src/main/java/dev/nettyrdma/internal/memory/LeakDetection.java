package dev.nettyrdma.internal.memory;

import io.netty.buffer.AbstractByteBufAllocator;
import io.netty.buffer.ByteBuf;

/** Gives Netty's leak detector the buffers that come from no allocator. Netty offers that only to subclasses. */
public abstract class LeakDetection extends AbstractByteBufAllocator {
    private LeakDetection() {}

    public static ByteBuf track(ByteBuf buffer) {
        return toLeakAwareBuffer(buffer);
    }
}
