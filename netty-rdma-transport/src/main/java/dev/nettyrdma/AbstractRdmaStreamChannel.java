package dev.nettyrdma;

import dev.nettyrdma.endpoint.Endpoint;
import dev.nettyrdma.endpoint.spi.Application;
import dev.nettyrdma.endpoint.spi.Connection;
import dev.nettyrdma.lane.tcp.SocketWire;
import dev.nettyrdma.loop.Loop;
import dev.nettyrdma.settings.Settings;
import io.netty.buffer.ByteBuf;
import io.netty.channel.AbstractChannel;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelMetadata;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.ChannelPromise;
import io.netty.channel.ConnectTimeoutException;
import io.netty.channel.EventLoop;
import io.netty.channel.FileRegion;
import io.netty.channel.socket.DuplexChannel;
import io.netty.channel.socket.SocketChannelConfig;
import io.netty.channel.unix.Socket;
import io.netty.channel.unix.UnixChannelUtil;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.nio.channels.AlreadyConnectedException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.ConnectionPendingException;
import java.nio.channels.NotYetConnectedException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Netty's contract for a stream channel, kept on behalf of a {@link Connection}. */
abstract class AbstractRdmaStreamChannel extends AbstractChannel implements DuplexChannel {
    private static final ChannelMetadata METADATA = new ChannelMetadata(false, 16);

    private enum State {
        UNCONNECTED,
        /** Dialling, or waiting for the first lane. Flushed writes wait too. */
        CONNECTING,
        ACTIVE,
        /** Closed to the application, while the peer confirms the last bytes. */
        LINGERING,
        CLOSED
    }

    private final Socket socket;
    private final RdmaSocketChannelConfig config;
    private final ChannelHandle handle = new ChannelHandle(this);
    private final Reader reader;
    private volatile State state = State.UNCONNECTED;
    private volatile @Nullable Connection connection;
    private volatile @Nullable InetSocketAddress local;
    private volatile @Nullable InetSocketAddress remote;
    private volatile boolean outputShutdown;
    private @Nullable Dialer dialer;
    /** An accepted channel's registration completes when it has its lane, so handlers find it active, as with TCP. */
    private @Nullable ChannelPromise registering;
    /** Calls that came while the channel was between two loops. */
    private final List<Runnable> postponed = new ArrayList<>(0);

    AbstractRdmaStreamChannel(@Nullable Channel parent, Socket socket, Settings settings) {
        super(parent);
        this.socket = socket;
        config = new RdmaSocketChannelConfig(this, socket, settings);
        reader = new Reader(this, config);
    }

    final void adopt(Connection adopted, @Nullable InetSocketAddress localEnd, @Nullable InetSocketAddress remoteEnd) {
        connection = adopted;
        local = localEnd;
        remote = remoteEnd;
        state = State.CONNECTING;
        if (adopted.lane() == Lane.PLAIN) {
            config.onPlain();
        }
    }

    final @Nullable Connection connection() {
        return connection;
    }

    @Override
    public SocketChannelConfig config() {
        return config;
    }

    @Override
    public ChannelMetadata metadata() {
        return METADATA;
    }

    @Override
    public boolean isOpen() {
        State now = state;
        return now != State.LINGERING && now != State.CLOSED;
    }

    @Override
    public boolean isActive() {
        return state == State.ACTIVE;
    }

    @Override
    public @Nullable InetSocketAddress localAddress() {
        return local;
    }

    @Override
    public @Nullable InetSocketAddress remoteAddress() {
        return remote;
    }

    @Override
    public boolean isInputShutdown() {
        return reader.isInputShutdown() || !isOpen();
    }

    @Override
    public boolean isOutputShutdown() {
        return outputShutdown || !isOpen();
    }

    @Override
    public boolean isShutdown() {
        return isInputShutdown() && isOutputShutdown();
    }

    @Override
    public ChannelFuture shutdownInput() {
        return shutdownInput(newPromise());
    }

    @Override
    public ChannelFuture shutdownInput(ChannelPromise promise) {
        withConnection(
                open -> {
                    try {
                        open.shutdownInput();
                        reader.markInputShutdown();
                        promise.trySuccess();
                    } catch (IOException | RuntimeException e) {
                        promise.tryFailure(e);
                    }
                },
                promise::tryFailure);
        return promise;
    }

    @Override
    public ChannelFuture shutdownOutput() {
        return shutdownOutput(newPromise());
    }

    @Override
    public ChannelFuture shutdownOutput(ChannelPromise promise) {
        withConnection(
                open -> {
                    try {
                        endOutput(open, () -> streamUnsafe().shutdownOutput(promise));
                    } catch (IOException e) {
                        promise.tryFailure(e);
                    }
                },
                promise::tryFailure);
        return promise;
    }

