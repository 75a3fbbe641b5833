package dev.nettyrdma.internal.lane.tcp;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import io.netty.channel.unix.Socket;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;

/** A real TCP socket, which it owns. */
public final class TcpSocket implements StreamSocket {
    // Linux's numbers, the same on x86-64 and arm64.
    private static final int IPPROTO_TCP = 6;
    private static final int TCP_KEEPIDLE = 4;
    private static final int TCP_KEEPINTVL = 5;
    private static final int TCP_USER_TIMEOUT = 18;
    private static final int MAX_KEEPALIVE_SECONDS = 32767;

    private final Socket socket;

    /**
     * Sets a socket up for frames. The kernel does the watching for a dead host, so a peer that is only paused, by its
     * collector or a signal, is not mistaken for one, unless its socket stays full for the whole timeout.
     */
    public TcpSocket(Socket socket, Duration peerTimeout) throws IOException {
        this.socket = socket;
        socket.setTcpNoDelay(true);
        if (peerTimeout.isPositive()) {
            socket.setKeepAlive(true);
            socket.setIntOpt(
                    IPPROTO_TCP, TCP_KEEPIDLE, Math.clamp(peerTimeout.toSeconds() / 2, 1, MAX_KEEPALIVE_SECONDS));
            socket.setIntOpt(
                    IPPROTO_TCP, TCP_KEEPINTVL, Math.clamp(peerTimeout.toSeconds() / 10, 1, MAX_KEEPALIVE_SECONDS));
            socket.setIntOpt(IPPROTO_TCP, TCP_USER_TIMEOUT, Math.clamp(peerTimeout.toMillis(), 1, Integer.MAX_VALUE));
        }
    }

    /** Closes a socket that may be closed already. */
    public static void close(Socket socket, boolean reset) {
        try {
            try {
                if (reset && socket.isOpen()) {
                    socket.setSoLinger(0);
                }
            } finally {
                socket.close();
            }
        } catch (IOException e) {
            System.getLogger(TcpSocket.class.getName()).log(Level.DEBUG, "Closing a socket failed", e);
        }
    }

    @Override
    public int read(long address, int length) throws IOException {
        return socket.recvAddress(address, 0, length);
    }

    @Override
    public int write(long address, int length) throws IOException {
        return socket.sendAddress(address, 0, length);
    }

    @Override
    public int writeGathered(long vectors, int count) throws IOException {
        return (int) socket.writevAddresses(vectors, count);
    }

    @Override
    public Selector.Watch watch(Loop loop, Selector.Listener listener) throws IOException {
        return loop.watch(socket.intValue(), listener);
    }

    @Override
    public InetAddress localAddress() {
        InetSocketAddress local = socket.localAddress();
        return local == null ? InetAddress.getLoopbackAddress() : local.getAddress();
    }

    @Override
    public void close(boolean reset) {
        close(socket, reset);
    }
}
