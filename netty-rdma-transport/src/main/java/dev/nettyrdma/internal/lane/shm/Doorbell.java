package dev.nettyrdma.internal.lane.shm;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import io.netty.channel.unix.Socket;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Wakes a sleeping peer with a byte on the Unix socket that carried the memory. Errors are not reported: the peer has
 * closed its end, and the wireup socket will say why.
 */
final class Doorbell {
    /** Shared by all, since what the bytes are does not matter. */
    private static final ByteBuffer ZERO = ByteBuffer.allocateDirect(1);

    private static final ByteBuffer DISCARD = ByteBuffer.allocateDirect(64);

    private final Socket socket;
    private Selector.@Nullable Watch watch;

    Doorbell(Socket socket) {
        this.socket = socket;
    }

    void listen(Loop loop, Runnable onRing) throws IOException {
        watch = loop.watch(socket.intValue(), _ -> {
            drain();
            onRing.run();
        });
        watch.interest(Selector.READ);
    }

    void ring() {
        try {
            socket.send(ZERO, 0, 1);
        } catch (IOException e) {
            stopListening();
        }
    }

    private void drain() {
        try {
            if (socket.recv(DISCARD, 0, DISCARD.capacity()) < 0) {
                stopListening();
            }
        } catch (IOException e) {
            stopListening();
        }
    }

    private void stopListening() {
        if (watch != null) {
            watch.close();
            watch = null;
        }
    }

    void close() {
        stopListening();
        ShmHandshake.close(socket);
    }
}
