package dev.nettyrdma;

import dev.nettyrdma.internal.connection.Endpoint;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.lane.tcp.TcpSocket;
import dev.nettyrdma.internal.link.ByteStream;
import dev.nettyrdma.internal.link.StreamListener;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.settings.Settings;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.ChannelPromise;
import io.netty.channel.ConnectTimeoutException;
import io.netty.channel.FileRegion;
import io.netty.channel.socket.SocketChannelConfig;
import io.netty.channel.unix.Socket;
import io.netty.channel.unix.UnixChannelUtil;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.nio.channels.AlreadyConnectedException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.ConnectionPendingException;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import org.jspecify.annotations.Nullable;

/** The side of a stream channel that runs on its loop: Netty's contract, kept on behalf of a {@link ByteStream}. */
abstract class AbstractRdmaStreamChannel extends AbstractDuplexChannel {
    private final Socket socket;
    private final RdmaSocketChannelConfig config;
    private final Reader reader;
    private @Nullable PendingConnect dialer;
    /** An accepted channel's registration completes when it has its lane, so handlers find it active, as with TCP. */
    private @Nullable ChannelPromise registering;

    AbstractRdmaStreamChannel(@Nullable Channel parent, Socket socket, Settings settings) {
        super(parent);
        this.socket = socket;
        config = new RdmaSocketChannelConfig(this, socket, settings);
        reader = new Reader(this, config);
    }

    final void adopt(ByteStream adopted, @Nullable InetSocketAddress localEnd, @Nullable InetSocketAddress remoteEnd) {
        connection = adopted;
        local = localEnd;
        remote = remoteEnd;
        state = State.CONNECTING;
        config.onConnected(adopted.lane() == Lane.PLAIN);
    }

    @Override
    public SocketChannelConfig config() {
        return config;
    }

    final void settingsChanged() {
        if (connection instanceof Endpoint endpoint) {
            withConnection(_ -> endpoint.settingsChanged(), _ -> {});
        }
    }

    final void autoReadCleared() {
        if (!isRegistered() || eventLoop().inEventLoop()) {
            setReadPending(false);
        } else {
            eventLoop().execute(() -> setReadPending(false));
        }
    }

    private void setReadPending(boolean pending) {
        reader.readPending(pending);
        ByteStream open = connection;
        if (open != null && state == State.ACTIVE && isRegistered()) {
            open.readInterestChanged();
        }
    }

    @Override
    protected AbstractUnsafe newUnsafe() {
        return new StreamUnsafe();
    }

    // Not final, so that javac gives the public subclass a bridge which reflection may call.
    @Override
    public Unsafe unsafe() {
        return streamUnsafe().shortcut;
    }

    private StreamUnsafe streamUnsafe() {
        return (StreamUnsafe) super.unsafe();
    }

    @Override
    final void failWritesAndShutdownOutput(ChannelPromise promise) {
        streamUnsafe().shortcut.spill();
        streamUnsafe().shutdownOutput(promise);
    }

    @Override
    protected void doRegister(ChannelPromise promise) {
        Loop loop;
        try {
            loop = handle.join();
        } catch (RuntimeException e) {
            promise.setFailure(e);
            return;
        }
        config.settings.fallBackOn(loop.settings());
        ByteStream open = connection;
        if (open != null && state == State.CONNECTING) {
            registering = promise;
            open.attach(loop, streamUnsafe());
            return;
        }
        if (open != null) {
            open.attach(loop, streamUnsafe());
        }
        promise.setSuccess();
        runPostponed();
    }

    @Override
    protected void doDeregister() {
        ByteStream open = connection;
        if (state == State.CONNECTING) {
            streamUnsafe().failConnect(new ClosedChannelException());
        } else if (state == State.ACTIVE && open != null) {
            open.detach();
        }
        if (state == State.LINGERING) {
            // Netty is about to empty the pipeline, which would then never hear of the close.
            pipeline().fireChannelInactive();
        } else {
            handle.leave();
        }
    }

    @Override
    protected void doBind(SocketAddress address) throws IOException {
        Sockets.bind(socket, address);
        local = socket.localAddress();
    }

    @Override
    protected void doDisconnect() {
        doClose();
    }

    @Override
    protected void doClose() {
        boolean reset = config.getSoLinger() == 0;
        state = State.CLOSED;
        PendingConnect dialling = dialer;
        dialer = null;
        if (dialling != null) {
            dialling.stop();
        }
        ByteStream open = connection;
        if (open != null) {
            open.abort(reset);
        }
        TcpSocket.close(socket, reset);
        handle.leave();
        if (dialling != null) {
            dialling.promise.tryFailure(new ClosedChannelException());
        }
        runPostponed();
    }

    @Override
    protected void doBeginRead() {
        setReadPending(true);
    }

    @Override
    protected void doWrite(ChannelOutboundBuffer buffer) {
        ByteStream open = connection;
        if (open != null) {
            open.flush(buffer);
        }
    }

    @Override
    protected Object filterOutboundMessage(Object message) {
        if (message instanceof ByteBuf || message instanceof FileRegion) {
            return message;
        }
        throw new UnsupportedOperationException(
                "unsupported message type: " + message.getClass().getSimpleName() + " (expected: ByteBuf, FileRegion)");
    }

