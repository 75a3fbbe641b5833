package dev.nettyrdma.dropin;

import dev.nettyrdma.testing.Await;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketAddress;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.function.Executable;

/** A {@code java.net} server on loopback, with a thread for each connection. */
final class OrdinaryServer implements AutoCloseable {
    static final InetAddress LOOPBACK = InetAddress.ofLiteral("127.0.0.1");

    /** What the server does with a connection, which stays open afterwards unless this closes it. */
    interface Behaviour {
        void serve(Socket socket) throws Exception;
    }

    private final ServerSocket listener = new ServerSocket(0, 50, LOOPBACK);
    private final List<Socket> accepted = new CopyOnWriteArrayList<>();

    OrdinaryServer(Behaviour behaviour) throws IOException {
        inBackground(() -> {
            while (true) {
                Socket socket = listener.accept();
                accepted.add(socket);
                inBackground(() -> behaviour.serve(socket));
            }
        });
    }

    static void echo(Socket socket) throws IOException {
        socket.getInputStream().transferTo(socket.getOutputStream());
        socket.close();
    }

    /** Connects an ordinary client, whose reads give up in time. */
    static Socket dial(SocketAddress address) throws IOException {
        Socket socket = new Socket();
        socket.setSoTimeout(Await.LIMIT_SECONDS * 1000);
        socket.setTcpNoDelay(true);
        socket.connect(address);
        return socket;
    }

    static void inBackground(Executable work) {
        Thread.ofPlatform().daemon().start(() -> {
            try {
                work.execute();
            } catch (Throwable e) {
                // A socket has closed under it. Tests judge by what their own end sees.
            }
        });
    }

    InetSocketAddress address() {
        return new InetSocketAddress(LOOPBACK, listener.getLocalPort());
    }

    @Override
    public void close() throws IOException {
        listener.close();
        for (Socket socket : accepted) {
            socket.close();
        }
    }
}
