package dev.nettyrdma.memory;

import io.netty.buffer.ByteBuf;

/** Copies between any kind of {@link ByteBuf} and native memory. */
public final class Buffers {
    private Buffers() {}

    /** Copies readable bytes out of {@code from}, leaving its indexes alone. */
    public static void copy(ByteBuf from, int index, long to, int length) {
        if (from.refCnt() == 0 || !from.isContiguous()) {
            // The buffer's own accessor refuses a released buffer, and walks a composite.
            from.getBytes(index, Mem.buffer(to, length));
        } else if (from.hasMemoryAddress()) {
            Mem.copy(from.memoryAddress() + index, to, length);
        } else if (from.hasArray()) {
            Mem.copy(from.array(), from.arrayOffset() + index, to, length);
        } else {
            from.getBytes(index, Mem.buffer(to, length));
        }
    }

    /** Appends to {@code to}, which has at least {@code length} writable bytes. */
    public static void append(long from, ByteBuf to, int length) {
        int index = to.writerIndex();
        // Moved first, because it checks the capacity.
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
