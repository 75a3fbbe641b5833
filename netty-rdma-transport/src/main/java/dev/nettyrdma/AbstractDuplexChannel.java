package dev.nettyrdma;

import dev.nettyrdma.internal.link.ByteStream;
import dev.nettyrdma.internal.netty.ChannelHandle;
import dev.nettyrdma.internal.netty.NativeSocket;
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

/** The side of a stream channel that any thread may call: its state, its addresses and half-closing. */
abstract class AbstractDuplexChannel extends AbstractChannel implements DuplexChannel {
    private static final ChannelMetadata METADATA = new ChannelMetadata(false, 16);

    enum State {
        UNCONNECTED,
        /** Connecting, or waiting for the first lane. Flushed writes wait too. */
        CONNECTING,
        ACTIVE,
        /** Closed to the application, while the peer confirms the last bytes. */
        LINGERING,
        CLOSED
    }

    final ChannelHandle handle = new ChannelHandle(this);
    volatile State state = State.UNCONNECTED;
    volatile @Nullable ByteStream stream;
    volatile @Nullable InetSocketAddress local;
    volatile @Nullable InetSocketAddress remote;

    private volatile boolean inputShutdown;
    private volatile boolean outputShutdown;
    /** Calls that came while the channel was between two loops. */
    private final List<Runnable> postponed = new ArrayList<>(0);

    AbstractDuplexChannel(@Nullable Channel parent) {
        super(parent);
    }

    static NativeSocket newSocket() {
        Rdma.ensureAvailability();
        return NativeSocket.tcp();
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
        withStream(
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
        withStream(open -> shutdownOutput(open, promise), promise::tryFailure);
        return promise;
    }

    private void shutdownOutput(ByteStream open, ChannelPromise promise) {
        if (!promise.setUncancellable()) {
            return;
        }
        // The listeners of the last writes may close the channel, or shut its output down first.
        finishWrites(open);
        if (isOutputShutdown()) {
            promise.tryFailure(new ClosedChannelException());
        } else {
            outputShutdown = true;
            open.afterWrites(() -> failWritesAndShutdownOutput(promise));
        }
    }

    /** See {@link ByteStream#finishWrites}. */
    abstract void finishWrites(ByteStream open);

    /** Netty's half of the shutdown, which calls {@link #doShutdownOutput}. */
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

    /** Netty also calls it by itself, after a write has thrown. */
    @Override
    protected void doShutdownOutput() throws IOException {
        outputShutdown = true;
        ByteStream open = stream;
        if (open != null) {
            open.shutdownOutput();
        }
    }

    /** Runs {@code action} on the loop if the channel is active then, and otherwise {@code refused}. */
    final void withStream(Consumer<ByteStream> action, Consumer<Throwable> refused) {
        ByteStream open = stream;
        if (state != State.ACTIVE || open == null) {
            refused.accept(isOpen() ? new NotYetConnectedException() : new ClosedChannelException());
        } else if (handle.isOnThisThread()) {
            action.accept(open);
        } else if (!eventLoop().inEventLoop() || !postpone(() -> withStream(action, refused))) {
            try {
                eventLoop().execute(() -> withStream(action, refused));
            } catch (RejectedExecutionException e) {
                refused.accept(e);
            }
        }
    }

    /** Keeps a call until the channel is registered again. Returns false if it has been, or has closed, meanwhile. */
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
