package dev.nettyrdma.internal.channel;

import dev.nettyrdma.internal.connection.Connection;
import dev.nettyrdma.internal.lane.tcp.Peers;
import dev.nettyrdma.internal.lane.tcp.PlainConnection;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.link.ByteStream;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.memory.BufferBudget;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.upgrade.ClientUpgrade;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelPromise;
import io.netty.channel.ConnectTimeoutException;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** One connect: the TCP connect, the choice between hello and plain TCP, and the timeout over all of it. */
public final class PendingConnect {
    private static final String IF_ORDINARY =
            ". If it is an ordinary TCP server, set netty.rdma.peers=auto, or leave its address out of that setting;"
                    + " if not, it may have spoken first: it has peers=auto, or the hello came after its"
                    + " netty.rdma.plainGrace";

    /** The channel that is connecting. */
    public interface Listener {
        void onConnected(ByteStream stream, InetSocketAddress remote, Loop loop);

        void onConnectFailed(Throwable cause);

        /** Returns the bytes to send with the SYN, if the channel asks for TCP Fast Open and has written some. */
        @Nullable
        ByteBuf fastOpenBytes();

        /** That many of them were sent. It runs user code. */
        void onFastOpened(int bytes);
    }

    public final InetSocketAddress remote;
    public final ChannelPromise promise;

    private final NativeSocket socket;
    private final Settings settings;
    private final Loop loop;
    private final Listener listener;
    private final Timer timer = new Timer(this::onTimeout);
    private Selector.@Nullable Watch watch;
    private @Nullable Connection connection;
    private int timeoutMillis;
    private boolean auto;
    private boolean connected;
    private long connectNs;
    private int earlyBytes;

    public PendingConnect(
            NativeSocket socket,
            Settings settings,
            InetSocketAddress remote,
            ChannelPromise promise,
            Loop loop,
            Listener listener) {
        this.socket = socket;
        this.settings = settings;
        this.remote = remote;
        this.promise = promise;
        this.loop = loop;
        this.listener = listener;
    }

    public void start(int millis) {
        timeoutMillis = millis;
        if (millis > 0) {
            loop.schedule(timer, TimeUnit.MILLISECONDS.toNanos(millis));
        }
        try {
            String peers = settings.get(SocketSettings.PEERS);
            auto = Peers.isAuto(peers);
            // First, or a cold JVM would spend the listener's grace period loading classes.
            connection = Peers.contains(peers, remote) ? Connections.open(socket, remote, settings, null) : null;
            connect();
            // On one host the kernel is usually done by the time it says "in progress".
            if (socket.isOpen() && !proceedIfConnected()) {
                watch = loop.watch(socket.fd(), _ -> onReady());
                watch.interest(Selector.WRITE);
            }
        } catch (IOException | RuntimeException | OutOfMemoryError e) {
            listener.onConnectFailed(e);
        }
    }

    private void connect() throws IOException {
        ByteBuf early = connection == null ? listener.fastOpenBytes() : null;
        connectNs = System.nanoTime();
        if (early == null) {
            socket.connect(remote);
        } else {
            earlyBytes = PlainConnection.sendWithSyn(socket, early, remote, loop);
            listener.onFastOpened(earlyBytes);
        }
    }

    private void onReady() {
        try {
            if (socket.finishConnect()) {
                proceedIfConnected();
            }
        } catch (IOException | RuntimeException | OutOfMemoryError e) {
            listener.onConnectFailed(e);
        }
    }

    private boolean proceedIfConnected() throws IOException {
        InetSocketAddress server = socket.remoteAddress(remote);
        if (server == null) {
            return false;
        }
        connected = true;
        stopWatching();
        listener.onConnected(connection != null ? connection : plainStream(server), server, loop);
        return true;
    }

    private ByteStream plainStream(InetSocketAddress server) {
        BufferBudget budget = RdmaRuntime.get().bufferBudget();
        InetSocketAddress local = auto ? socket.localAddress() : null;
        if (local == null) {
            return new PlainConnection(socket, budget);
        }
        ClientUpgrade stream = new ClientUpgrade(
                socket, local, server, connectNs, settings, budget, own -> Connections.open(socket, server, own, null));
        stream.onWritten(earlyBytes);
        return stream;
    }

    /** Turns a failure after the TCP connect into one that names the likely cause. */
    public IOException explain(IOException cause) {
        String text = isUnanswered()
                ? "the server did not answer as netty-rdma does (" + cause.getMessage() + ")" + IF_ORDINARY
                : cause.getMessage();
        IOException failure = new ConnectException(text);
        failure.initCause(cause);
        return failure;
    }

    /**
     * A lane takes several round trips, which wait while this loop is held up. So once TCP is connected, the timeout
     * counts from the last step that the server took.
     */
    private void onTimeout() {
        long leftNs = !connected || connection == null
                ? 0
                : connection.lastSetupStepNs() + TimeUnit.MILLISECONDS.toNanos(timeoutMillis) - loop.nanoTime();
        if (leftNs > 0) {
            loop.schedule(timer, leftNs);
            return;
        }
        String hint = isUnanswered() ? "; it accepted, but did not answer the hello" + IF_ORDINARY : "";
        listener.onConnectFailed(
                new ConnectTimeoutException("connection timed out after " + timeoutMillis + " ms: " + remote + hint));
    }

    private boolean isUnanswered() {
        return connected && connection != null && !connection.peerSpeaksProtocol();
    }

    public void stop() {
        timer.cancel();
        stopWatching();
    }

    private void stopWatching() {
        if (watch != null) {
            watch.close();
            watch = null;
        }
    }
}
