package dev.nettyrdma.internal.link;

/**
 * Carries frames to the peer, in order and at most once. A burst is any number of claim-and-commit pairs followed by
 * {@link #flush()}, with no other burst and no user code in between.
 */
public interface FrameSink {
    /**
     * Lends memory for one sequenced frame. A claim that is never committed costs nothing: the next claim or the flush
     * forgets it.
     *
     * @return its address, or 0 if the link is busy; {@link LinkOwner#onWritable} then follows when it is not
     */
    long claim();

    /** Returns how many payload bytes fit behind the header of the frame just claimed: at least one. */
    int claimedPayloadBytes();

    /**
     * Lends memory for a header with no payload, from a reserve that waits behind no data.
     *
     * @return as {@link #claim()}
     */
    long claimHeader();

    /** Queues the claimed frame, whose header is now written. */
    void commit(int payloadBytes);

    /** Sends what was committed. A failure goes to {@link LinkOwner#onFailed}. */
    void flush();
}
