package dev.nettyrdma.internal.memory;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.UnpooledByteBufAllocator;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;

/** Copies between any kind of {@link ByteBuf} and native memory. */
public final class Buffers {
    private Buffers() {}

    /** Returns the address of index 0 of a direct, contiguous buffer. */
    public static long address(ByteBuf direct) {
        return direct.hasMemoryAddress()
                ? direct.memoryAddress()
                : MemorySegment.ofBuffer(direct.nioBuffer(0, direct.capacity())).address();
    }

    /** Whether the buffer is live, and its memory address is good for as long as it stays so. */
    public static boolean ownsItsAddress(ByteBuf buffer) {
        return buffer.hasMemoryAddress()
                && buffer.isContiguous()
                && buffer.refCnt() > 0
                && !(buffer.alloc() instanceof UnpooledByteBufAllocator);
    }

    /** Copies readable bytes out of {@code from}, leaving its indexes alone. */
    public static void copy(ByteBuf from, int index, long to, int length) {
        if (ownsItsAddress(from)) {
            Mem.copy(from.memoryAddress() + index, to, length);
        } else if (from.refCnt() == 0 || !from.isContiguous()) {
            // nioBuffers() throws for a released buffer, and gives each component of a composite a checked copy.
            long at = to;
            for (ByteBuffer part : from.nioBuffers(index, length)) {
                Mem.copy(MemorySegment.ofBuffer(part), 0, at, part.remaining());
                at += part.remaining();
            }
        } else if (from.hasArray()) {
            Mem.copy(from.array(), from.arrayOffset() + index, to, length);
        } else {
            // It may wrap a segment whose arena has closed, which only a checked copy notices.
            Mem.copy(MemorySegment.ofBuffer(from.nioBuffer(index, length)), 0, to, length);
        }
    }

    /** Appends to {@code to}, which has at least {@code length} writable bytes. */
    public static void append(long from, ByteBuf to, int length) {
        int index = to.writerIndex();
        // Move the writer index first, because that checks the capacity.
        to.writerIndex(index + length);
        if (to.hasMemoryAddress()) {
            Mem.copy(from, to.memoryAddress() + index, length);
        } else if (to.hasArray()) {
            Mem.copy(from, to.array(), to.arrayOffset() + index, length);
        } else {
            to.setBytes(index, Mem.buffer(from, length));
        }
    }
}
