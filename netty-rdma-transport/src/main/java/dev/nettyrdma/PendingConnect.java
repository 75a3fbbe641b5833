package dev.nettyrdma;

import dev.nettyrdma.internal.connection.Endpoint;
import dev.nettyrdma.internal.lane.tcp.Peers;
import dev.nettyrdma.internal.lane.tcp.PlainConnection;
import dev.nettyrdma.internal.lane.tcp.Preamble;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.link.ByteStream;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.settings.Settings;
import io.netty.channel.ChannelPromise;
import io.netty.channel.ConnectTimeoutException;
import io.netty.channel.unix.Socket;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One connect: the TCP connect, the choice between hello and plain TCP, and the timeout over all of it. */
final class PendingConnect {
    private static final ByteBuffer PREAMBLE = Preamble.CLIENT.toBuffer();
    private static final String IF_ORDINARY =
            ". If it is an ordinary TCP server, leave its address out of netty.rdma.peers;"
                    + " if not, the hello may have come after the server's netty.rdma.plainGrace";

    final InetSocketAddress remote;
    final ChannelPromise promise;

    private final Socket socket;
    private final Settings settings;
    private final Consumer<ByteStream> onConnected;
    private final Consumer<Throwable> onFailed;
    private final Timer timer = new Timer(this::onTimeout);
    private Selector.@Nullable Watch watch;
    private @Nullable ByteStream connection;
    private int timeoutMillis;

    PendingConnect(
            Socket socket,
            Settings settings,
            InetSocketAddress remote,
            ChannelPromise promise,
            Consumer<ByteStream> onConnected,
            Consumer<Throwable> onFailed) {
        this.socket = socket;
        this.settings = settings;
        this.remote = remote;
        this.promise = promise;
        this.onConnected = onConnected;
        this.onFailed = onFailed;
    }

    void start(Loop loop, int millis) {
        timeoutMillis = millis;
        if (millis > 0) {
            loop.schedule(timer, TimeUnit.MILLISECONDS.toNanos(millis));
        }
        try {
            // On one host the kernel is usually done by the time it says "in progress".
            if (socket.connect(remote) || socket.remoteAddress() != null) {
                proceed();
            } else {
                watch = loop.watch(socket.intValue(), _ -> onReady());
                watch.interest(Selector.WRITE);
            }
        } catch (IOException | RuntimeException e) {
            onFailed.accept(e);
        }
    }

    private void onReady() {
        try {
            if (socket.finishConnect() && socket.remoteAddress() != null) {
                stopWatching();
                proceed();
            }
        } catch (IOException | RuntimeException e) {
            onFailed.accept(e);
        }
    }

    private void proceed() throws IOException {
        if (Peers.contains(settings.get(SocketSettings.PEERS), remote)) {
            // At once, before a cold JVM spends the listener's grace period loading classes. A new socket takes it
            // whole.
            socket.setTcpNoDelay(true);
            socket.send(PREAMBLE, 0, Preamble.BYTES);
            connection = Sockets.newEndpoint(socket, settings, null);
        } else {
            connection = PlainConnection.of(socket, new byte[0]);
        }
        onConnected.accept(connection);
    }

    /** Words a failure after the TCP connect. */
    IOException explain(IOException cause) {
        String text = isUnanswered()
                ? "the server did not answer as netty-rdma does (" + cause.getMessage() + ")" + IF_ORDINARY
                : cause.getMessage();
        IOException failure = new ConnectException(text);
        failure.initCause(cause);
        return failure;
    }

    private void onTimeout() {
        String hint = isUnanswered() ? "; it accepted, but did not answer the hello" + IF_ORDINARY : "";
        onFailed.accept(
                new ConnectTimeoutException("connection timed out after " + timeoutMillis + " ms: " + remote + hint));
    }

    private boolean isUnanswered() {
        return connection instanceof Endpoint endpoint && !endpoint.isPeerOurs();
    }

    void stop() {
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
