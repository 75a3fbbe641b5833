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

    private final Arena arena = Arena.ofShared();
    final long in = arena.allocate(BYTES, Long.BYTES).address();
    final long out = arena.allocate(BYTES, Long.BYTES).address();
    private final long vectors = arena.allocate(4 * Long.BYTES, Long.BYTES).address();

    private Scratch() {}

    static Scratch of(Loop loop) {
        return loop.local(Scratch.class, _ -> new Scratch());
    }

    /** Returns the address of two {@code struct iovec}s. */
    long vectors(long first, int firstBytes, long second, int secondBytes) {
        Mem.putLong(vectors, first);
        Mem.putLong(vectors + Long.BYTES, firstBytes);
        Mem.putLong(vectors + 2 * Long.BYTES, second);
        Mem.putLong(vectors + 3 * Long.BYTES, secondBytes);
        return vectors;
    }

    @Override
    public void close() {
        arena.close();
    }
}
