package dev.nettyrdma.examples.net;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.PooledByteBufAllocator;
import java.util.SplittableRandom;

/** The bytes that a measurement sends, and the reading of them on arrival. */
public final class Payload {
    public static final int CACHE_LINE_BYTES = 64;

    private Payload() {}

    /** Pooled, because then {@code retainedSlice()} is recycled too and a message makes no garbage. */
    public static ByteBuf allocate(int size) {
        byte[] bytes = new byte[size];
        new SplittableRandom(size).nextBytes(bytes);
        return PooledByteBufAllocator.DEFAULT.directBuffer(size).writeBytes(bytes);
    }

    /** Loads from every cache line, as any real receiver must. Keep the sum, or the JIT drops the loads. */
    public static int read(ByteBuf buffer) {
        int sum = 0;
        for (int i = buffer.readerIndex(), end = buffer.writerIndex(); i < end; i += CACHE_LINE_BYTES) {
            sum += buffer.getByte(i);
        }
        return sum;
    }
}
