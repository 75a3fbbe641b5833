package dev.nettyrdma.internal.connection;

import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.LoopDriver;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/**
 * Keeps an exiting JVM alive until one loop's peers have all the bytes that were reported as written. A socket needs
 * no such hook, because the kernel goes on sending for a process that has ended.
 *
 * <p>Other hooks may still use the connections, so it closes none.
 */
public final class ExitHook implements AutoCloseable {
    private static final long PAUSE_NS = 1_000_000;
    /** How long to wait for a busy loop to announce a clean exit, when all its bytes are delivered. */
    private static final long NOTICE_NS = 200_000_000;

    private final Loop loop;
    private final LoopDriver driver;
    private final ConnectionSet connections;
    private final Thread hook = Thread.ofPlatform().name("netty-rdma-exit").unstarted(this::run);
    private volatile Thread loopThread = Thread.currentThread();

    /** Installs the hook. Call it on the loop. */
    public ExitHook(Loop loop, LoopDriver driver) {
        this.loop = loop;
        this.driver = driver;
        connections = ConnectionSet.of(loop);
        try {
            Runtime.getRuntime().addShutdownHook(hook);
        } catch (IllegalStateException alreadyExiting) {
            connections.beginExit();
        }
    }

    /** The loop has resumed on the calling thread. */
    public void onThreadChanged() {
        loopThread = Thread.currentThread();
    }

    @Override
    public void close() {
        try {
            Runtime.getRuntime().removeShutdownHook(hook);
        } catch (IllegalStateException alreadyExiting) {
            // It is running, and finds nothing left to wait for.
        }
    }

    private void run() {
        long lingerNs = loop.settings().nanos(ConnectionSettings.LINGER);
        long startNs = System.nanoTime();
        long progressNs = startNs;
        long progress = -1;
        loop.execute(connections::beginExit);
        while (true) {
            if (!connections.isEmpty() && isLoopThreadGone()) {
                connections.exitDrains().forEach(ExitDrain::pollWithoutChannel);
                driver.runWithoutSelector();
            }
            // These read the loop's fields without synchronization. A stale value only makes the wait a little longer.
            List<ExitDrain> waiting = connections.exitDrains().stream()
                    .filter(ExitDrain::isPending)
                    .toList();
            long nowNs = System.nanoTime();
            long sum = waiting.stream().mapToLong(ExitDrain::peerProgress).sum();
            progressNs = sum == progress ? progressNs : nowNs;
            progress = sum;
            boolean undelivered = waiting.stream().anyMatch(ExitDrain::hasUndeliveredBytes);
            if (waiting.isEmpty() || (undelivered ? nowNs - progressNs > lingerNs : nowNs - startNs > NOTICE_NS)) {
                return;
            }
            LockSupport.parkNanos(PAUSE_NS);
        }
    }

    /** A thread that has called {@code System.exit}, as from a write's listener, never runs its loop again. */
    private boolean isLoopThreadGone() {
        Thread thread = loopThread;
        return !thread.isAlive()
                || Arrays.stream(thread.getStackTrace())
                        .anyMatch(frame -> frame.getClassName().equals("java.lang.Shutdown"));
    }
}