    private final class StreamUnsafe extends AbstractUnsafe implements StreamListener {
        final WriteShortcut shortcut = new WriteShortcut(AbstractRdmaStreamChannel.this, this);

        @Override
        public void connect(SocketAddress remoteEnd, @Nullable SocketAddress localEnd, ChannelPromise promise) {
            if (promise.isDone() || !ensureOpen(promise)) {
                return;
            }
            Loop loop = handle.loop();
            InetSocketAddress target;
            try {
                if (state != State.UNCONNECTED) {
                    throw state == State.ACTIVE ? new AlreadyConnectedException() : new ConnectionPendingException();
                }
                if (loop == null) {
                    throw new IllegalStateException("the channel is not registered to an event loop");
                }
                target = Sockets.resolved(remoteEnd);
                if (localEnd != null) {
                    doBind(localEnd);
                }
            } catch (IOException | RuntimeException e) {
                promise.tryFailure(e);
                return;
            }
            if (Sockets.isDnsQuery(AbstractRdmaStreamChannel.this)) {
                config.settings.set(SocketSettings.PEERS, "none");
            }
            state = State.CONNECTING;
            PendingConnect started = new PendingConnect(
                    socket, config.settings, target, promise, made -> onDialled(made, target, loop), this::failConnect);
            dialer = started;
            // First: a promise that was just cancelled closes the socket at once, and its number may be reused.
            started.start(loop, config.getConnectTimeoutMillis());
            if (!promise.isVoid()) {
                promise.addListener(future -> {
                    if (future.isCancelled()) {
                        close(voidPromise());
                    }
                });
            }
        }

        private void onDialled(ByteStream made, InetSocketAddress target, Loop loop) {
            adopt(made, socket.localAddress(), UnixChannelUtil.computeRemoteAddr(target, socket.remoteAddress()));
            made.attach(loop, this);
        }

        void failConnect(Throwable cause) {
            PendingConnect failed = dialer;
            if (failed != null) {
                dialer = null;
                failed.stop();
                state = State.CLOSED;
                boolean worded = cause instanceof ConnectTimeoutException;
                failed.promise.tryFailure(worded ? cause : annotateConnectException(cause, failed.remote));
            }
            close(voidPromise());
        }

        @Override
        public void onSettled(@Nullable IOException failure) {
            if (state != State.CONNECTING) {
                return;
            }
            PendingConnect dialled = dialer;
            if (dialled != null && failure != null) {
                failConnect(dialled.explain(failure));
                return;
            }
            state = State.ACTIVE;
            ChannelPromise registered = registering;
            if (registered != null) {
                // A connection that has failed already is reported by its first read, as TCP would.
                registering = null;
                registered.setSuccess();
            } else if (dialled != null) {
                dialer = null;
                dialled.stop();
                boolean wanted = dialled.promise.trySuccess() || dialled.promise.isVoid();
                pipeline().fireChannelActive();
                if (!wanted) {
                    close(voidPromise());
                }
            }
            flush0();
        }

        @Override
        protected void flush0() {
            ChannelOutboundBuffer buffer = outboundBuffer();
            if (state == State.ACTIVE) {
                if (buffer != null && !buffer.isEmpty()) {
                    doWrite(buffer);
                }
            } else if (state != State.CONNECTING) {
                super.flush0();
            }
        }

        @Override
        protected void close(ChannelPromise promise, Throwable cause, ClosedChannelException closeCause) {
            if (registering != null) {
                onSettled(null);
            }
            ByteStream open = connection;
            if (state == State.ACTIVE && open != null && handle.loop() == null) {
                // Even a deregistered channel needs a loop to see its last bytes across.
                try {
                    open.attach(handle.join(), this);
                    flush0();
                } catch (RejectedExecutionException e) {
                    // The loop is ending, so the peer will see a reset.
                }
            }
            shortcut.spill();
            super.close(promise, cause, closeCause);
        }

        @Override
        protected @Nullable Executor prepareToClose() {
            ByteStream open = connection;
            if (state != State.ACTIVE || open == null || handle.loop() == null) {
                return null;
            }
            if (open.lane() == Lane.PLAIN && config.getSoLinger() <= 0) {
                // The kernel sends the rest, and the user has not asked to wait for that.
                return null;
            }
            state = State.LINGERING;
            return done -> open.close(config.lingerNs(), done);
        }

        @Override
        public boolean wantsToRead() {
            return reader.wantsToRead();
        }

        @Override
        public ByteBuf allocate() {
            return reader.allocate();
        }

        @Override
        public void onReadable() {
            ByteStream open = connection;
            if (open != null) {
                reader.read(open);
            }
        }

        @Override
        public void onWriteFailed(Throwable cause) {
            ChannelOutboundBuffer buffer = outboundBuffer();
            if (buffer != null && connection instanceof Endpoint && config.isAutoClose()) {
                // The pipeline hears how the input ended before the failed write closes the channel.
                for (int left = buffer.size(); left > 0; left--) {
                    buffer.remove(cause);
                }
                onReadable();
            }
            if (state == State.ACTIVE && outboundBuffer() != null) {
                shortcut.spill();
                handleWriteError(cause);
            }
        }

        @Override
        public void onEvent(Object event) {
            pipeline().fireUserEventTriggered(event);
        }
    }
}
