package dev.nettyrdma.internal.link;

import dev.nettyrdma.internal.memory.KnownMemory;
import dev.nettyrdma.internal.memory.Pin;
import dev.nettyrdma.internal.memory.Registrar;
import io.netty.buffer.ByteBuf;
import io.netty.util.ReferenceCounted;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** What a link with an adapter can do without copying. */
public interface DirectAccess {
    Registrar registrar();

    KnownMemory knownMemory();

    /** Whether the application has any memory that {@link #pin} could succeed on. */
    default boolean hasKnownMemory() {
        return !knownMemory().isEmpty();
    }

    /** Registers the start of a range with this adapter, or returns null if the memory must be copied. */
    default @Nullable Pin pin(long address, long length) {
        return knownMemory().pin(registrar(), address, length);
    }

    /** Whether the range's owner lets peers read it. */
    default boolean isRemotelyReadable(long address, long length) {
        return knownMemory().isRemotelyReadable(address, length);
    }

    /** Whether both ends' devices can do RDMA READ. */
    boolean canRead();

    /** Whether both ends' devices can do RDMA WRITE. */
    boolean canWrite();

    /**
     * In place of {@link FrameSink#commit}: queues the claimed header, followed by payload gathered from registered
     * memory. {@code length} is at most {@link FrameSink#claimedPayloadBytes()}.
     *
     * @param pin keeps the registration alive, and {@code buffer} the contents. The link retains both, and releases
     *     them once the adapter is done and the frame is received or kept.
     */
    void commitByReference(long address, int length, int localKey, ReferenceCounted pin, ReferenceCounted buffer);

    /**
     * Only inside {@link LinkOwner#onFrame}: gives the frame's memory away, as a buffer whose readable bytes are the
     * payload and which any thread may release at any time.
     *
     * @return null if the memory cannot be replaced; the caller then copies
     */
    @Nullable
    ByteBuf takePayload();

    /** Queues a transfer behind whatever the link has pending, and cuts it as the device needs. Not inside a burst. */
    void start(Transfer transfer);

    /** The stream is asking for one of the peer's keys. */
    default void onKeyQuery() {}

    /**
     * Completes when the keys that were given out through this can be withdrawn without harm to other streams. That is
     * at once, unless the stream has left a link that goes on. Then it completes on the link's loop.
     */
    default CompletableFuture<Void> whenKeysUnused() {
        return CompletableFuture.completedFuture(null);
    }

    /** One RDMA READ or WRITE. */
    record Transfer(
            boolean write,
            long localAddress,
            int localKey,
            long remoteAddress,
            int remoteKey,
            long length,
            Completion completion) {
        /** Returns a range of this transfer, which tells {@code listener} instead. */
        public Transfer part(long offset, long bytes, Completion listener) {
            return new Transfer(
                    write, localAddress + offset, localKey, remoteAddress + offset, remoteKey, bytes, listener);
        }
    }

    /** Hears once, on the loop, when the adapter no longer touches a transfer's memory. It runs no user code. */
    @FunctionalInterface
    interface Completion {
        /** {@code failure} is null on success. */
        void onComplete(@Nullable LaneException failure);
    }
}
