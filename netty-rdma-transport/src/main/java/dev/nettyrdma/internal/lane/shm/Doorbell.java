package dev.nettyrdma.internal.lane.shm;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.netty.NativeSocket;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * Wakes a sleeping peer with a byte on the Unix socket that carried the memory. Errors are not reported: the peer has
 * closed its end, and the wireup socket will say why.
 */
final class Doorbell {
    /** Shared by all: a zero byte to send, and further on room for the bytes that are read and ignored. */
    private static final MemorySegment BYTES = Arena.global().allocate(128);

    private static final int READ_OFFSET = 64;

    /** The peer rings once at most for each sleep. */
    private static final int SLEEPS_PER_READ = 32;

    /** The kernel counts about a kibibyte for each unread ring, and the host's default may be lower than this. */
    private static final int SEND_BUFFER_BYTES = 4 * SLEEPS_PER_READ * 1024;

    private final NativeSocket socket;
    private Selector.@Nullable Watch watch;
    private int sleeps;

    Doorbell(NativeSocket socket) {
        this.socket = socket;
    }

    void listen(Loop loop, Runnable onRing) throws IOException {
        socket.set(NativeSocket.Option.SO_SNDBUF, SEND_BUFFER_BYTES);
        watch = loop.watch(socket.fd(), _ -> onRing.run());
        watch.interest(Selector.READ | Selector.EDGE);
    }

    /** Call before asking the peer to ring. Reading the bytes only now and then saves a system call for each wake-up. */
    void prepareToSleep() {
        if (++sleeps % SLEEPS_PER_READ == 0 && watch != null) {
            drain();
        }
    }

    void ring() {
        try {
            socket.write(BYTES.address(), 1);
        } catch (IOException e) {
            stopListening();
        }
    }

    private void drain() {
        try {
            if (socket.read(BYTES.address() + READ_OFFSET, (int) BYTES.byteSize() - READ_OFFSET) < 0) {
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
        socket.close();
    }
}