    @Override
    public ChannelFuture shutdown() {
        return shutdown(newPromise());
    }

    @Override
    public ChannelFuture shutdown(ChannelPromise promise) {
        shutdownOutput()
                .addListener(output -> shutdownInput().addListener(input -> {
                    Throwable cause = output.cause() != null ? output.cause() : input.cause();
                    if (cause != null) {
                        promise.tryFailure(cause);
                    } else {
                        promise.trySuccess();
                    }
                }));
        return promise;
    }

    private void endOutput(Connection open, Runnable done) throws IOException {
        if (outputShutdown) {
            throw new ClosedChannelException();
        }
        outputShutdown = true;
        open.shutdownOutput(done);
    }

    /** Runs {@code action} on the loop if the channel is active then, and otherwise {@code refused}. */
    final void withConnection(Consumer<Connection> action, Consumer<Throwable> refused) {
        Connection open = connection;
        if (state != State.ACTIVE || open == null) {
            refused.accept(isOpen() ? new NotYetConnectedException() : new ClosedChannelException());
        } else if (!eventLoop().inEventLoop()) {
            try {
                eventLoop().execute(() -> withConnection(action, refused));
            } catch (RejectedExecutionException e) {
                refused.accept(e);
            }
        } else if (handle.loop() == null) {
            synchronized (postponed) {
                postponed.add(() -> withConnection(action, refused));
            }
        } else {
            action.accept(open);
        }
    }

    private void runPostponed() {
        List<Runnable> calls;
        synchronized (postponed) {
            calls = List.copyOf(postponed);
            postponed.clear();
        }
        calls.forEach(Runnable::run);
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
        Connection open = connection;
        if (open != null && state == State.ACTIVE && isRegistered()) {
            open.readInterestChanged();
        }
    }

    @Override
    protected AbstractUnsafe newUnsafe() {
        return new StreamUnsafe();
    }

    private StreamUnsafe streamUnsafe() {
        return (StreamUnsafe) unsafe();
    }

    @Override
    protected boolean isCompatible(EventLoop eventLoop) {
        return ChannelHandle.fits(eventLoop);
    }

    @Override
    protected @Nullable SocketAddress localAddress0() {
        return local;
    }

    @Override
    protected @Nullable SocketAddress remoteAddress0() {
        return remote;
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
        Connection open = connection;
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
        Connection open = connection;
        if (state == State.CONNECTING) {
            streamUnsafe().failConnect(new ClosedChannelException());
        } else if (state == State.ACTIVE && open != null) {
            open.detach();
        }
        if (state != State.LINGERING) {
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
    protected void doShutdownOutput() throws IOException {
        Connection open = connection;
        if (open != null && !outputShutdown) {
            endOutput(open, () -> {});
        }
    }

    @Override
    protected void doClose() {
        boolean reset = config.getSoLinger() == 0;
        state = State.CLOSED;
        Dialer dialling = dialer;
        dialer = null;
        if (dialling != null) {
            dialling.stop();
        }
        Connection open = connection;
        if (open != null) {
            open.abort(reset);
        }
        SocketWire.close(socket, reset);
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
        Connection open = connection;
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

    private final class StreamUnsafe extends AbstractUnsafe implements Application {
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
            state = State.CONNECTING;
            Dialer started = new Dialer(
                    socket, config.settings, target, promise, made -> onDialled(made, target, loop), this::failConnect);
            dialer = started;
            if (!promise.isVoid()) {
                promise.addListener(future -> {
                    if (future.isCancelled()) {
                        close(voidPromise());
                    }
                });
            }
            started.start(loop, config.getConnectTimeoutMillis());
        }

        private void onDialled(Connection made, InetSocketAddress target, Loop loop) {
            adopt(made, socket.localAddress(), UnixChannelUtil.computeRemoteAddr(target, socket.remoteAddress()));
            made.attach(loop, this);
        }

        void failConnect(Throwable cause) {
            Dialer failed = dialer;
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
            Dialer dialled = dialer;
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
            super.close(promise, cause, closeCause);
        }

        @Override
        protected @Nullable Executor prepareToClose() {
            if (state != State.ACTIVE || !(connection instanceof Endpoint endpoint)) {
                return null;
            }
            if (handle.loop() == null) {
                // Even a deregistered channel needs a loop to see its last bytes across.
                try {
                    endpoint.attach(handle.join(), this);
                } catch (RejectedExecutionException e) {
                    return null;
                }
            }
            state = State.LINGERING;
            return done -> endpoint.close(config.lingerNs(), done);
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
            Connection open = connection;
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
                handleWriteError(cause);
            }
        }

        @Override
        public void onEvent(Object event) {
            pipeline().fireUserEventTriggered(event);
        }
    }
}
