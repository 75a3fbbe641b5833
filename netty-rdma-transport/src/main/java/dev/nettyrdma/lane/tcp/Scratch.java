package dev.nettyrdma.lane.tcp;

import dev.nettyrdma.loop.Loop;
import dev.nettyrdma.memory.Buffers;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;

/** The memory that all sockets of one loop read into and write from. Nothing stays in it between calls. */
final class Scratch implements AutoCloseable {
    static final int BYTES = 256 * 1024;

    private final ByteBuf memory = Unpooled.directBuffer(2 * BYTES, 2 * BYTES);
    final long in = Buffers.address(memory);
    final long out = in + BYTES;

    private Scratch() {}

    static Scratch of(Loop loop) {
        return loop.local(Scratch.class, _ -> new Scratch());
    }

    @Override
    public void close() {
        memory.release();
    }
}
