package dev.nettyrdma.internal.upgrade;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.netty.NativeSocket;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** A connected side socket, which it owns: a Unix one at either end, or a client's UDP socket. */
final class SideCall {
    /** How a call reaches the other end, which decides how that end is told from an impostor. */
    enum Way {
        ABSTRACT,
        DIRECTORY,
        UDP
    }

    interface Listener {
        void onMessage(SideCall call, SideMessage message);

        /** The other end has hung up, or nobody is at its port. The call is closed. */
        void onEnded(SideCall call);
    }

    final Way way;

    private final NativeSocket socket;
    private final SideLoop io;
    private final Selector.Watch watch;
    private Listener listener;

    SideCall(Loop loop, NativeSocket socket, Way way, Listener listener) throws IOException {
        this.socket = socket;
        this.way = way;
        this.listener = listener;
        io = SideLoop.of(loop);
        try {
            watch = loop.watch(socket.fd(), _ -> onReady());
            watch.interest(Selector.READ);
        } catch (IOException e) {
            socket.close();
            throw e;
        }
    }

    void handTo(Listener next) {
        listener = next;
    }

    int peerUid() throws IOException {
        return socket.peerUid();
    }

    /** A message that cannot be sent counts as lost. */
    void send(SideMessage message) {
        try {
            if (socket.isOpen()) {
                io.send(socket, message);
            }
        } catch (IOException e) {
            // A Unix socket's end shows when it is read.
        }
    }

    private void onReady() {
        SideMessage message;
        try {
            message = socket.isOpen() ? receive() : null;
        } catch (IOException e) {
            close();
            listener.onEnded(this);
            return;
        }
        if (message != null) {
            listener.onMessage(this, message);
        }
    }

    private @Nullable SideMessage receive() throws IOException {
        if (way != Way.UDP) {
            return io.read(socket);
        }
        SideLoop.Received received = io.receive(socket);
        return received == null ? null : received.message();
    }

    void close() {
        watch.close();
        socket.close();
    }
}
