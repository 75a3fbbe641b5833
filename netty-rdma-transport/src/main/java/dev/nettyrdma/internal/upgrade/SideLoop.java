package dev.nettyrdma.internal.upgrade;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.netty.NativeSocket;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** Sends and receives the side messages of one loop, through memory for one message. */
final class SideLoop implements AutoCloseable {

    /** One byte more than a message, so that a longer datagram is noticed. */
    private static final int BUFFER_BYTES = SideMessage.BYTES + 1;

    /** A message, or null for other bytes, and its sender. */
    record Received(@Nullable SideMessage message, InetSocketAddress sender) {}

    private final Arena arena = Arena.ofShared();
    private final long buffer = arena.allocate(BUFFER_BYTES).address();

    private SideLoop() {}

    static SideLoop of(Loop loop) {
        return loop.local(SideLoop.class, _ -> new SideLoop());
    }

    /** Sends on a connected socket, and returns whether it took the message. */
    boolean send(NativeSocket socket, SideMessage message) throws IOException {
        Mem.copy(message.encode(), 0, buffer, SideMessage.BYTES);
        return socket.write(buffer, SideMessage.BYTES) == SideMessage.BYTES;
    }

    void sendTo(NativeSocket socket, SideMessage message, InetSocketAddress to) throws IOException {
        Mem.copy(message.encode(), 0, buffer, SideMessage.BYTES);
        socket.sendTo(buffer, SideMessage.BYTES, to, false);
    }

    /** Reads from a Unix socket, where each message is written whole. Returns null if none waits. */
    @Nullable
    SideMessage read(NativeSocket socket) throws IOException {
        int count = socket.read(buffer, SideMessage.BYTES);
        SideMessage message = count > 0 ? decode(count) : null;
        if (count != 0 && message == null) {
            throw new IOException("the call has ended");
        }
        return message;
    }

    /** Returns null if no datagram waits. */
    @Nullable
    Received receive(NativeSocket socket) throws IOException {
        NativeSocket.Datagram datagram = socket.receiveFrom(buffer, BUFFER_BYTES);
        return datagram == null ? null : new Received(decode(datagram.bytes()), datagram.sender());
    }

    private @Nullable SideMessage decode(int count) {
        byte[] bytes = new byte[count];
        Mem.copy(buffer, bytes, 0, count);
        return SideMessage.decode(bytes);
    }

    @Override
    public void close() {
        arena.close();
    }
}
