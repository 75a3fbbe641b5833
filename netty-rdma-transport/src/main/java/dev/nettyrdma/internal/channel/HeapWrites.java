package dev.nettyrdma.internal.channel;

import dev.nettyrdma.internal.link.ByteStream;
import dev.nettyrdma.internal.memory.KnownMemory;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.CompositeByteBuf;
import io.netty.buffer.Unpooled;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Copies a heap buffer as it is written, so that it belongs to the writer again when {@code write()} returns. */
public final class HeapWrites {
    private HeapWrites() {}

    /** Returns the copy and releases the original, or throws and leaves the original alone. */
    public static ByteBuf toDirect(ByteBuf heap, ByteBufAllocator allocator, @Nullable ByteStream stream) {
        ByteBuf direct = heap instanceof CompositeByteBuf composite
                        && stream != null
                        && stream.mayUseZeroCopy(heap.readableBytes())
                ? copyHeapComponents(composite, allocator, stream)
                : copy(heap, allocator);
        heap.release();
        return direct;
    }

    /** A heap header in front of registered memory must not cost a copy of that memory. */
    private static ByteBuf copyHeapComponents(CompositeByteBuf heap, ByteBufAllocator allocator, ByteStream stream) {
        CompositeByteBuf direct = allocator.compositeDirectBuffer(Integer.MAX_VALUE);
        try {
            for (ByteBuf part : heap.decompose(heap.readerIndex(), heap.readableBytes())) {
                boolean kept = stream.mayUseZeroCopy(part.readableBytes()) && isKnownMemory(part);
                direct.addComponent(true, kept ? part.retain() : copy(part, allocator));
            }
            return direct;
        } catch (RuntimeException | Error e) {
            direct.release();
            throw e;
        }
    }

    private static boolean isKnownMemory(ByteBuf part) {
        KnownMemory known = RdmaRuntime.get().knownMemory();
        return part.isDirect()
                && Arrays.stream(part.nioBuffers())
                        .map(MemorySegment::ofBuffer)
                        .allMatch(memory -> known.contains(memory.address(), memory.byteSize()));
    }

    private static ByteBuf copy(ByteBuf heap, ByteBufAllocator allocator) {
        int length = heap.readableBytes();
        ByteBuf direct = length == 0 ? Unpooled.EMPTY_BUFFER : allocator.directBuffer(length);
        try {
            return direct.writeBytes(heap, heap.readerIndex(), length);
        } catch (RuntimeException | Error e) {
            direct.release();
            throw e;
        }
    }
}
