package dev.nettyrdma.internal.link;

/**
 * A trunk, as its link sees it. No callback runs a user's handler or listener, closes a link or throws, so a link
 * may call any of them in the middle of a poll or a burst. Only {@link #onWritable} starts a burst.
 */
public interface LinkOwner extends LinkSite {

    /** Whether a connection depends on the link. If none does, a failure most likely means that the peer has gone. */
    default boolean isInUse() {
        return true;
    }

    void onConnected();

    /**
     * Takes the next frame, {@code length} bytes with its header. The memory is untrusted, and lent for this call.
     * Returns false if it has no such stream.
     */
    boolean onFrame(long frame, int length);

    /** A refused claim may now succeed. The owner sends, for as long as claims succeed, before returning. */
    void onWritable();

    /** The link is of no more use. The owner will close it. Repeats are ignored. */
    void onFailed(LaneException cause);

    /** Copies a sent frame's payload to the owner's memory, so the link may forget it. A stream's oldest first. */
    void keep(int stream, int type, long position, long payload, int length);

    /** The link now waits for something that must cross its path: a completion, or credit. */
    default void onWaitBegan() {}

    /** One of those waits is over. */
    default void onWaitEnded() {}

    /** The adapter is done with a frame that had this much payload. */
    default void onFrameDone(int payloadBytes) {}

    /** Whether several streams use the link now. */
    default boolean isShared() {
        return false;
    }
}
