package dev.nettyrdma.internal.channel;

import dev.nettyrdma.internal.connection.Connection;
import dev.nettyrdma.internal.lane.shm.ShmLane;
import dev.nettyrdma.internal.lane.tcp.FramedSocket;
import dev.nettyrdma.internal.lane.tcp.OriginCheck;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.lane.tcp.TcpSocket;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.settings.Settings;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** Makes a {@link Connection} of a socket and the process's lanes. */
final class Connections {
    private Connections() {}

    /** {@code accepting} is null on a client. */
    static Connection open(
            NativeSocket socket, InetSocketAddress remote, Settings settings, @Nullable BooleanSupplier accepting)
            throws IOException {
        socket.set(NativeSocket.Option.TCP_NODELAY, 1);
        if (accepting != null) {
            // A client's may not be connected yet, and gets it with the channel's other options.
            SocketSettings.applyPeerTimeout(socket, settings);
        }
        RdmaRuntime runtime = RdmaRuntime.get();
        OriginCheck origin = new OriginCheck(
                accepting != null ? socket::remoteAddress : socket::localAddress,
                () -> settings.get(SocketSettings.BYPASS_PROXY),
                () -> !settings.get(ShmLane.DIRECTORY).isEmpty(),
                runtime.kernelId());
        FramedSocket frames = new FramedSocket(
                new TcpSocket(socket, remote.getAddress()),
                accepting != null,
                origin,
                () -> settings.nanos(SocketSettings.HEARTBEAT));
        return new Connection(frames, settings, runtime.lanes(), runtime.hostId(), runtime.bufferBudget(), accepting);
    }
}
