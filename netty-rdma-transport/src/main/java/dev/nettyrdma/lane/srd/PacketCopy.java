package dev.nettyrdma.lane.srd;

import dev.nettyrdma.memory.Mem;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** A reusable holder of one packet in unpinned memory, for a packet that must wait without holding a shared slot. */
final class PacketCopy {
    private @Nullable ByteBuf buffer;
    private long address;
    private int length;

    /** Copies a packet into this holder, which is empty. */
    void fill(ByteBufAllocator allocator, long from, int bytes) {
        ByteBuf direct = allocator.directBuffer(bytes, bytes);
        buffer = direct;
        address = direct.hasMemoryAddress()
                ? direct.memoryAddress()
                : MemorySegment.ofBuffer(direct.internalNioBuffer(0, bytes)).address();
        length = bytes;
        Mem.copy(from, address, bytes);
    }

    boolean isEmpty() {
        return buffer == null;
    }

    long address() {
        return address;
    }

    int length() {
        return length;
    }

    void clear() {
        if (buffer != null) {
            buffer.release();
            buffer = null;
        }
    }
}
