package dev.nettyrdma;

import dev.nettyrdma.internal.channel.Acceptor;
import dev.nettyrdma.internal.channel.RdmaServerSocketChannelConfig;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.netty.ChannelHandle;
import dev.nettyrdma.internal.netty.NativeSocket;
import io.netty.channel.AbstractServerChannel;
import io.netty.channel.ChannelPromise;
import io.netty.channel.EventLoop;
import io.netty.channel.socket.ServerSocketChannel;
import io.netty.channel.socket.ServerSocketChannelConfig;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import org.jspecify.annotations.Nullable;

/**
 * Listens on a TCP port and accepts {@link RdmaSocketChannel}s. Clients of this transport and ordinary TCP programs
 * can use the same port.
 */
public final class RdmaServerSocketChannel extends AbstractServerChannel implements ServerSocketChannel {
    private final NativeSocket socket;
    private final ChannelHandle handle = new ChannelHandle(this);
    private final RdmaServerSocketChannelConfig config;
    final Acceptor acceptor;
    private volatile @Nullable InetSocketAddress bound;

    /** Creates an unbound channel. */
    public RdmaServerSocketChannel() {
        this(AbstractDuplexChannel.newSocket());
    }

    RdmaServerSocketChannel(NativeSocket unbound) {
        socket = unbound;
        config = new RdmaServerSocketChannelConfig(this, socket, RdmaChannelOption.SETTINGS, this::autoReadCleared);
        acceptor = new Acceptor(
                this,
                socket,
                config,
                (child, settings, stream, local, remote) ->
                        new RdmaSocketChannel(this, child, settings, stream, local, remote));
    }

    @Override
    public ServerSocketChannelConfig config() {
        return config;
    }

    @Override
    public boolean isOpen() {
        return socket.isOpen();
    }

    @Override
    public boolean isActive() {
        return bound != null && isOpen();
    }

    @Override
    public @Nullable InetSocketAddress localAddress() {
        return bound;
    }

    @Override
    public @Nullable InetSocketAddress remoteAddress() {
        return null;
    }

    @Override
    protected @Nullable SocketAddress localAddress0() {
        return bound;
    }

    @Override
    protected boolean isCompatible(EventLoop eventLoop) {
        return ChannelHandle.fits(eventLoop);
    }

    @Override
    protected void doRegister(ChannelPromise promise) {
        try {
            Loop loop = handle.join();
            config.settings().fallBackOn(loop.settings());
            if (bound != null) {
                acceptor.start(loop);
            }
        } catch (IOException | RuntimeException e) {
            handle.leave();
            promise.setFailure(e);
            return;
        }
        promise.setSuccess();
    }

    @Override
    protected void doDeregister() {
        acceptor.stop();
        handle.leave();
    }

    @Override
    protected void doBind(SocketAddress address) throws IOException {
        socket.listen(NativeSocket.resolved(address), config.getBacklog());
        Loop loop = handle.loop();
        if (loop != null) {
            acceptor.start(loop);
        }
        bound = socket.localAddress();
    }

    @Override
    protected void doBeginRead() {
        acceptor.readPending(true);
    }

    @Override
    protected void doClose() {
        acceptor.close();
        socket.close();
    }

    private void autoReadCleared() {
        if (!isRegistered() || eventLoop().inEventLoop()) {
            acceptor.readPending(false);
        } else {
            eventLoop().execute(() -> acceptor.readPending(false));
        }
    }
}
