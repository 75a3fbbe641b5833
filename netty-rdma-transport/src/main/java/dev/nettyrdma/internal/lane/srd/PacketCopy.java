package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.internal.memory.Addresses;
import dev.nettyrdma.internal.memory.Mem;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import org.jspecify.annotations.Nullable;

/** A reusable holder of one packet in unpinned memory, for a packet that must wait without holding a shared slot. */
final class PacketCopy {
    private @Nullable ByteBuf buffer;
    private long address;
    private int length;

    /** Copies a packet into this holder, which is empty. */
    void fill(ByteBufAllocator allocator, long from, int bytes) {
        fill(allocator, from, bytes, 0, 0);
    }

    /** Copies a packet that is in two parts. */
    void fill(ByteBufAllocator allocator, long head, int headBytes, long tail, int tailBytes) {
        ByteBuf direct = allocator.directBuffer(headBytes + tailBytes, headBytes + tailBytes);
        buffer = direct;
        address = Addresses.of(direct, 0);
        length = headBytes + tailBytes;
        Mem.copy(head, address, headBytes);
        Mem.copy(tail, address + headBytes, tailBytes);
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
