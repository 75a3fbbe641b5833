package dev.nettyrdma.internal.lane.shm;

import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.os.FdPassing;
import dev.nettyrdma.internal.os.SharedMemory;
import java.io.IOException;
import java.net.ConnectException;
import java.net.SocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * How two processes come to share a file. The server listens on an abstract Unix socket with a random name, and offers
 * that name and a secret on the wireup socket. The client connects and sends the secret with a sealed file that it
 * made. Anyone can find the name, but a connection without the secret is closed, and the server never sends a file.
 *
 * <p>With a {@link SocketDirectory} the server listens there too, for a client in another network namespace.
 */
final class ShmHandshake {
    /** A mapping and a connected socket, which the receiver owns. */
    record Result(long mapping, NativeSocket socket) {}

    private static final int NAME_BYTES = 16;
    private static final int SECRET_BYTES = 16;
    private static final int OFFER_BYTES = NAME_BYTES + SECRET_BYTES + Integer.BYTES;
    /** With a directory, these follow: the socket's id there (8), the server's user (4) and its host id (16). */
    private static final int DIRECTORY_OFFER_BYTES = OFFER_BYTES + 3 * Long.BYTES + Integer.BYTES;

    private static final int BACKLOG = 64;

    private static final SecureRandom RANDOM = new SecureRandom();

    private final byte[] offer;
    private final int ringBytes;
    /** Empty on the client. */
    private final List<NativeSocket> listeners = new ArrayList<>(2);
    /** Set, with {@link #path}, if this end uses a socket in a directory. */
    private @Nullable SocketDirectory directory;

    private @Nullable Path path;

    private ShmHandshake(byte[] offer, int ringBytes) {
        this.offer = offer;
        this.ringBytes = ringBytes;
    }

    static ShmHandshake asServer(int ringBytes, @Nullable SocketDirectory directory, UUID host) throws IOException {
        byte[] offer = new byte[directory == null ? OFFER_BYTES : DIRECTORY_OFFER_BYTES];
        RANDOM.nextBytes(offer);
        ByteBuffer fields = fields(offer, NAME_BYTES + SECRET_BYTES).putInt(ringBytes);
        ShmHandshake handshake = new ShmHandshake(offer, ringBytes);
        try {
            NativeSocket listener = NativeSocket.unix();
            handshake.listeners.add(listener);
            listener.listen(name(offer), BACKLOG);
            if (directory != null) {
                handshake.path = directory.shmSocket(fields.getLong());
                handshake.listeners.add(directory.listen(handshake.path, BACKLOG));
                fields.putInt(listener.peerUid());
                fields.putLong(host.getMostSignificantBits()).putLong(host.getLeastSignificantBits());
            }
        } catch (IOException e) {
            handshake.close();
            throw e;
        }
        return handshake;
    }

    static ShmHandshake asClient(byte[] offer, @Nullable SocketDirectory directory, UUID host) throws LaneException {
        int ringBytes = offer.length < OFFER_BYTES
                ? 0
                : fields(offer, NAME_BYTES + SECRET_BYTES).getInt();
        if (Integer.bitCount(ringBytes) != 1
                || ringBytes < ShmLane.MIN_RING_BYTES
                || ringBytes > ShmLane.MAX_RING_BYTES) {
            throw new LaneException(Reason.SETUP, "the offer is malformed, or its ring size is out of range");
        }
        ShmHandshake handshake = new ShmHandshake(offer, ringBytes);
        if (directory != null && offer.length >= DIRECTORY_OFFER_BYTES) {
            ByteBuffer server = fields(offer, OFFER_BYTES + Long.BYTES + Integer.BYTES);
            if (!host.equals(new UUID(server.getLong(), server.getLong()))) {
                handshake.directory = directory;
                handshake.path = directory.shmSocket(fields(offer, OFFER_BYTES).getLong());
            }
        }
        return handshake;
    }

    private static ByteBuffer fields(byte[] offer, int from) {
        return ByteBuffer.wrap(offer).order(ByteOrder.LITTLE_ENDIAN).position(from);
    }

