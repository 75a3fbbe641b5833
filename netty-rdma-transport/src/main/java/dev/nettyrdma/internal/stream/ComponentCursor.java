package dev.nettyrdma.internal.stream;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.UnpooledByteBufAllocator;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** Walks, forwards only, the components of one buffer: the parts that are contiguous in memory. */
final class ComponentCursor {
    private ByteBuffer @Nullable [] parts;
    private MemorySegment.@Nullable Scope scope;
    private int nextPart;
    private long address;
    private int start;
    private int end;

    void load(ByteBuf buffer) {
        start = 0;
        nextPart = 0;
        scope = null;
        // An unpooled buffer may wrap a MemorySegment. Only its ByteBuffer shows whether that segment's arena is open.
        boolean pooled = buffer.hasMemoryAddress() && !(buffer.alloc() instanceof UnpooledByteBufAllocator);
        if (buffer.isContiguous() && (pooled || !buffer.isDirect())) {
            parts = null;
            address = buffer.hasMemoryAddress() ? buffer.memoryAddress() + buffer.readerIndex() : 0;
            end = buffer.readableBytes();
        } else {
            parts = buffer.nioBuffers();
            end = 0;
        }
    }

    /** Moves to the component that holds {@code offset}, counted from the reader index. */
    void seek(int offset) {
        while (offset >= end && parts != null) {
            ByteBuffer part = parts[nextPart++];
            MemorySegment segment = MemorySegment.ofBuffer(part);
            address = segment.isNative() ? segment.address() : 0;
            scope = segment.scope();
            start = end;
            end += part.remaining();
        }
    }

    /** Returns 0 in a component on the heap. */
    long addressOf(int offset) {
        return address == 0 ? 0 : address + offset - start;
    }

    /** Whether the component's arena has closed. Its address may then belong to other memory. */
    boolean isStale() {
        return scope != null && !scope.isAlive();
    }

    int bytes() {
        return end - start;
    }

    int end() {
        return end;
    }

    void clear() {
        scope = null;
        parts = null;
    }
}
