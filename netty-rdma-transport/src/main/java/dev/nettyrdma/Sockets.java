package dev.nettyrdma;

import dev.nettyrdma.internal.connection.Endpoint;
import dev.nettyrdma.internal.lane.tcp.FramedSocket;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.lane.tcp.TcpSocket;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.settings.Settings;
import io.netty.channel.Channel;
import io.netty.channel.unix.Socket;
import io.netty.util.AttributeKey;
import java.io.IOException;
import java.net.BindException;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.nio.channels.UnresolvedAddressException;
import java.nio.channels.UnsupportedAddressTypeException;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** What both channels do with a new socket. */
final class Sockets {
    private static final String DNS_ATTRIBUTE = "io.netty.resolver.dns.pipeline";

    private Sockets() {}

    /** Frameworks give Netty's resolver their own channel class for its TCP queries, and no name server is ours. */
    static boolean isDnsQuery(Channel channel) {
        // The resolver insists on being the first to make its key.
        return AttributeKey.exists(DNS_ATTRIBUTE) && channel.hasAttr(AttributeKey.valueOf(DNS_ATTRIBUTE));
    }

    static Socket open() {
        Rdma.ensureAvailability();
        return Socket.newSocketStream();
    }

    /** Hands a connected socket to a new endpoint. {@code accepting} is null on a client. */
    static Endpoint newEndpoint(Socket socket, Settings settings, @Nullable BooleanSupplier accepting)
            throws IOException {
        TcpSocket wire = new TcpSocket(socket, settings.get(SocketSettings.PEER_TIMEOUT));
        RdmaRuntime runtime = RdmaRuntime.get();
        return new Endpoint(
                new FramedSocket(wire, accepting != null), settings, runtime.lanes(), runtime.hostId(), accepting);
    }

    static InetSocketAddress resolved(SocketAddress address) {
        if (!(address instanceof InetSocketAddress inet)) {
            throw new UnsupportedAddressTypeException();
        }
        if (inet.isUnresolved()) {
            throw new UnresolvedAddressException();
        }
        return inet;
    }

    static void bind(Socket socket, SocketAddress address) throws BindException {
        try {
            socket.bind(resolved(address));
        } catch (IOException e) {
            throw bindFailure(address, e);
        }
    }

    static BindException bindFailure(SocketAddress address, IOException cause) {
        BindException failure = new BindException(cause.getMessage() + ": " + address);
        failure.initCause(cause);
        return failure;
    }
}
