package dev.nettyrdma;

import dev.nettyrdma.internal.link.ByteStream;
import io.netty.channel.AbstractChannel;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelMetadata;
import io.netty.channel.ChannelPromise;
import io.netty.channel.EventLoop;
import io.netty.channel.socket.DuplexChannel;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.NotYetConnectedException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.RejectedExecutionException;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The side of a stream channel that any thread may call: its state, its addresses, half-closing, and the way to its loop. */
abstract class AbstractDuplexChannel extends AbstractChannel implements DuplexChannel {
    private static final ChannelMetadata METADATA = new ChannelMetadata(false, 16);

    enum State {
        UNCONNECTED,
        /** Dialling, or waiting for the first lane. Flushed writes wait too. */
        CONNECTING,
        ACTIVE,
        /** Closed to the application, while the peer confirms the last bytes. */
        LINGERING,
        CLOSED
    }

    final ChannelHandle handle = new ChannelHandle(this);
    volatile State state = State.UNCONNECTED;
    volatile @Nullable ByteStream connection;
    volatile @Nullable InetSocketAddress local;
    volatile @Nullable InetSocketAddress remote;

    private volatile boolean inputShutdown;
    private volatile boolean outputShutdown;
    /** Calls that came while the channel was between two loops. */
    private final List<Runnable> postponed = new ArrayList<>(0);

    AbstractDuplexChannel(@Nullable Channel parent) {
        super(parent);
    }

    final @Nullable ByteStream connection() {
        return connection;
    }

    final void markInputShutdown() {
        inputShutdown = true;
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
        return inputShutdown || !isOpen();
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
                        markInputShutdown();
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
                        endOutput(open, () -> failWritesAndShutdownOutput(promise));
                    } catch (IOException e) {
                        promise.tryFailure(e);
                    }
                },
                promise::tryFailure);
        return promise;
    }

    /** Netty's half of the shutdown, once the connection has taken what it can. */
    abstract void failWritesAndShutdownOutput(ChannelPromise promise);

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

    @Override
    protected void doShutdownOutput() throws IOException {
        ByteStream open = connection;
        if (open != null && !outputShutdown) {
            endOutput(open, () -> {});
        }
    }

    private void endOutput(ByteStream open, Runnable done) throws IOException {
        if (outputShutdown) {
            throw new ClosedChannelException();
        }
        outputShutdown = true;
        open.shutdownOutput(done);
    }

    /** Runs {@code action} on the loop if the channel is active then, and otherwise {@code refused}. */
    final void withConnection(Consumer<ByteStream> action, Consumer<Throwable> refused) {
        ByteStream open = connection;
        if (state != State.ACTIVE || open == null) {
            refused.accept(isOpen() ? new NotYetConnectedException() : new ClosedChannelException());
        } else if (handle.isOnThisThread()) {
            action.accept(open);
        } else if (!eventLoop().inEventLoop() || !postpone(() -> withConnection(action, refused))) {
            try {
                eventLoop().execute(() -> withConnection(action, refused));
            } catch (RejectedExecutionException e) {
                refused.accept(e);
            }
        }
    }

    /** Returns false if another loop has taken the channel meanwhile, and so may have run what was postponed. */
    private boolean postpone(Runnable call) {
        synchronized (postponed) {
            return !handle.isJoined() && state == State.ACTIVE && postponed.add(call);
        }
    }

    final void runPostponed() {
        List<Runnable> calls;
        synchronized (postponed) {
            calls = List.copyOf(postponed);
            postponed.clear();
        }
        calls.forEach(Runnable::run);
    }
}
