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
import java.security.MessageDigest;
import java.security.SecureRandom;
import java.util.Arrays;
import java.util.HexFormat;
import org.jspecify.annotations.Nullable;

/**
 * How two processes come to share a file. The server listens on an abstract Unix socket with a random name, and offers
 * that name and a secret on the wireup socket. The client connects and sends the secret with a sealed file that it
 * made. Anyone can find the name, but a connection without the secret is closed, and the server never sends a file.
 */
final class ShmHandshake {
    /** A mapping and a connected socket, which the receiver owns. */
    record Result(long mapping, NativeSocket socket) {}

    private static final int NAME_BYTES = 16;
    private static final int SECRET_BYTES = 16;
    private static final int OFFER_BYTES = NAME_BYTES + SECRET_BYTES + Integer.BYTES;
    private static final int BACKLOG = 64;

    private static final SecureRandom RANDOM = new SecureRandom();

    private final byte[] offer;
    private final int ringBytes;
    private final @Nullable NativeSocket listener;

    private ShmHandshake(byte[] offer, int ringBytes, @Nullable NativeSocket listener) {
        this.offer = offer;
        this.ringBytes = ringBytes;
        this.listener = listener;
    }

    static ShmHandshake asServer(int ringBytes) throws IOException {
        byte[] offer = new byte[OFFER_BYTES];
        RANDOM.nextBytes(offer);
        ByteBuffer.wrap(offer).order(ByteOrder.LITTLE_ENDIAN).putInt(NAME_BYTES + SECRET_BYTES, ringBytes);
        NativeSocket listener = NativeSocket.unix();
        try {
            listener.listen(name(offer), BACKLOG);
        } catch (IOException e) {
            listener.close();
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

    /**
     * The client goes first. By the time its answer reaches the server, its connection is waiting, so neither end
     * blocks.
     */
    Result complete() throws IOException {
        try {
            return listener != null ? accept(listener) : connect();
        } finally {
            close();
        }
    }

    private Result connect() throws IOException {
        NativeSocket socket = NativeSocket.unix();
        int file = -1;
        try {
            socket.connect(name(offer));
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

    private Result accept(NativeSocket from) throws IOException {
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
        throw new IOException("no caller brought both the secret and a file");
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
        if (listener != null) {
            listener.close();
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
