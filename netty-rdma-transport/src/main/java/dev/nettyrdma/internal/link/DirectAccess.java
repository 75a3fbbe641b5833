package dev.nettyrdma.internal.link;

import dev.nettyrdma.internal.memory.KnownMemory;
import dev.nettyrdma.internal.memory.Pin;
import dev.nettyrdma.internal.memory.Registrar;
import io.netty.buffer.ByteBuf;
import io.netty.util.ReferenceCounted;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** What a link with an adapter can do without copying. */
public interface DirectAccess {
    Registrar registrar();

    KnownMemory knownMemory();

    /** Registers the start of a range with this adapter, or returns null if the memory must be copied. */
    default @Nullable Pin pin(long address, long length) {
        return knownMemory().pin(registrar(), address, length);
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

    /** Returns the most that one transfer may move. */
    long maxTransferBytes();

    /** Queues a transfer behind whatever the link has pending. Not inside a burst. */
    void start(Transfer transfer);

    /** Runs a call that may take milliseconds on another thread. The result completes on the loop. */
    <T> CompletableFuture<T> runSlowly(Callable<T> call);

    /** One RDMA READ or WRITE. */
    record Transfer(
            boolean write,
            long localAddress,
            int localKey,
            long remoteAddress,
            int remoteKey,
            int length,
            Completion completion) {}

    /** Hears once, on the loop, when the adapter no longer touches a transfer's memory. It runs no user code. */
    @FunctionalInterface
    interface Completion {
        /** {@code failure} is null on success. */
        void onComplete(@Nullable LaneException failure);
    }
}
