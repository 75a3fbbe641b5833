package dev.nettyrdma.internal.memory;

import io.netty.buffer.ByteBuf;
import java.lang.foreign.MemorySegment;

/** Finds where a buffer lies in native memory. */
public final class Addresses {
    private Addresses() {}

    /** Returns the address of the byte at {@code index}, or 0 if the buffer is not one run of native memory. */
    public static long of(ByteBuf buffer, int index) {
        if (buffer.hasMemoryAddress()) {
            return buffer.memoryAddress() + index;
        }
        if (!buffer.isDirect() || buffer.nioBufferCount() != 1) {
            return 0;
        }
        // Without Unsafe, Netty gives no address for a read-only ByteBuffer, such as a mapped file's.
        return MemorySegment.ofBuffer(buffer.nioBuffer(index, buffer.capacity() - index))
                .address();
    }
}
