package dev.nettyrdma.internal.upgrade;

import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.os.Descriptors;
import dev.nettyrdma.internal.settings.Settings;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;

/**
 * Keeps an exiting JVM alive while a server's socket has unsent bytes and a client's marker may be on its way. A byte
 * that reaches a closed socket makes the kernel reset it, and drop what it had still to send.
 */
final class ExitGuard implements AutoCloseable {
    private static final long PAUSE_NS = 1_000_000;

    private final Set<NativeSocket> sockets = ConcurrentHashMap.newKeySet();
    private final Thread hook = Thread.ofPlatform().name("netty-rdma-exit").unstarted(this::run);
    private final Settings settings;
    private volatile boolean exiting;

    private ExitGuard(Loop loop) {
        settings = loop.settings();
        try {
            Runtime.getRuntime().addShutdownHook(hook);
        } catch (IllegalStateException alreadyExiting) {
            exiting = true;
        }
    }

    static ExitGuard of(Loop loop) {
        return loop.local(ExitGuard.class, ExitGuard::new);
    }

    /** Returns false if it is too late for that, so that no marker may be agreed to. */
    boolean add(NativeSocket socket) {
        sockets.add(socket);
        return !exiting;
    }

    void remove(NativeSocket socket) {
        sockets.remove(socket);
    }

    private void run() {
        exiting = true;
        long lingerNs = settings.nanos(ConnectionSettings.LINGER);
        long progressNs = System.nanoTime();
        for (long before = -1, left; (left = unacknowledgedBytes()) > 0; before = left) {
            progressNs = left == before ? progressNs : System.nanoTime();
            if (System.nanoTime() - progressNs > lingerNs) {
                return;
            }
            LockSupport.parkNanos(PAUSE_NS);
        }
    }

    private long unacknowledgedBytes() {
        return sockets.stream()
                .filter(NativeSocket::isOpen)
                .mapToLong(socket -> Descriptors.unacknowledgedBytes(socket.fd()))
                .sum();
    }

    @Override
    public void close() {
        try {
            Runtime.getRuntime().removeShutdownHook(hook);
        } catch (IllegalStateException alreadyExiting) {
            // It is running, and finds nothing left to wait for.
        }
    }
}
