package dev.nettyrdma.internal.channel;

import dev.nettyrdma.internal.connection.Connection;
import dev.nettyrdma.internal.lane.tcp.ProtocolDetector;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.link.ByteStream;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.upgrade.ServerUpgrade;
import io.netty.channel.Channel;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.net.InetSocketAddress;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** An accepted socket on its way to being a channel: it tells what kind of client it has, and runs the handshake. */
final class PendingAccept {
    private static final Logger LOG = System.getLogger("dev.nettyrdma.RdmaServerSocketChannel");
    /** Anyone can cause a failed handshake, so only the first is worth a warning. */
    private static final AtomicBoolean WARNED = new AtomicBoolean();

    private final Acceptor acceptor;
    private final NativeSocket socket;
    private final @Nullable InetSocketAddress local;
    private final InetSocketAddress remote;
    private final Settings settings;
    private final ProtocolDetector detector;
    private final Timer timer = new Timer(() -> detect(true));
    private @Nullable Loop loop;
    private Selector.@Nullable Watch watch;
    private @Nullable ByteStream stream;
    private boolean graceOver;

    PendingAccept(Acceptor acceptor, NativeSocket socket, InetSocketAddress remote, Settings settings) {
        this.acceptor = acceptor;
        this.socket = socket;
        this.remote = remote;
        this.settings = settings;
        local = socket.localAddress();
        detector = new ProtocolDetector(socket);
    }

    /** Starts, or goes on after {@link #leaveLoop}. */
    void start(Loop on) {
        loop = on;
        if (stream instanceof Connection connection) {
            greet(connection, on);
        } else {
            detect(false);
        }
    }

    private void detect(boolean timedOut) {
        Loop on = Objects.requireNonNull(loop);
        try {
            if (acceptor.side() != null && acceptor.isAccepting()) {
                // A server that speaks first must not wait. The stream still takes a hello.
                servePlain();
                return;
            }
            long timeoutNs = settings.nanos(ConnectionSettings.HANDSHAKE_TIMEOUT);
            boolean plainAllowed = settings.get(SocketSettings.ACCEPT_PLAIN);
            ProtocolDetector.Verdict verdict = detector.detect(on);
            if (verdict == ProtocolDetector.Verdict.HELLO) {
                stopDetecting();
                greet(Connections.open(socket, remote, settings, acceptor::isAccepting), on);
            } else if (verdict == ProtocolDetector.Verdict.OTHER || (timedOut && graceOver)) {
                if (!plainAllowed) {
                    throw new IOException("it sent no hello, and netty.rdma.acceptPlain is off");
                }
                servePlain();
            } else if (timedOut && verdict == ProtocolDetector.Verdict.SILENT) {
                servePlain();
            } else if (watch == null || timedOut) {
                // A silent client gets the grace period. One that has sent part of a hello gets the handshake timeout.
                graceOver = timedOut || !plainAllowed;
                on.schedule(timer, graceOver ? timeoutNs : settings.nanos(SocketSettings.PLAIN_GRACE));
                watch = watch != null ? watch : on.watch(socket.fd(), _ -> detect(false));
                watch.interest(Selector.READ);
            }
        } catch (IOException | RuntimeException | OutOfMemoryError e) {
            refuse(e);
        }
    }

    private void greet(Connection connection, Loop on) {
        stream = connection;
        connection.handshake(on, failure -> {
            if (failure == null) {
                acceptor.onHandshakeDone(this, true);
            } else {
                refuse(failure);
            }
        });
    }

    /** The application has begun to accept, which with {@code peers=auto} ends the wait for a hello. */
    void onAccepting() {
        if (stream == null && loop != null) {
            detect(false);
        }
    }

    private void servePlain() throws IOException {
        stopDetecting();
        if (local == null) {
            throw new IOException("its socket has no address");
        }
        ServerUpgrade plain = new ServerUpgrade(
                socket,
                local,
                remote,
                detector.taken(),
                acceptor.side(),
                settings,
                RdmaRuntime.get().bufferBudget(),
                own -> Connections.open(socket, remote, own, () -> true));
        if (graceOver) {
            plain.releaseFirstBytes();
        }
        stream = plain;
        acceptor.onHandshakeDone(this, true);
    }

    private void refuse(Throwable cause) {
        if (loop == null) {
            // The listener has closed, which is what ended the handshake.
            return;
        }
        Level level = WARNED.getAndSet(true) ? Level.DEBUG : Level.WARNING;
        LOG.log(
                level,
                "Closed the connection from " + remote + ": " + cause.getMessage()
                        + " (more are logged at debug level)");
        reset();
        acceptor.onHandshakeDone(this, false);
    }

    private void stopDetecting() {
        timer.cancel();
        if (watch != null) {
            watch.close();
            watch = null;
        }
    }

    void leaveLoop() {
        stopDetecting();
        if (loop != null && stream instanceof Connection connection) {
            connection.detach();
        }
        loop = null;
    }

    void reset() {
        stopDetecting();
        loop = null;
        if (stream != null) {
            stream.abort(true);
        }
        socket.close(0);
    }

    Channel toChannel(Acceptor.ChildFactory factory) {
        leaveLoop();
        return factory.newChild(socket, settings, Objects.requireNonNull(stream), local, remote);
    }
}
