package dev.nettyrdma.differential;

import dev.nettyrdma.differential.Step.Side;
import dev.nettyrdma.testing.Await;
import io.netty.channel.EventLoop;
import io.netty.util.concurrent.SingleThreadEventExecutor;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/** Both ends, as the thread that runs a script sees them: it hands them tasks, and waits until they are at rest. */
final class Connection {
    /** Ends a run, because a rule is broken or a wait gave up. */
    static final class Fault extends RuntimeException {
        Fault(String message) {
            super(message);
        }
    }

    static final int PATIENCE_SECONDS = Integer.getInteger("differential.patience", Await.LIMIT_SECONDS);

    final End client;
    final End server;
    final List<End> ends;

    private final Semaphore changes = new Semaphore(0);
    private final Queue<String> faults = new ConcurrentLinkedQueue<>();

    Connection(Script.Options clientOptions, Script.Options serverOptions, Transport transport, Messages messages) {
        client = new End(clientOptions, journal(Side.CLIENT), transport.lane, messages);
        server = new End(serverOptions, journal(Side.SERVER), transport.lane, messages);
        client.peer = server;
        server.peer = client;
        ends = List.of(client, server);
    }

    private Journal journal(Side side) {
        return new Journal(changes, fault -> faults.add(side + ": " + fault));
    }

    End end(Side side) {
        return side == Side.CLIENT ? client : server;
    }

    Side side(End end) {
        return end == client ? Side.CLIENT : Side.SERVER;
    }

    /** Runs a task on the end's loop, and waits for it and for the tasks that it queues. */
    void onLoop(End end, Runnable task) {
        CompletableFuture<Void> done = new CompletableFuture<>();
        EventLoop loop = end.channel.eventLoop();
        loop.execute(() -> {
            try {
                task.run();
            } catch (RuntimeException | AssertionError e) {
                end.journal.fault("a call threw " + e);
            }
            completeWhenIdle(loop, done);
        });
        try {
            Await.result(done);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Tasks that follow each other closely run in one turn, where a dense burst would delay the next step's flush. */
    void awaitNextTurn(End end) {
        EventLoop loop = end.channel.eventLoop();
        // Only a task that the loop itself schedules is sure to wait for the next turn.
        loop.submit(() -> loop.schedule(() -> {}, 0, TimeUnit.NANOSECONDS))
                .syncUninterruptibly()
                .getNow()
                .syncUninterruptibly();
    }

    private static void completeWhenIdle(EventLoop loop, CompletableFuture<Void> done) {
        if (((SingleThreadEventExecutor) loop).pendingTasks() == 0) {
            done.complete(null);
        } else {
            loop.execute(() -> completeWhenIdle(loop, done));
        }
    }

    /** Makes calls from this thread. The loop is held meanwhile, or its tasks would interleave with them by chance. */
    void offLoop(End end, Runnable calls) {
        Semaphore held = new Semaphore(0);
        Semaphore released = new Semaphore(0);
        end.channel.eventLoop().execute(() -> {
            held.release();
            released.acquireUninterruptibly();
        });
        held.acquireUninterruptibly();
        try {
            calls.run();
        } finally {
            released.release();
        }
        onLoop(end, () -> {});
    }

    /** Waits until everything that the calls so far must cause has happened. */
    void settle() {
        do {
            await(this::unsettled);
            ends.forEach(end -> onLoop(end, () -> {}));
        } while (unsettled() != null);
        throwFault();
    }

    /** At rest: a write that succeeded has arrived before a clean end, and a lane switch failed only for an ending. */
    void checkAtRest(End end, boolean endedCleanly) {
        if (endedCleanly && !end.peer.canWrite() && !end.sender.mayHaveClosed() && end.input.unread() > 0) {
            throw new Fault("the stream ended " + end.input.unread() + " bytes early at the " + side(end));
        }
        if (end.sender.switchFailure() != null && end.channel.isActive() && end.peer.channel.isActive()) {
            throw new Fault("a lane switch failed with " + end.sender.switchFailure());
        }
    }

    private String unsettled() {
        for (End end : ends) {
            if (!end.activated) {
                return "channelActive at the " + side(end);
            }
        }
        for (End end : ends) {
            String missing = missing(end);
            if (missing != null) {
                return missing + " at the " + side(end);
            }
        }
        return null;
    }

    private static String missing(End end) {
        if (end.awaitsCallback()) {
            return "a callback";
        } else if (end.sender.hasPendingPromises()) {
            return "a promise";
        } else if (!end.channel.isActive()) {
            return end.unregistered ? null : "channelInactive and channelUnregistered";
        } else if (!end.peer.canWrite()) {
            return end.inputEnded ? null : "the end of the stream" + (end.isReading() ? "" : ", while paused,");
        }
        return end.isReading() && end.input.unread() > 0 ? "bytes" : null;
    }

    void await(String what, BooleanSupplier condition) {
        await(() -> condition.getAsBoolean() ? null : what);
    }

    private void await(Supplier<String> missing) {
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(PATIENCE_SECONDS);
        while (true) {
            changes.drainPermits();
            throwFault();
            String what = missing.get();
            if (what == null) {
                return;
            } else if (System.nanoTime() - deadline > 0) {
                throw new Fault("gave up waiting for " + what);
            }
            try {
                // A few conditions, such as a region's release, come true without an event.
                boolean _ = changes.tryAcquire(20, TimeUnit.MILLISECONDS);
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }
    }

    private void throwFault() {
        if (!faults.isEmpty()) {
            throw new Fault(faults.peek());
        }
    }
}
