package dev.nettyrdma.internal.netty;

import io.netty.channel.ChannelException;
import io.netty.channel.unix.DatagramSocketAddress;
import io.netty.channel.unix.DomainSocketAddress;
import io.netty.channel.unix.Errors;
import io.netty.channel.unix.NativeInetAddress;
import io.netty.channel.unix.Socket;
import io.netty.channel.unix.UnixChannelUtil;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.BindException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.UnresolvedAddressException;
import java.nio.channels.UnsupportedAddressTypeException;
import java.util.Map;
import java.util.Set;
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
        SO_DOMAIN(1, 39),
        SO_BUSY_POLL(1, 46),
        IP_FREEBIND(0, 15),
        IP_TRANSPARENT(0, 19),
        IP_BIND_ADDRESS_NO_PORT(0, 24),
        TCP_NODELAY(6, 1),
        TCP_CORK(6, 3),
        TCP_KEEPIDLE(6, 4),
        TCP_KEEPINTVL(6, 5),
        TCP_KEEPCNT(6, 6),
        TCP_DEFER_ACCEPT(6, 9),
        TCP_QUICKACK(6, 12),
        TCP_USER_TIMEOUT(6, 18),
        TCP_FASTOPEN(6, 23),
        TCP_TIMESTAMP(6, 24),
        TCP_NOTSENT_LOWAT(6, 25),
        TCP_SAVE_SYN(6, 27),
        // The values of these are structures.
        SO_PEERCRED(1, 17),
        TCP_INFO(6, 11),
        TCP_MD5SIG(6, 14),
        TCP_SAVED_SYN(6, 28);

        private final int level;
        private final int number;

        Option(int level, int number) {
            this.level = level;
            this.number = number;
        }
    }

    /** A connection that a listener took from its backlog. {@code remote} is null on a Unix socket. */
    public record Accepted(NativeSocket socket, @Nullable InetSocketAddress remote) {}

    /** What {@link #receiveFrom} got. */
    public record Datagram(InetSocketAddress sender, int bytes) {}

    /** Room for a length byte and the longest address that Netty writes. */
    private static final int ADDRESS_BYTES = 128;

    private static final int MAX_SIGNATURE_KEY_BYTES = 80;
    private static final int AF_INET = 2;

    private volatile Socket socket;

    /** Takes a socket over. */
    public NativeSocket(Socket socket) {
        this.socket = socket;
    }

    /** Goes through {@code other}, which has the same descriptor, so that its user sees when that is closed. */
    public void shareWith(Socket other) {
        socket = other;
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

    public static NativeSocket udp() throws IOException {
        try {
            return new NativeSocket(Socket.newSocketDgram());
        } catch (ChannelException e) {
            throw new IOException(e.getMessage(), e);
        }
    }

    /** Whether a write failed on a socket whose peer had ended its stream cleanly, or whose error was read before. */
    public static boolean isBrokenPipe(IOException failure) {
        return failure instanceof Errors.NativeIoException call && call.expectedErr() == Errors.ERRNO_EPIPE_NEGATIVE;
    }

    /** Whether a connect failed because nobody listens there. */
    public static boolean isRefusal(IOException failure) {
        return failure instanceof ConnectException
                && String.valueOf(failure.getMessage()).contains("(" + Errors.ERROR_ECONNREFUSED_NEGATIVE + ")");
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

    /** Returns null if the socket is not connected. */
    public @Nullable InetSocketAddress remoteAddress() {
        return socket.remoteAddress();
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

    /** Returns null if no datagram waits. */
    public @Nullable Datagram receiveFrom(long address, int length) throws IOException {
        DatagramSocketAddress sender = socket.recvFromAddress(address, 0, length);
        return sender == null ? null : new Datagram(sender, sender.receivedAmount());
    }

    /** Returns the bytes sent. With {@code fastOpen}, a TCP socket begins to connect, and may send them in its SYN. */
    public int sendTo(long address, int length, InetSocketAddress to, boolean fastOpen) throws IOException {
        return socket.sendToAddress(address, 0, length, to.getAddress(), to.getPort(), fastOpen);
    }

    /** Sends what Nagle's algorithm or a cork is keeping back. */
    public void push() throws IOException {
        int noDelay = get(Option.TCP_NODELAY);
        set(Option.TCP_NODELAY, 1);
        set(Option.TCP_NODELAY, noDelay);
    }

    /** Returns the user at the other end of a Unix socket, or for a listening one its own. */
    public int peerUid() throws IOException {
        return get(Option.SO_PEERCRED, 3 * Integer.BYTES).getInt(Integer.BYTES);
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

    /** Reads a structure, in the machine's byte order. What the kernel does not fill is zero. */
    public ByteBuffer get(Option option, int bytes) throws IOException {
        ByteBuffer value = ByteBuffer.allocate(bytes).order(ByteOrder.nativeOrder());
        socket.getRawOpt(option.level, option.number, value);
        return value.clear();
    }

    /** Replaces the keys of TCP MD5 signatures (RFC 2385) that were set for the peers {@code before}. */
    public void setSignatureKeys(Set<InetAddress> before, Map<InetAddress, byte[]> keys) throws IOException {
        for (Map.Entry<InetAddress, byte[]> key : keys.entrySet()) {
            if (key.getValue().length == 0 || key.getValue().length > MAX_SIGNATURE_KEY_BYTES) {
                throw new IllegalArgumentException("the TCP_MD5SIG key for " + key.getKey() + " has "
                        + key.getValue().length + " bytes (expected: 1 to " + MAX_SIGNATURE_KEY_BYTES + ")");
            }
        }
        for (InetAddress peer : before) {
            setSignatureKey(peer, new byte[0]);
        }
        for (Map.Entry<InetAddress, byte[]> key : keys.entrySet()) {
            setSignatureKey(key.getKey(), key.getValue());
        }
    }

    /** Fills a {@code struct tcp_md5sig}: a {@code sockaddr_storage}, the key's length at 130, and the key at 136. */
    private void setSignatureKey(InetAddress peer, byte[] key) throws IOException {
        ByteBuffer value = ByteBuffer.allocate(136 + MAX_SIGNATURE_KEY_BYTES).order(ByteOrder.nativeOrder());
        int family = get(Option.SO_DOMAIN);
        value.putShort(0, (short) family);
        if (family == AF_INET) {
            value.put(4, peer.getAddress());
        } else {
            value.put(8, NativeInetAddress.newInstance(peer).address());
        }
        value.putShort(130, (short) key.length).put(136, key);
        socket.setRawOpt(Option.TCP_MD5SIG.level, Option.TCP_MD5SIG.number, value);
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
