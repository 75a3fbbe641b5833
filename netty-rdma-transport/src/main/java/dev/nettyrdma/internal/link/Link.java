package dev.nettyrdma.internal.link;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.stats.Counters;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * One end of a ring pair, an RC queue pair or an SRD endpoint. It moves frames and knows no connection. It belongs to
 * one loop, whose thread makes every call.
 *
 * <p>A link keeps the payload of each sequenced frame until the peer's <em>software</em> has it, which {@link
 * #onPeerReceived} tells. The peer acknowledges lazily, so a link that runs short sets {@link Frame#requestAck} on what
 * it sends, or hands its oldest frames to {@link LinkOwner#keep}.
 */
public interface Link extends FrameSink {
    int MAX_ADDRESS_BYTES = 256;

    Lane lane();

    /** Returns the loop's counters for this lane and device. */
    Counters counters();

    /** Returns what the peer needs to reach this end. */
    byte[] address();

    /**
     * Joins this end to the peer's, whose address is untrusted. Calls {@link LinkOwner#onConnected} or {@link
     * LinkOwner#onFailed}, now or later, unless it throws. Frames may arrive before that.
     */
    void connect(byte[] peerAddress) throws LaneException;

    /** Whether frames must make a round trip before the link counts as working. */
    boolean needsProof();

    /** Names this end's device and port. */
    default String port() {
        return Counters.NO_DEVICE;
    }

    /** The link's path is slow, lossy or dead, so the next link should take another. Call it before {@link #close}. */
    default void onBadPath() {}

    /** The first stream has committed to the link or, with a cause, has given it up unproven. */
    default void onBuilt(@Nullable LaneException failure) {}

    /** The peer has every byte of a stream before {@code position}. */
    void onPeerReceived(int stream, long position);

    /**
     * Hands every frame of a stream that it still holds to {@link LinkOwner#keep}, oldest first and whether or not it
     * was posted. Returns false if the peer has damaged what it held.
     */
    boolean handBack(int stream);

    /** The stream has left, and wants none of its frames back. */
    default void forget(int stream) {}

    /** Whether the link needs acknowledgements to free its memory. SHM does not: the ring shows what has been read. */
    default boolean needsAcks() {
        return true;
    }

    /** Hands over the frames that have arrived, if the link can do so without the loop. Not from its own callback. */
    default void drain() {}

    /** Returns the adapter's own ways to move memory, if the lane has an adapter. */
    default @Nullable DirectAccess direct() {
        return null;
    }

    /** Returns facts for people, such as device, port and GID, in the order to show them. */
    default Map<String, String> details() {
        return Map.of();
    }

    /**
     * Stops, and drops the frames that it holds. The owner hears nothing more; transfers in flight still complete, each once. What the adapter may
     * still touch is freed later, while the link holds the loop. Never called from inside a callback of the link.
     */
    void close();
}
