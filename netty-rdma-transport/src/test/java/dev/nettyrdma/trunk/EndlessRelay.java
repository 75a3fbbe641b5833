package dev.nettyrdma.trunk;

import dev.nettyrdma.testing.Rig;
import java.io.IOException;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketAddress;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;

/** Relays the bytes of one TCP connection but not its end, like a network that loses the reset. */
final class EndlessRelay implements AutoCloseable {
    private final ServerSocket front = new ServerSocket(0, 1, Rig.serverAddress());
    private final Socket server = new Socket();

    EndlessRelay(SocketAddress target) throws IOException {
        inBackground(() -> {
            try (Socket client = front.accept()) {
                server.connect(target);
                inBackground(() -> server.getInputStream().transferTo(client.getOutputStream()));
                return client.getInputStream().transferTo(server.getOutputStream());
            }
        });
    }

    SocketAddress address() {
        return front.getLocalSocketAddress();
    }

    private static void inBackground(Callable<Long> work) {
        Thread.ofPlatform().daemon().start(new FutureTask<>(work));
    }

    @Override
    public void close() throws IOException {
        front.close();
        server.close();
    }
}
