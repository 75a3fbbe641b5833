package dev.nettyrdma.internal.connection.simulation;

import dev.nettyrdma.internal.lane.tcp.StreamSocket;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.memory.Mem;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.io.IOException;
import java.net.InetAddress;
import java.util.function.Function;

/**
 * One end of a TCP connection with a small buffer, whose bytes arrive late and in pieces. It is as harsh as TCP may be:
 * a byte sent to a closed end resets the connection, and a reset destroys what was not read.
 */
final class FakeWire implements StreamSocket, World.Actor {
    private final World world;
    private final Function<Loop, FakeLoop> loops;
    private final int capacityBytes;
    /** Bytes on their way to this end. The first {@link #arrived} can be read. */
    private final ByteBuf incoming = Unpooled.wrappedBuffer(new byte[1 << 17]).clear();

    private FakeWire peer;
    private int arrived;
    private boolean endArrived;
    private boolean reset;
    boolean closed;
    /** One write in this many has a byte changed; 0 for none. */
    int corruptOneIn;

    FakeWire(World world, Function<Loop, FakeLoop> loops) {
        this.world = world;
        this.loops = loops;
        capacityBytes = 512 + world.size(16);
        world.actors.add(this);
    }

    static void join(FakeWire a, FakeWire b) {
        a.peer = b;
        b.peer = a;
    }

    void cut() {
        reset = true;
        peer.reset = true;
    }

    @Override
    public boolean hasWork() {
        return !reset && (arrived < incoming.readableBytes() || (peer.closed && !endArrived));
    }

    @Override
    public void step() {
        if (arrived == incoming.readableBytes()) {
            endArrived = true;
        } else if (closed) {
            cut();
        } else {
            arrived = world.oneIn(2)
                    ? incoming.readableBytes()
                    : Math.min(incoming.readableBytes(), arrived + world.size(12));
        }
    }

    @Override
    public int read(long address, int length) throws IOException {
        if (reset) {
            throw new IOException("Connection reset by peer");
        }
        int count = Math.min(arrived, length);
        Mem.copy(incoming.array(), incoming.readerIndex(), address, count);
        incoming.skipBytes(count).discardReadBytes();
        arrived -= count;
        return count == 0 && endArrived ? -1 : count;
    }

    @Override
    public int write(long address, int length) throws IOException {
        if (reset) {
            throw new IOException("Broken pipe");
        }
        int count = Math.min(length, room());
        ByteBuf to = peer.incoming;
        Mem.copy(address, to.array(), to.writerIndex(), count);
        if (count > 0 && corruptOneIn > 0 && world.oneIn(corruptOneIn)) {
            Corruption.apply(world, to.array(), to.writerIndex(), count);
        }
        to.writerIndex(to.writerIndex() + count);
        return count;
    }

    @Override
    public int writeGathered(long vectors, int count) throws IOException {
        int written = 0;
        for (int i = 0; i < count; i++) {
            written += write(Mem.getLong(vectors + 16L * i), (int) Mem.getLong(vectors + 16L * i + 8));
        }
        return written;
    }

    private int room() {
        return peer.capacityBytes - peer.incoming.readableBytes();
    }

    @Override
    public Selector.Watch watch(Loop loop, Selector.Listener listener) {
        return loops.apply(loop).watch(this::ready, listener);
    }

    private int ready() {
        int hangUp = reset || endArrived ? Selector.HANG_UP | Selector.READ : 0;
        return hangUp | (arrived > 0 ? Selector.READ : 0) | (room() > 0 ? Selector.WRITE : 0);
    }

    @Override
    public InetAddress localAddress() {
        return InetAddress.getLoopbackAddress();
    }

    @Override
    public InetAddress remoteAddress() {
        return InetAddress.getLoopbackAddress();
    }

    @Override
    public void close(boolean withReset) {
        closed = true;
        if (withReset || arrived > 0) {
            cut();
        }
    }
}
