package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.internal.lane.nic.Nic;
import dev.nettyrdma.internal.os.ErrnoException;
import dev.nettyrdma.internal.verbs.QueuePair;
import dev.nettyrdma.internal.verbs.ReliableConnection;
import dev.nettyrdma.internal.verbs.ReliableConnection.Requester;
import dev.nettyrdma.internal.verbs.ReliableConnection.Responder;
import dev.nettyrdma.internal.verbs.ReliableConnection.Route;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Connects one queue pair on a helper thread, because the kernel may wait a second for the peer's MAC address.
 *
 * @param whenDone hears on the loop, with null for success
 */
record RcConnector(
        Nic nic,
        QueuePair queuePair,
        Route route,
        Responder responder,
        Requester requester,
        Consumer<@Nullable ErrnoException> whenDone) {
    /** This many dead paths may be tried at once before a live one has to wait. */
    private static final int MAX_THREADS = 16;

    private static final ThreadPoolExecutor THREADS = new ThreadPoolExecutor(
            MAX_THREADS,
            MAX_THREADS,
            1,
            TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(),
            Thread.ofPlatform()
                    .daemon()
                    .inheritInheritableThreadLocals(false)
                    .name("netty-rdma-connect-", 0)
                    .factory());

    static {
        THREADS.allowCoreThreadTimeOut(true);
    }

    /** Returns the job, for {@link #cancel}. */
    Runnable start() {
        Runnable job = this::run;
        try {
            THREADS.execute(job);
        } catch (OutOfMemoryError noThread) {
            THREADS.remove(job);
            throw noThread;
        }
        return job;
    }

    /** Returns true if the job had not begun, and now never will. */
    static boolean cancel(Runnable job) {
        return THREADS.remove(job);
    }

    private void run() {
        try {
            ReliableConnection.connect(queuePair, route, responder, requester);
            nic.execute(() -> whenDone.accept(null));
        } catch (ErrnoException e) {
            nic.execute(() -> whenDone.accept(e));
        }
    }
}
