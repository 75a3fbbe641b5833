package dev.nettyrdma.internal.link;

import dev.nettyrdma.internal.memory.KnownMemory;
import dev.nettyrdma.internal.memory.Pin;
import dev.nettyrdma.internal.memory.Registrar;
import io.netty.buffer.ByteBuf;
import io.netty.util.ReferenceCounted;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** What one stream can do without copying, through the adapters of its trunk. Each of the trunk's links is a rail. */
public interface StreamAccess {
    KnownMemory knownMemory();

    /** Whether both ends' devices can do RDMA READ. */
    boolean canRead();

    /** Whether both ends' devices can do RDMA WRITE. */
    boolean canWrite();

    /** Returns the device of each rail, by the rail's id. */
    Map<Integer, Registrar> registrars();

    /**
     * Whether {@link #pin} would be quick. If not, the memory is being registered off the loop, and the connection is
     * woken when that is over.
     */
    boolean prepare(long address);

    /** Registers the start of a range with one of the devices, or returns null if the memory must be copied. */
    @Nullable
    Pin pin(long address, long length);

    /** See {@link DirectAccess#commitByReference}. The pin may be another device's than the claimed frame's. */
    void commitByReference(long address, int length, Pin pin, ReferenceCounted buffer);

    /** See {@link DirectAccess#takePayload}. */
    @Nullable
    ByteBuf takePayload();

    /**
     * Spreads a transfer over the rails that it has keys for. Not inside a burst. It fails with {@link
     * LaneException.Reason#MOVED} if it lost a rail, and with {@link LaneException.Reason#SETUP} if none can take it.
     */
    void start(Transfer transfer);

    /** The stream is asking for one of the peer's keys. */
    void onKeyQuery();

    /**
     * Completes when the keys that were given out through this can be withdrawn without harm to other streams. That is
     * at once, unless the stream has left a trunk that goes on. Then it completes on the trunk's loop.
     */
    CompletableFuture<Void> whenKeysUnused();

    /** See {@link DirectAccess#runSlowly}. Call it on the trunk's loop. */
    <T> CompletableFuture<T> runSlowly(Callable<T> call);

    /**
     * One RDMA READ or WRITE.
     *
     * @param pin covers the local range, and is held by the caller until the completion
     * @param remoteKeys by rail
     */
    record Transfer(
            boolean write,
            long localAddress,
            Pin pin,
            long remoteAddress,
            Map<Integer, Integer> remoteKeys,
            long length,
            DirectAccess.Completion completion) {}
}
