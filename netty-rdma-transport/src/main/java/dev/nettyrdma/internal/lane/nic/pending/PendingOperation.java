package dev.nettyrdma.internal.lane.nic.pending;

/**
 * Work that needs send resources: what is written to a {@link PendingHandler}. If it is reference-counted, the handler
 * releases it when it leaves the queue.
 */
public interface PendingOperation {
    /** What became of one attempt. */
    enum Result {
        /** It leaves the queue, and its promise succeeds. */
        DONE,
        /** It made progress and wants to go on, in this turn or the next. */
        AGAIN,
        /** The link lacks something of its own. It is parked until {@link PendingHandler#unpark()}. */
        PARK,
        /** Something shared ran out. The arbiter stops, and goes on from here after {@link Arbiter#wake()}. */
        STOP
    }

    /** Posts what it can, and spends {@code quota}, which is not yet spent, once for each work request. */
    Result dispatch(Quota quota);

    /** It leaves the queue unfinished: the link closed, or {@link #dispatch} threw. Its promise fails next. */
    default void onAbandoned(Throwable cause) {}
}
