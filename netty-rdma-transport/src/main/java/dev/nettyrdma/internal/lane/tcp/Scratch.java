package dev.nettyrdma.internal.lane.tcp;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.memory.Buffers;
import dev.nettyrdma.internal.memory.Mem;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.util.ArrayList;
import java.util.List;

/** The memory that all sockets of one loop read into and write from. Nothing stays in it between calls. */
final class Scratch implements AutoCloseable {
    static final int BYTES = 256 * 1024;

    private final ByteBuf input = Unpooled.directBuffer(BYTES, BYTES);
    final long in = Buffers.address(input);

    private final ByteBuf twoVectors = Unpooled.directBuffer(4 * Long.BYTES, 4 * Long.BYTES);
    private final long vectors = Buffers.address(twoVectors);

    /** Nearly always one. A file region runs while its frame is half built, and may write to another channel. */
    private final List<Output> outputs = new ArrayList<>(1);

    /** Memory to write from. A socket that leaves bytes in it sets {@code taken}. */
    static final class Output {
        private final ByteBuf memory = Unpooled.directBuffer(BYTES, BYTES);
        final long address = Buffers.address(memory);
        boolean taken;
    }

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

    Output freeOutput() {
        for (int i = 0; i < outputs.size(); i++) {
            if (!outputs.get(i).taken) {
                return outputs.get(i);
            }
        }
        outputs.add(new Output());
        return outputs.getLast();
    }

    @Override
    public void close() {
        input.release();
        twoVectors.release();
        outputs.forEach(output -> output.memory.release());
    }
}
