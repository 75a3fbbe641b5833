package dev.nettyrdma.testing;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketAddress;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.function.Executable;

/** A {@code java.net} server, on loopback unless told otherwise, with a thread for each connection. */
public final class OrdinaryServer implements AutoCloseable {
    public static final InetAddress LOOPBACK = InetAddress.ofLiteral("127.0.0.1");

    /** What the server does with a connection, which stays open afterwards unless this closes it. */
    public interface Behaviour {
        void serve(Socket socket) throws Exception;
    }

    private final ServerSocket listener;
    private final List<Socket> accepted = new CopyOnWriteArrayList<>();

    public OrdinaryServer(Behaviour behaviour) throws IOException {
        this(LOOPBACK, behaviour);
    }

    public OrdinaryServer(InetAddress host, Behaviour behaviour) throws IOException {
        listener = new ServerSocket(0, 50, host);
        inBackground(() -> {
            while (true) {
                Socket socket = listener.accept();
                accepted.add(socket);
                inBackground(() -> behaviour.serve(socket));
            }
        });
    }

    public static void echo(Socket socket) throws IOException {
        socket.getInputStream().transferTo(socket.getOutputStream());
        socket.close();
    }

    /** Connects an ordinary client, whose reads give up in time. */
    public static Socket dial(SocketAddress address) throws IOException {
        Socket socket = new Socket();
        socket.setSoTimeout(Await.LIMIT_SECONDS * 1000);
        socket.setTcpNoDelay(true);
        socket.connect(address);
        return socket;
    }

    public static void inBackground(Executable work) {
        Thread.ofPlatform().daemon().start(() -> {
            try {
                work.execute();
            } catch (Throwable e) {
                // A socket has closed under it. Tests judge by what their own end sees.
            }
        });
    }

    public InetSocketAddress address() {
        return (InetSocketAddress) listener.getLocalSocketAddress();
    }

    @Override
    public void close() throws IOException {
        listener.close();
        for (Socket socket : accepted) {
            socket.close();
        }
    }
}
