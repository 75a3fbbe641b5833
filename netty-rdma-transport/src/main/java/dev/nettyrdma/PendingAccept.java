package dev.nettyrdma;

import dev.nettyrdma.internal.connection.Endpoint;
import dev.nettyrdma.internal.lane.tcp.PlainConnection;
import dev.nettyrdma.internal.lane.tcp.ProtocolDetector;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.lane.tcp.TcpSocket;
import dev.nettyrdma.internal.link.ByteStream;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.settings.Settings;
import io.netty.channel.unix.Socket;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.net.InetSocketAddress;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** An accepted socket on its way to being a channel: it finds out what the client is, and has it greeted. */
final class PendingAccept {
    private static final Logger LOG = System.getLogger(RdmaServerSocketChannel.class.getName());
    /** Anyone can cause a failed handshake, so only the first is worth a warning. */
    private static final AtomicBoolean WARNED = new AtomicBoolean();

    private final Acceptor acceptor;
    private final Socket socket;
    private final @Nullable InetSocketAddress local;
    private final InetSocketAddress remote;
    private final Settings settings;
    private final ProtocolDetector sniffer;
    private final Timer timer = new Timer(() -> look(true));
    private @Nullable Loop loop;
    private Selector.@Nullable Watch watch;
    private @Nullable ByteStream connection;
    private boolean graceOver;

    PendingAccept(Acceptor acceptor, Socket socket, InetSocketAddress remote, Settings settings) {
        this.acceptor = acceptor;
        this.socket = socket;
        this.remote = remote;
        this.settings = settings;
        local = socket.localAddress();
        sniffer = new ProtocolDetector(socket);
    }

    /** Starts, or goes on after {@link #leaveLoop}. */
    void start(Loop on) {
        loop = on;
        if (connection instanceof Endpoint endpoint) {
            greet(endpoint, on);
        } else {
            look(false);
        }
    }

    private void look(boolean timedOut) {
        Loop on = Objects.requireNonNull(loop);
        try {
            long timeoutNs = settings.nanos(ConnectionSettings.HANDSHAKE_TIMEOUT);
            boolean plainAllowed = settings.get(SocketSettings.ACCEPT_PLAIN);
            ProtocolDetector.Verdict verdict = sniffer.look(on);
            if (verdict == ProtocolDetector.Verdict.HELLO) {
                stopLooking();
                greet(Sockets.newEndpoint(socket, settings, acceptor::isAccepting), on);
            } else if (verdict == ProtocolDetector.Verdict.OTHER || (timedOut && graceOver)) {
                if (!plainAllowed) {
                    throw new IOException("it sent no hello, and netty.rdma.acceptPlain is off");
                }
                servePlain(PlainConnection.of(socket, sniffer.taken()));
            } else if (timedOut && verdict == ProtocolDetector.Verdict.SILENT) {
                servePlain(PlainConnection.ofSilent(socket, timeoutNs));
            } else if (watch == null || timedOut) {
                // Only silence makes a client plain after the grace period. The start of a hello gets its full time.
                graceOver = timedOut || !plainAllowed;
                on.schedule(timer, graceOver ? timeoutNs : settings.nanos(SocketSettings.PLAIN_GRACE));
                watch = watch != null ? watch : on.watch(socket.intValue(), _ -> look(false));
                watch.interest(Selector.READ);
            }
        } catch (IOException | RuntimeException | OutOfMemoryError e) {
            turnAway(e);
        }
    }

    private void greet(Endpoint endpoint, Loop on) {
        connection = endpoint;
        endpoint.handshake(on, failure -> {
            if (failure == null) {
                acceptor.onGreeted(this, true);
            } else {
                turnAway(failure);
            }
        });
    }

    private void servePlain(ByteStream plain) {
        stopLooking();
        connection = plain;
        acceptor.onGreeted(this, true);
    }

    private void turnAway(Throwable cause) {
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
        acceptor.onGreeted(this, false);
    }

    private void stopLooking() {
        timer.cancel();
        if (watch != null) {
            watch.close();
            watch = null;
        }
    }

    void leaveLoop() {
        stopLooking();
        if (loop != null && connection instanceof Endpoint endpoint) {
            endpoint.detach();
        }
        loop = null;
    }

    void reset() {
        stopLooking();
        loop = null;
        if (connection != null) {
            connection.abort(true);
        }
        TcpSocket.close(socket, true);
    }

    RdmaSocketChannel toChannel(RdmaServerSocketChannel parent) {
        leaveLoop();
        return new RdmaSocketChannel(parent, socket, settings, Objects.requireNonNull(connection), local, remote);
    }
}
