package dev.nettyrdma;

import dev.nettyrdma.internal.channel.HeapWrites;
import dev.nettyrdma.internal.channel.PendingConnect;
import dev.nettyrdma.internal.channel.RdmaSocketChannelConfig;
import dev.nettyrdma.internal.channel.ReadLoop;
import dev.nettyrdma.internal.connection.Connection;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.link.ByteStream;
import dev.nettyrdma.internal.link.StreamListener;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.netty.ChannelUnsafe;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.netty.NettyInternals;
import dev.nettyrdma.internal.netty.WriteQueue;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.upgrade.UpgradableStream;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.channel.Channel;
import io.netty.channel.ChannelException;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.ChannelPromise;
import io.netty.channel.ConnectTimeoutException;
import io.netty.channel.FileRegion;
import io.netty.channel.socket.SocketChannelConfig;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.nio.channels.AlreadyConnectedException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.ConnectionPendingException;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import org.jspecify.annotations.Nullable;

/** The side of a stream channel that runs on its loop: it turns Netty's calls into those of a {@link ByteStream}. */
abstract class AbstractRdmaStreamChannel extends AbstractDuplexChannel {
    final NativeSocket socket;
    private final RdmaSocketChannelConfig config;
    final ReadLoop readLoop;
    private @Nullable PendingConnect connecting;
    /** An accepted channel's registration completes when it has its lane, so handlers find it active, as with TCP. */
    private @Nullable ChannelPromise registering;

    AbstractRdmaStreamChannel(@Nullable Channel parent, NativeSocket socket, Settings settings) {
        super(parent);
        this.socket = socket;
        config = new RdmaSocketChannelConfig(
                this, socket, settings, RdmaChannelOption.SETTINGS, this::onSettingChanged, this::onAutoReadCleared);
        readLoop = new ReadLoop(this, config, this::markInputShutdown);
    }

    final void adopt(ByteStream adopted, @Nullable InetSocketAddress localEnd, InetSocketAddress remoteEnd) {
        stream = adopted;
        if (adopted instanceof UpgradableStream upgradable) {
            upgradable.onFramed(() -> applyOptions(false));
        }
        local = localEnd;
        remote = remoteEnd;
        state = State.CONNECTING;
    }

    @Override
    public SocketChannelConfig config() {
        return config;
    }

    /** Returns null while the stream is on the bare socket. Thread-safe. */
    final @Nullable Connection connection() {
        return switch (stream) {
            case Connection connection -> connection;
            case UpgradableStream upgradable -> upgradable.connection();
            case null, default -> null;
        };
    }

    private void applyOptions(boolean plain) {
        try {
            config.apply(plain);
        } catch (ChannelException e) {
            // Only a socket that has been closed or reset refuses these, and the first read reports that.
        }
    }

    private void onSettingChanged() {
        Connection connection = connection();
        if (connection != null) {
            withStream(_ -> connection.settingsChanged(), _ -> {});
        }
    }

    private void onAutoReadCleared() {
        if (!isRegistered() || eventLoop().inEventLoop()) {
            setReadPending(false);
        } else {
            eventLoop().execute(() -> setReadPending(false));
        }
    }

    private void setReadPending(boolean pending) {
        readLoop.readPending(pending);
        ByteStream open = stream;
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
        return streamUnsafe().wrapper;
    }

    private StreamUnsafe streamUnsafe() {
        return (StreamUnsafe) super.unsafe();
    }

    @Override
    final void finishWrites(ByteStream open) {
        if (!isOutputShutdown()) {
            open.finishWrites();
        }
        streamUnsafe().writes.spill();
    }

    @Override
    final void failWritesAndShutdownOutput(ChannelPromise promise) {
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
        config.settings().fallBackOn(loop.settings());
        ByteStream open = stream;
        if (open != null && state == State.CONNECTING) {
            registering = promise;
            streamUnsafe().attach(open, loop);
            return;
        }
        if (open != null) {
            streamUnsafe().attach(open, loop);
        }
        promise.setSuccess();
        runPostponed();
    }

    @Override
    protected void doDeregister() {
        ByteStream open = stream;
        if (state == State.CONNECTING) {
            streamUnsafe().onConnectFailed(new ClosedChannelException());
        } else if (state == State.ACTIVE && open != null) {
            open.detach();
        }
        if (state != State.LINGERING) {
            handle.leave();
        }
    }

