package dev.nettyrdma.internal.lane.tcp;

import dev.nettyrdma.internal.link.ControlSocket;
import io.netty.util.NetUtil;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Objects;
import java.util.UUID;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A client's account of where it is, which it sends before its hello, and the server's comparison of that with what it
 * sees itself.
 */
public final class OriginCheck {
    static final int TYPE = 13;

    private static final int BYTES = 1 + 1 + Addresses.BYTES + 2 * Long.BYTES;
    private static final int BYPASSES_PROXY = 1;
    private static final int HAS_DIRECTORY = 2;

    private final Supplier<@Nullable InetSocketAddress> client;
    private final BooleanSupplier bypassesProxy;
    private final BooleanSupplier hasDirectory;
    private final UUID kernel;
    private @Nullable InetSocketAddress claimed;
    private @Nullable InetSocketAddress seen;
    private int clientFlags;
    private boolean sameKernel;

    /**
     * Makes either end's part. It asks the suppliers as late as it can, since a child channel's options come late.
     *
     * @param client the client's address as this end sees it
     * @param kernel equal in all processes on one host
     */
    public OriginCheck(
            Supplier<@Nullable InetSocketAddress> client,
            BooleanSupplier bypassesProxy,
            BooleanSupplier hasDirectory,
            UUID kernel) {
        this.client = client;
        this.bypassesProxy = bypassesProxy;
        this.hasDirectory = hasDirectory;
        this.kernel = kernel;
    }

    byte[] encode() {
        ByteBuffer out = ByteBuffer.allocate(BYTES).order(ByteOrder.LITTLE_ENDIAN);
        int flags =
                (bypassesProxy.getAsBoolean() ? BYPASSES_PROXY : 0) | (hasDirectory.getAsBoolean() ? HAS_DIRECTORY : 0);
        out.put((byte) TYPE).put((byte) flags);
        // Only a socket that has been closed has no address, and nothing is sent on that.
        Addresses.put(out, Objects.requireNonNullElseGet(client.get(), () -> new InetSocketAddress(0)));
        return out.putLong(kernel.getMostSignificantBits())
                .putLong(kernel.getLeastSignificantBits())
                .array();
    }

    void decode(byte[] message) throws ProtocolException {
        if (message.length < BYTES) {
            throw new ProtocolException("a control message of " + message.length + " bytes is cut short");
        }
        ByteBuffer in = ByteBuffer.wrap(message).order(ByteOrder.LITTLE_ENDIAN).position(1);
        clientFlags = in.get();
        claimed = Addresses.get(in);
        seen = client.get();
        sameKernel = kernel.equals(new UUID(in.getLong(), in.getLong()));
    }

    ControlSocket.Origin origin() {
        String proxy = null;
        if (claimed != null
                && seen != null
                && !claimed.equals(seen)
                && (clientFlags & BYPASSES_PROXY) == 0
                && !bypassesProxy.getAsBoolean()) {
            proxy = "the client is at " + NetUtil.toSocketAddressString(claimed) + " but the server sees it at "
                    + NetUtil.toSocketAddressString(seen) + ", so a proxy or source NAT lies between, which may be what"
                    + " encrypts the traffic; to go round it, set netty.rdma.bypassProxy=true";
        }
        return new ControlSocket.Origin(
                proxy, sameKernel && (clientFlags & HAS_DIRECTORY) != 0 && hasDirectory.getAsBoolean());
    }
}
