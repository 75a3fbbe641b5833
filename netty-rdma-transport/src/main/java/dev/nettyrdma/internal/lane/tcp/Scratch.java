package dev.nettyrdma.internal.lane.tcp;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.memory.Mem;
import java.lang.foreign.Arena;

/**
 * The memory that all sockets of one loop read into and write from. Nothing stays in it between calls. It does not
 * count as the JVM's direct memory, so connections can be made and closed when that has run out.
 */
final class Scratch implements AutoCloseable {
    static final int BYTES = 256 * 1024;
    /** Linux's IOV_MAX. */
    static final int MAX_VECTORS = 1024;

    private static final int VECTOR_BYTES = 2 * Long.BYTES;

    private final Arena arena = Arena.ofShared();
    final long in = arena.allocate(BYTES, Long.BYTES).address();
    final long out = arena.allocate(BYTES, Long.BYTES).address();
    /** An array of {@code struct iovec}. */
    final long vectors = arena.allocate(MAX_VECTORS * VECTOR_BYTES, Long.BYTES).address();

    private Scratch() {}

    static Scratch of(Loop loop) {
        return loop.local(Scratch.class, _ -> new Scratch());
    }

    /** Returns the address of two {@code struct iovec}s. */
    long vectors(long first, int firstBytes, long second, int secondBytes) {
        putVector(0, first, firstBytes);
        putVector(1, second, secondBytes);
        return vectors;
    }

    void putVector(int index, long address, int bytes) {
        long vector = vectors + (long) index * VECTOR_BYTES;
        Mem.putLong(vector, address);
        Mem.putLong(vector + Long.BYTES, bytes);
    }

    @Override
    public void close() {
        arena.close();
    }
}
