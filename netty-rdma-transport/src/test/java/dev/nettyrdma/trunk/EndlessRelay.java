package dev.nettyrdma.trunk;

import dev.nettyrdma.testing.OrdinaryServer;
import dev.nettyrdma.testing.Rig;
import java.io.IOException;
import java.net.Socket;
import java.net.SocketAddress;

/** Relays the bytes of one TCP connection but not its end, like a network that loses the reset. */
final class EndlessRelay implements AutoCloseable {
    private final OrdinaryServer front;
    private final Socket server = new Socket();

    EndlessRelay(SocketAddress target) throws IOException {
        front = new OrdinaryServer(Rig.serverAddress(), client -> {
            try (client) {
                server.connect(target);
                OrdinaryServer.inBackground(() -> server.getInputStream().transferTo(client.getOutputStream()));
                client.getInputStream().transferTo(server.getOutputStream());
            }
        });
    }

    SocketAddress address() {
        return front.address();
    }

    @Override
    public void close() throws IOException {
        front.close();
        server.close();
    }
}
