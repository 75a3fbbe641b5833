package dev.nettyrdma.internal.netty;

import io.netty.channel.ChannelException;
import io.netty.channel.unix.DomainSocketAddress;
import io.netty.channel.unix.NativeInetAddress;
import io.netty.channel.unix.Socket;
import io.netty.channel.unix.UnixChannelUtil;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.BindException;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.nio.channels.UnresolvedAddressException;
import java.nio.channels.UnsupportedAddressTypeException;
import org.jspecify.annotations.Nullable;

/** A non-blocking socket, on Netty's native code. Any thread may set options or close it, and closing twice is safe. */
public final class NativeSocket {
    /** An integer option, with Linux's numbers, which are the same on x86-64 and arm64. */
    public enum Option {
        SO_REUSEADDR(1, 2),
        SO_SNDBUF(1, 7),
        SO_RCVBUF(1, 8),
        SO_KEEPALIVE(1, 9),
        SO_REUSEPORT(1, 15),
        TCP_NODELAY(6, 1),
        TCP_CORK(6, 3),
        TCP_KEEPIDLE(6, 4),
        TCP_KEEPINTVL(6, 5),
        TCP_KEEPCNT(6, 6),
        TCP_QUICKACK(6, 12),
        TCP_USER_TIMEOUT(6, 18);

        private final int level;
        private final int number;

        Option(int level, int number) {
            this.level = level;
            this.number = number;
        }
    }

    /** A connection that a listener took from its backlog. {@code remote} is null on a Unix socket. */
    public record Accepted(NativeSocket socket, @Nullable InetSocketAddress remote) {}

    /** Room for a length byte and the longest address that Netty writes. */
    private static final int ADDRESS_BYTES = 128;

    private final Socket socket;

    private NativeSocket(Socket socket) {
        this.socket = socket;
    }

    /** Throws {@link ChannelException} if no descriptor is left, as the constructor of Netty's channels does. */
    public static NativeSocket tcp() {
        return new NativeSocket(Socket.newSocketStream());
    }

    public static NativeSocket unix() throws IOException {
        try {
            return new NativeSocket(Socket.newSocketDomain());
        } catch (ChannelException e) {
            throw new IOException(e.getMessage(), e);
        }
    }

    public static SocketAddress unixAddress(String path) {
        return new DomainSocketAddress(path);
    }

    /** Refuses an address that a TCP socket cannot use, with the exceptions of Netty's transports. */
    public static InetSocketAddress resolved(SocketAddress address) {
        if (!(address instanceof InetSocketAddress inet)) {
            throw new UnsupportedAddressTypeException();
        }
        if (inet.isUnresolved()) {
            throw new UnresolvedAddressException();
        }
        return inet;
    }

    public int fd() {
        return socket.intValue();
    }

    public boolean isOpen() {
        return socket.isOpen();
    }

    public void bind(SocketAddress address) throws BindException {
        try {
            socket.bind(address);
        } catch (IOException e) {
            throw bindFailure(address, e);
        }
    }

    public void listen(SocketAddress address, int backlog) throws BindException {
        try {
            socket.bind(address);
            socket.listen(backlog);
        } catch (IOException e) {
            throw bindFailure(address, e);
        }
    }

    private static BindException bindFailure(SocketAddress address, IOException cause) {
        BindException failure = new BindException(cause.getMessage() + ": " + address);
        failure.initCause(cause);
        return failure;
    }

    /** Returns null if the backlog is empty. */
    public @Nullable Accepted accept(boolean inet) throws IOException {
        byte[] peer = new byte[ADDRESS_BYTES];
        int fd = socket.accept(peer);
        return fd < 0
                ? null
                : new Accepted(
                        new NativeSocket(new Socket(fd)), inet ? NativeInetAddress.address(peer, 1, peer[0]) : null);
    }

    /**
     * Returns whether the socket is connected already. If not, wait until it is writable and call {@link
     * #finishConnect}.
     */
    public boolean connect(SocketAddress remote) throws IOException {
        return socket.connect(remote);
    }

    public boolean finishConnect() throws IOException {
        return socket.finishConnect();
    }

    public @Nullable InetSocketAddress localAddress() {
        return socket.localAddress();
    }

    /** Returns the peer's address under the host name that was dialled, or null if the socket is not connected. */
    public @Nullable InetSocketAddress remoteAddress(InetSocketAddress dialled) {
        InetSocketAddress remote = socket.remoteAddress();
        return remote == null ? null : UnixChannelUtil.computeRemoteAddr(dialled, remote);
    }

    /** Returns the bytes read: 0 if there are none now, -1 at the end. */
    public int read(long address, int length) throws IOException {
        return socket.recvAddress(address, 0, length);
    }

    /** Returns the bytes written, which may be 0. */
    public int write(long address, int length) throws IOException {
        return socket.sendAddress(address, 0, length);
    }

    /** As {@link #write}, from an array of {@code struct iovec}. */
    public int writev(long vectors, int count) throws IOException {
        return (int) socket.writevAddresses(vectors, count);
    }

    public void shutdown(boolean input, boolean output) throws IOException {
        socket.shutdown(input, output);
    }

    public int get(Option option) throws IOException {
        return socket.getIntOpt(option.level, option.number);
    }

    public void set(Option option, int value) throws IOException {
        socket.setIntOpt(option.level, option.number, value);
    }

    public void setTrafficClass(int trafficClass) throws IOException {
        socket.setTrafficClass(trafficClass);
    }

    public void close() {
        close(-1);
    }

    /** Closes with SO_LINGER set: 0 resets the connection, and more blocks until the peer has the last bytes. */
    public void close(int lingerSeconds) {
        try {
            try {
                if (lingerSeconds >= 0 && socket.isOpen()) {
                    socket.setSoLinger(lingerSeconds);
                }
            } finally {
                socket.close();
            }
        } catch (IOException e) {
            System.getLogger(NativeSocket.class.getName()).log(Level.DEBUG, "Closing a socket failed", e);
        }
    }
}
