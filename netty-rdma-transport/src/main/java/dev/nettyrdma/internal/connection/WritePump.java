package dev.nettyrdma.internal.connection;

import dev.nettyrdma.internal.link.ControlPath;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.stream.Outbox;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.ChannelPromise;
import io.netty.util.ReferenceCountUtil;
import org.jspecify.annotations.Nullable;

/** Decides when flushed writes go out, and alternates between sending them and completing their promises. */
final class WritePump {
    /** A turn's later flushes wait for its end, unless this much has gathered. */
    private static final int COALESCE_BYTES = 16 * 1024;
    /** A loop that has not looked at its sockets for this long may have missed a reset. */
    private static final long STALE_NS = 10_000_000;
    /** Listeners that keep writing must not starve the loop. */
    private static final int MAX_ROUNDS = 16;

    private final Carrier carrier;
    private final Outbox outbox;
    private final ControlPath path;
    private @Nullable Throwable failure;
    private long flushedTurn = -1;
    private boolean running;

    WritePump(Carrier carrier, ControlPath path) {
        this.carrier = carrier;
        this.path = path;
        outbox = carrier.outbox;
    }

    void flush(ChannelOutboundBuffer buffer) {
        outbox.use(buffer);
        if (!carrier.isAttached()) {
            return;
        }
        long turn = carrier.loop().turn();
        if (running
                || (turn == flushedTurn && buffer.totalPendingWriteBytes() < COALESCE_BYTES && buffer.isWritable())) {
            carrier.wake();
        } else {
            flushedTurn = turn;
            run();
        }
    }

    /** See {@link Endpoint#flush(ByteBuf, ChannelPromise)}. */
    boolean flush(ByteBuf bytes, ChannelPromise promise) {
        if (running || !carrier.isAttached() || !carrier.isOutputOpen() || !outbox.admits(bytes.readableBytes())) {
            return false;
        }
        // A success tells that the bytes have left, so only a write that nobody can watch may wait here.
        if (!(carrier.loop().turn() != flushedTurn ? sendNow(bytes) : promise.isVoid() && gather(bytes))) {
            return false;
        }
        ReferenceCountUtil.safeRelease(bytes);
        if (!promise.isVoid()) {
            succeed(promise);
        }
        return true;
    }

    private boolean sendNow(ByteBuf bytes) {
        if (!carrier.burst(bytes)) {
            return false;
        }
        flushedTurn = carrier.loop().turn();
        lookForReset();
        return !carrier.isStopped();
    }

    /** Coalesces in the connection's own memory. */
    private boolean gather(ByteBuf bytes) {
        if (carrier.sender.unsentBytes() + bytes.readableBytes() > COALESCE_BYTES) {
            carrier.burst();
            if (carrier.sender.hasUnsent() || carrier.isStopped()) {
                return false;
            }
        }
        carrier.wake();
        return outbox.takeWhole(bytes);
    }

    /** As with epoll, what a listener flushes goes out when the listener has returned. */
    private void succeed(ChannelPromise promise) {
        running = true;
        try {
            promise.trySuccess();
        } finally {
            running = false;
        }
        if (outbox.hasMore() && carrier.isAttached()) {
            run();
        }
    }

    void run() {
        boolean fresh = outbox.hasMore();
        running = true;
        try {
            int rounds = 0;
            carrier.burst();
            if (fresh) {
                lookForReset();
            }
            while (outbox.complete() && outbox.hasMore() && ++rounds < MAX_ROUNDS) {
                carrier.burst();
            }
            Throwable cause = outbox.pollFailure();
            if (cause != null) {
                failure = cause;
            }
            if (rounds == MAX_ROUNDS || cause != null || outbox.isStalledOnRegion()) {
                carrier.wake();
            }
        } finally {
            running = false;
        }
    }

    /** After the bytes have gone, so that reading the clock delays nobody; before their promises complete. */
    private void lookForReset() {
        Loop loop = carrier.loop();
        if (loop.nanoTime() - loop.selectedNs() > STALE_NS && !carrier.isStopped()) {
            path.poll();
            if (carrier.isStopped()) {
                outbox.forget();
            }
        }
    }

    /** Takes the last writes and ends the stream. A listener of one of those writes may be the caller. */
    void finish() {
        carrier.endOutput();
        outbox.complete();
    }

    boolean hasFailed() {
        return failure != null;
    }

    /** Returns why a write could not be taken, if one could not. */
    @Nullable
    Throwable failure() {
        return failure;
    }
}
