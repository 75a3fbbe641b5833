package dev.nettyrdma.endpoint.onesided;

import io.netty.channel.ChannelPromise;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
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
        /** In the adapter of a loop that the connection has left. That loop completes it. */
        ORPHANED,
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

    @Nullable
    Throwable failure;

    public Request(Kind kind, long region, long offset, MemorySegment local, ChannelPromise promise) {
        this.kind = kind;
        this.region = region;
        this.offset = offset;
        this.local = local;
        this.promise = promise;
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
}
