package dev.nettyrdma.internal.lane.tcp;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.netty.NativeSocket;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;

/** A real TCP socket, which it owns. */
public final class TcpSocket implements StreamSocket {
    private final NativeSocket socket;
    private final InetAddress remote;

    public TcpSocket(NativeSocket socket, InetAddress remote) {
        this.remote = remote;
        this.socket = socket;
    }

    @Override
    public int read(long address, int length) throws IOException {
        return socket.read(address, length);
    }

    @Override
    public int write(long address, int length) throws IOException {
        return socket.write(address, length);
    }

    @Override
    public int writeGathered(long vectors, int count) throws IOException {
        return socket.writev(vectors, count);
    }

    @Override
    public Selector.Watch watch(Loop loop, Selector.Listener listener) throws IOException {
        return loop.watch(socket.fd(), listener);
    }

    @Override
    public InetAddress localAddress() {
        InetSocketAddress local = socket.localAddress();
        return local == null ? InetAddress.getLoopbackAddress() : local.getAddress();
    }

    @Override
    public InetAddress remoteAddress() {
        return remote;
    }

    @Override
    public void close(boolean reset) {
        socket.close(reset ? 0 : -1);
    }
}