    boolean isServer() {
        return !listeners.isEmpty();
    }

    int ringBytes() {
        return ringBytes;
    }

    byte[] address() {
        return isServer() ? offer.clone() : new byte[0];
    }

    /**
     * The client goes first. By the time its answer reaches the server, its connection is waiting, so neither end
     * blocks.
     */
    Result complete() throws IOException {
        try {
            return isServer() ? accept() : connect();
        } finally {
            close();
        }
    }

    private Result connect() throws IOException {
        NativeSocket socket = NativeSocket.unix();
        int file = -1;
        try {
            if (directory != null && path != null) {
                connectThrough(directory, path, socket);
            } else {
                socket.connect(name(offer));
            }
            file = SharedMemory.createSealed("netty-rdma", Ring.fileBytes(ringBytes));
            FdPassing.send(socket.fd(), secret(), file);
            return new Result(SharedMemory.map(file, Ring.fileBytes(ringBytes)), socket);
        } catch (IOException e) {
            socket.close();
            throw e instanceof ConnectException ? new IOException("the server's Unix socket is out of reach", e) : e;
        } finally {
            if (file >= 0) {
                SharedMemory.close(file);
            }
        }
    }

    private void connectThrough(SocketDirectory shared, Path file, NativeSocket socket) throws IOException {
        try {
            socket.connect(NativeSocket.unixAddress(file.toString()));
        } catch (IOException e) {
            throw shared.failure("has no socket of the server's that this end can call (" + e.getMessage()
                    + "); both ends must mount the same directory");
        }
        // Whoever put a socket of its own there would get the secret and the memory.
        if (shared.letsUsersSwapFiles()
                && socket.peerUid() != fields(offer, OFFER_BYTES + Long.BYTES).getInt()) {
            throw shared.failure("lets users replace each other's files, and the socket there is not of the user that"
                    + " the server names; give the directory mode 1777");
        }
    }

    private Result accept() throws IOException {
        for (NativeSocket listener : listeners) {
            Result result = accept(listener);
            if (result != null) {
                return result;
            }
        }
        throw new IOException("no caller brought both the secret and a file");
    }

    private @Nullable Result accept(NativeSocket from) throws IOException {
        NativeSocket.Accepted accepted;
        for (int calls = 0; calls <= BACKLOG && (accepted = from.accept(false)) != null; calls++) {
            NativeSocket caller = accepted.socket();
            byte[] claimed = new byte[SECRET_BYTES];
            int file = FdPassing.receive(caller.fd(), claimed);
            try {
                if (file >= 0 && MessageDigest.isEqual(claimed, secret())) {
                    requireUsable(file);
                    return new Result(SharedMemory.map(file, Ring.fileBytes(ringBytes)), caller);
                }
                caller.close();
            } catch (IOException e) {
                caller.close();
                throw e;
            } finally {
                if (file >= 0) {
                    SharedMemory.close(file);
                }
            }
        }
        return null;
    }

    /** A bad file is the client's fault, so the message does not advise raising this host's limits. */
    private void requireUsable(int file) throws LaneException {
        try {
            SharedMemory.requireSealed(file, Ring.fileBytes(ringBytes));
        } catch (IOException e) {
            throw new LaneException(Reason.SETUP, "the client's file is refused: " + e.getMessage(), e);
        }
    }

    void close() {
        listeners.forEach(NativeSocket::close);
        if (isServer() && path != null) {
            SocketDirectory.remove(path);
            path = null;
        }
    }

    private byte[] secret() {
        return Arrays.copyOfRange(offer, NAME_BYTES, NAME_BYTES + SECRET_BYTES);
    }

    /** The prefix is fixed, so that a server cannot point its client at some other service's socket. */
    static SocketAddress name(byte[] offer) {
        return NativeSocket.unixAddress("\0netty-rdma/" + HexFormat.of().formatHex(offer, 0, NAME_BYTES));
    }
}
