package dev.nettyrdma.dropin;

import dev.nettyrdma.testing.OrdinaryServer;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketAddress;
import java.util.concurrent.atomic.AtomicInteger;

/** A TCP relay that hands on a client's bytes one by one, each when the test lets it. Answers pass freely. */
final class Relay implements AutoCloseable {
    interface Pace {
        void beforeByte(int index) throws Exception;
    }

    private final AtomicInteger forwarded = new AtomicInteger();
    private final OrdinaryServer front;

    Relay(SocketAddress target, Pace pace) throws IOException {
        front = new OrdinaryServer(client -> {
            try (client;
                    Socket server = OrdinaryServer.dial(target)) {
                OrdinaryServer.inBackground(() -> {
                    try (client) {
                        server.getInputStream().transferTo(client.getOutputStream());
                    }
                });
                InputStream in = client.getInputStream();
                for (int next = in.read(); next >= 0; next = in.read()) {
                    pace.beforeByte(forwarded.get());
                    server.getOutputStream().write(next);
                    forwarded.incrementAndGet();
                }
            }
        });
    }

    InetSocketAddress address() {
        return front.address();
    }

    int forwarded() {
        return forwarded.get();
    }

    @Override
    public void close() throws IOException {
        front.close();
    }
}
