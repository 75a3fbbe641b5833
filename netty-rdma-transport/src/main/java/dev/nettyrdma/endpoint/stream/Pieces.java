package dev.nettyrdma.endpoint.stream;

import io.netty.buffer.ByteBuf;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** Walks, forwards only, the stretches of one buffer that lie together in memory. */
final class Pieces {
    private ByteBuffer @Nullable [] parts;
    private int nextPart;
    private long address;
    private int start;
    private int end;

    void load(ByteBuf buffer) {
        start = 0;
        nextPart = 0;
        if (buffer.isContiguous() && (buffer.hasMemoryAddress() || !buffer.isDirect())) {
            parts = null;
            address = buffer.hasMemoryAddress() ? buffer.memoryAddress() + buffer.readerIndex() : 0;
            end = buffer.readableBytes();
        } else {
            parts = buffer.nioBuffers();
            end = 0;
        }
    }

    /** Moves to the piece that holds {@code offset}, counted from the reader index. */
    void seek(int offset) {
        while (offset >= end && parts != null) {
            ByteBuffer part = parts[nextPart++];
            address = part.isDirect() ? MemorySegment.ofBuffer(part).address() : 0;
            start = end;
            end += part.remaining();
        }
    }

    /** Returns 0 in a piece on the heap. */
    long addressOf(int offset) {
        return address == 0 ? 0 : address + offset - start;
    }

    int bytes() {
        return end - start;
    }

    int end() {
        return end;
    }

    void clear() {
        parts = null;
    }
}
