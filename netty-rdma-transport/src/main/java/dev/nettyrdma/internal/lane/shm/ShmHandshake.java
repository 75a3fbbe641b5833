package dev.nettyrdma.internal.lane.shm;

import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.os.FdPassing;
import dev.nettyrdma.internal.os.SharedMemory;
import io.netty.channel.ChannelException;
import io.netty.channel.unix.DomainSocketAddress;
import io.netty.channel.unix.Socket;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.ConnectException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.security.MessageDigest;
import java.security.SecureRandom;
import java.util.Arrays;
import java.util.HexFormat;
import org.jspecify.annotations.Nullable;

/**
 * How two processes come to share a file. The server listens on an abstract Unix socket with a random name, and offers
 * that name and a secret on the wireup socket. The client connects and sends the secret with a sealed file that it
 * made. Anyone can find the name, but without the secret is hung up on, and the server never sends a file to anyone.
 */
final class ShmHandshake {
    /** A mapping and a connected socket, which the receiver owns. */
    record Shared(long mapping, Socket socket) {}

    private static final int NAME_BYTES = 16;
    private static final int SECRET_BYTES = 16;
    private static final int OFFER_BYTES = NAME_BYTES + SECRET_BYTES + Integer.BYTES;
    private static final int BACKLOG = 64;
    /** Netty's accept wants room for the caller's address. */
    private static final int ADDRESS_BYTES = 128;

    private static final SecureRandom RANDOM = new SecureRandom();

    private final byte[] offer;
    private final int ringBytes;
    private final @Nullable Socket listener;

    private ShmHandshake(byte[] offer, int ringBytes, @Nullable Socket listener) {
        this.offer = offer;
        this.ringBytes = ringBytes;
        this.listener = listener;
    }

    static ShmHandshake asServer(int ringBytes) throws IOException {
        byte[] offer = new byte[OFFER_BYTES];
        RANDOM.nextBytes(offer);
        ByteBuffer.wrap(offer).order(ByteOrder.LITTLE_ENDIAN).putInt(NAME_BYTES + SECRET_BYTES, ringBytes);
        Socket listener = newSocket();
        try {
            listener.bind(name(offer));
            listener.listen(BACKLOG);
        } catch (IOException e) {
            close(listener);
            throw e;
        }
        return new ShmHandshake(offer, ringBytes, listener);
    }

    static ShmHandshake asClient(byte[] offer) throws LaneException {
        int ringBytes = offer.length < OFFER_BYTES
                ? 0
                : ByteBuffer.wrap(offer).order(ByteOrder.LITTLE_ENDIAN).getInt(NAME_BYTES + SECRET_BYTES);
        if (Integer.bitCount(ringBytes) != 1
                || ringBytes < ShmLane.MIN_RING_BYTES
                || ringBytes > ShmLane.MAX_RING_BYTES) {
            throw new LaneException(Reason.SETUP, "the offer is malformed, or its ring size is out of range");
        }
        return new ShmHandshake(offer, ringBytes, null);
    }

    boolean isServer() {
        return listener != null;
    }

    int ringBytes() {
        return ringBytes;
    }

    byte[] address() {
        return isServer() ? offer.clone() : new byte[0];
    }

    /** The client goes first. By the time its answer reaches the server, its call is waiting, so neither end blocks. */
    Shared meet() throws IOException {
        try {
            return listener != null ? accept(listener) : call();
        } finally {
            close();
        }
    }

    private Shared call() throws IOException {
        Socket socket = newSocket();
        int file = -1;
        try {
            socket.connect(name(offer));
            file = SharedMemory.createSealed("netty-rdma", Ring.fileBytes(ringBytes));
            FdPassing.send(socket.intValue(), secret(), file);
            return new Shared(SharedMemory.map(file, Ring.fileBytes(ringBytes)), socket);
        } catch (IOException e) {
            close(socket);
            throw e instanceof ConnectException ? new IOException("the server's Unix socket is out of reach", e) : e;
        } finally {
            if (file >= 0) {
                SharedMemory.close(file);
            }
        }
    }

    private Shared accept(Socket from) throws IOException {
        for (int calls = 0, fd; calls <= BACKLOG && (fd = from.accept(new byte[ADDRESS_BYTES])) >= 0; calls++) {
            Socket caller = new Socket(fd);
            byte[] claimed = new byte[SECRET_BYTES];
            int file = FdPassing.receive(fd, claimed);
            try {
                if (file >= 0 && MessageDigest.isEqual(claimed, secret())) {
                    requireUsable(file);
                    return new Shared(SharedMemory.map(file, Ring.fileBytes(ringBytes)), caller);
                }
                close(caller);
            } catch (IOException e) {
                close(caller);
                throw e;
            } finally {
                if (file >= 0) {
                    SharedMemory.close(file);
                }
            }
        }
        throw new IOException("no caller brought both the secret and a file");
    }

    /** No limit of this host is to blame, so the failure goes without the usual remedy. */
    private void requireUsable(int file) throws LaneException {
        try {
            SharedMemory.requireSealed(file, Ring.fileBytes(ringBytes));
        } catch (IOException e) {
            throw new LaneException(Reason.SETUP, "the client's file is refused: " + e.getMessage(), e);
        }
    }

    void close() {
        if (listener != null) {
            close(listener);
        }
    }

    static void close(Socket socket) {
        try {
            socket.close();
        } catch (IOException e) {
            System.getLogger(ShmHandshake.class.getName()).log(Level.DEBUG, "Closing a Unix socket failed", e);
        }
    }

    private byte[] secret() {
        return Arrays.copyOfRange(offer, NAME_BYTES, NAME_BYTES + SECRET_BYTES);
    }

    /** The prefix is fixed, so that a server cannot point its client at some other service's socket. */
    static DomainSocketAddress name(byte[] offer) {
        return new DomainSocketAddress("\0netty-rdma/" + HexFormat.of().formatHex(offer, 0, NAME_BYTES));
    }

    private static Socket newSocket() throws IOException {
        try {
            return Socket.newSocketDomain();
        } catch (ChannelException e) {
            throw new IOException(e.getMessage(), e);
        }
    }
}
