package dev.nettyrdma.internal.onesided;

import io.netty.channel.ChannelPromise;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A remote read, write or fence that the application asked for. */
public final class Request {
    /** What to do. */
    public enum Kind {
        READ,
        WRITE,
        FENCE
    }

    enum State {
        QUEUED,
        AWAITING_KEY,
        IN_ADAPTER,
        /** Still in an adapter that the connection no longer listens to, because it closed or left the loop. */
        DETACHED,
        BY_MESSAGES
    }

    final Kind kind;
    final long region;
    final long offset;
    final MemorySegment local;
    final ChannelPromise promise;
    State state = State.QUEUED;
    long id;
    long doneBytes;
    boolean messagesOnly;
    /** Whether an adapter has failed at it. */
    boolean retried;

    /** The last part that was given to an adapter. */
    @Nullable
    Part part;

    @Nullable
    Throwable failure;

    public Request(Kind kind, long region, long offset, MemorySegment local, ChannelPromise promise) {
        this.kind = kind;
        this.region = region;
        this.offset = offset;
        this.local = local;
        this.promise = promise;
    }

    boolean isInAdapter() {
        return state == State.IN_ADAPTER || state == State.DETACHED;
    }

    /** Stops listening to the adapter. The result completes, on any thread, when that has let go of the memory. */
    CompletableFuture<Void> detach() {
        if (state == State.IN_ADAPTER) {
            state = State.DETACHED;
            Objects.requireNonNull(part).detached = true;
        }
        return Objects.requireNonNull(part).done;
    }

    long leftBytes() {
        return local.byteSize() - doneBytes;
    }

    void fail(String why) {
        if (failure == null) {
            String verb = kind == Kind.WRITE ? "write" : "read";
            failure = new IOException(
                    "remote " + verb + " of " + local.byteSize() + " bytes at offset " + offset + " failed: " + why);
        }
    }

    /** Runs user code. */
    void complete() {
        if (failure == null) {
            promise.trySuccess();
        } else {
            promise.tryFailure(failure);
        }
    }

    /** A part of the request that an adapter has. Once it is detached, its completion may touch only this object. */
    static final class Part {
        final CompletableFuture<Void> done = new CompletableFuture<>();
        boolean detached;
        boolean failed;
    }
}
