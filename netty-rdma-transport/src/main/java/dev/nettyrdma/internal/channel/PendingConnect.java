package dev.nettyrdma.internal.channel;

import dev.nettyrdma.internal.connection.Connection;
import dev.nettyrdma.internal.lane.tcp.Peers;
import dev.nettyrdma.internal.lane.tcp.PlainConnection;
import dev.nettyrdma.internal.lane.tcp.Preamble;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.link.ByteStream;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.settings.Settings;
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
            ". If it is an ordinary TCP server, leave its address out of netty.rdma.peers;"
                    + " if not, the hello may have come after the server's netty.rdma.plainGrace";

    /** The channel that is connecting. */
    public interface Listener {
        void onConnected(ByteStream stream, InetSocketAddress remote, Loop loop);

        void onConnectFailed(Throwable cause);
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
            // On one host the kernel is usually done by the time it says "in progress".
            socket.connect(remote);
            if (!proceedIfConnected()) {
                watch = loop.watch(socket.fd(), _ -> onReady());
                watch.interest(Selector.WRITE);
            }
        } catch (IOException | RuntimeException | OutOfMemoryError e) {
            listener.onConnectFailed(e);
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
        InetSocketAddress connected = socket.remoteAddress(remote);
        if (connected == null) {
            return false;
        }
        stopWatching();
        if (Peers.contains(settings.get(SocketSettings.PEERS), remote)) {
            // At once, before a cold JVM spends the listener's grace period loading classes.
            Preamble.CLIENT.sendOn(socket, loop);
            connection = Connections.open(socket, connected, settings, null);
        }
        listener.onConnected(
                connection != null ? connection : PlainConnection.of(socket, new byte[0]), connected, loop);
        return true;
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
        long leftNs = connection == null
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
        return connection != null && !connection.peerSpeaksProtocol();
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