    @Override
    protected void doBind(SocketAddress address) throws IOException {
        socket.bind(NativeSocket.resolved(address));
        local = socket.localAddress();
    }

    @Override
    protected void doDisconnect() {
        doClose();
    }

    @Override
    protected void doClose() {
        // A stream that has lingered releases itself, and may have to outlive the channel for that.
        boolean lingered = state == State.LINGERING;
        state = State.CLOSED;
        PendingConnect pending = connecting;
        connecting = null;
        if (pending != null) {
            pending.stop();
        }
        ByteStream open = stream;
        if (open == null) {
            socket.close(config.getSoLinger() == 0 ? 0 : -1);
        } else if (!lingered) {
            open.abort(open.isResetOnClose(config.getSoLinger()));
        }
        handle.leave();
        if (pending != null) {
            pending.promise.tryFailure(new ClosedChannelException());
        }
        runPostponed();
    }

    @Override
    protected void doBeginRead() {
        setReadPending(true);
    }

    @Override
    protected void doWrite(ChannelOutboundBuffer buffer) {
        streamUnsafe().send();
    }

    @Override
    protected Object filterOutboundMessage(Object message) throws ClosedChannelException {
        if (isOpen() && isOutputShutdown()) {
            throw new ClosedChannelException();
        }
        if (message instanceof ByteBuf bytes) {
            if (!NettyInternals.isCopiedOnWrite(bytes)) {
                return bytes;
            }
            // Unpooled memory is slow to allocate, and registered memory would make the promise wait for the peer.
            boolean suits = alloc().isDirectBufferPooled() && !(alloc() instanceof RdmaByteBufAllocator);
            return HeapWrites.toDirect(bytes, suits ? alloc() : ByteBufAllocator.DEFAULT, stream);
        }
        if (message instanceof FileRegion) {
            return message;
        }
        throw new UnsupportedOperationException(
                "unsupported message type: " + message.getClass().getSimpleName() + " (expected: ByteBuf, FileRegion)");
    }

    private final class StreamUnsafe extends AbstractUnsafe implements StreamListener, PendingConnect.Listener {
        final WriteQueue writes = new WriteQueue(AbstractRdmaStreamChannel.this, this);
        final Unsafe wrapper = new ChannelUnsafe(this, writes, () -> handle.isOnThisThread(), this::send);

        void attach(ByteStream open, Loop loop) {
            if (state == State.CONNECTING) {
                applyOptions(open.lane() == Lane.PLAIN);
            }
            open.attach(loop, this, writes);
        }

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
                target = NativeSocket.resolved(remoteEnd);
                if (localEnd != null) {
                    doBind(localEnd);
                }
            } catch (IOException | RuntimeException e) {
                promise.tryFailure(e);
                return;
            }
            if (NettyInternals.isDnsQuery(AbstractRdmaStreamChannel.this)) {
                // No name server speaks our protocol.
                config.settings().set(SocketSettings.PEERS, "none");
            }
            state = State.CONNECTING;
            connecting = new PendingConnect(socket, config.settings(), target, promise, loop, this);
            // Before the listener is added: if the promise was just cancelled, that closes the socket at once.
            connecting.start(config.getConnectTimeoutMillis());
            if (!promise.isVoid()) {
                promise.addListener(future -> {
                    if (future.isCancelled()) {
                        close(voidPromise());
                    }
                });
            }
        }

        @Override
        public void onConnected(ByteStream made, InetSocketAddress remoteEnd, Loop loop) {
            adopt(made, socket.localAddress(), remoteEnd);
            attach(made, loop);
        }

        @Override
        public @Nullable ByteBuf fastOpenBytes() {
            ChannelOutboundBuffer buffer = config.isFastOpen() ? outboundBuffer() : null;
            if (buffer == null) {
                return null;
            }
            buffer.addFlush();
            return buffer.current() instanceof ByteBuf bytes && bytes.isReadable() ? bytes : null;
        }

        @Override
        public void onFastOpened(int bytes) {
            outboundBuffer().removeBytes(bytes);
        }

        @Override
        public void onConnectFailed(Throwable cause) {
            PendingConnect failed = connecting;
            if (failed != null) {
                connecting = null;
                failed.stop();
                state = State.CLOSED;
                boolean namesAddress = cause instanceof ConnectTimeoutException;
                failed.promise.tryFailure(namesAddress ? cause : annotateConnectException(cause, failed.remote));
            }
            close(voidPromise());
        }

        @Override
        public void onSetupDone(@Nullable IOException failure) {
            if (state != State.CONNECTING) {
                return;
            }
            PendingConnect pending = connecting;
            if (pending != null && failure != null) {
                onConnectFailed(pending.explain(failure));
                return;
            }
            state = State.ACTIVE;
            ChannelPromise registered = registering;
            if (registered != null) {
                // A connection that has failed already is reported by its first read, as TCP would.
                registering = null;
                registered.setSuccess();
            } else if (pending != null) {
                connecting = null;
                pending.stop();
                boolean wanted = pending.promise.trySuccess() || pending.promise.isVoid();
                pipeline().fireChannelActive();
                if (!wanted) {
                    close(voidPromise());
                }
            }
            send();
        }

        @Override
        protected void flush0() {
            if (state == State.ACTIVE) {
                send();
            } else if (state != State.CONNECTING) {
                super.flush0();
            }
        }

        void send() {
            ByteStream open = stream;
            if (open != null && state == State.ACTIVE && !writes.isEmpty()) {
                open.flush();
            }
        }

        @Override
        protected void close(ChannelPromise promise, Throwable cause, ClosedChannelException closeCause) {
            if (!promise.setUncancellable()) {
                return;
            }
            if (registering != null) {
                onSetupDone(null);
            }
            ByteStream open = stream;
            int soLinger = config.getSoLinger();
            boolean orderly =
                    open != null && state == State.ACTIVE && !open.isResetOnClose(soLinger) && ensureLoop(open);
            if (open != null && orderly) {
                finishWrites(open);
            }
            writes.spill();
            IOException gone = open == null ? null : open.writeFailure();
            Throwable writeCause = gone != null && cause == closeCause ? gone : cause;
            // A listener of one of the last writes may have closed the channel meanwhile.
            if (open == null || !orderly || state != State.ACTIVE || !open.mustLinger(soLinger)) {
                super.close(promise, writeCause, closeCause);
                return;
            }
            // Netty holds the writes and channelInactive back until the close future completes. Epoll's come at once,
            // so they are fired here. Netty does not repeat them, because it finds the channel inactive already.
            state = State.LINGERING;
            boolean failedByShutdown = outboundBuffer() == null;
            super.close(promise, writeCause, closeCause);
            if (!failedByShutdown) {
                open.afterWrites(() -> writes.failAll(writeCause, closeCause));
            }
            if (isRegistered() && !eventLoop().isShutdown()) {
                eventLoop().execute(pipeline()::fireChannelInactive);
            }
        }

        /** Even a deregistered channel needs a loop to send its last bytes. */
        private boolean ensureLoop(ByteStream open) {
            try {
                if (handle.loop() == null) {
                    attach(open, handle.join());
                }
                return true;
            } catch (RejectedExecutionException e) {
                // The loop is ending, so the peer will see a reset.
                return false;
            }
        }

        @Override
        protected @Nullable Executor prepareToClose() {
            ByteStream open = stream;
            return open != null && state == State.LINGERING ? done -> open.close(config.getSoLinger(), done) : null;
        }

        @Override
        public boolean wantsToRead() {
            return readLoop.wantsToRead();
        }

        @Override
        public boolean drainsOnHangUp() {
            return readLoop.drainsOnHangUp();
        }

        @Override
        public @Nullable ByteBuf newReceiveBuffer(boolean first) {
            return readLoop.newReceiveBuffer(first);
        }

        @Override
        public void onReadable() {
            ByteStream open = stream;
            if (open != null) {
                readLoop.read(open);
            }
        }

        @Override
        public void onWriteFailed(Throwable cause) {
            ByteStream open = stream;
            if (open != null && cause == open.writeFailure() && config.isAutoClose()) {
                // The failed write will close the channel, so the pipeline first gets what the peer had sent.
                readLoop.read(open);
            }
            if (state == State.ACTIVE && outboundBuffer() != null) {
                writes.spill();
                handleWriteError(cause);
            }
        }

        @Override
        public void onEvent(Object event) {
            pipeline().fireUserEventTriggered(event);
        }
    }
}
