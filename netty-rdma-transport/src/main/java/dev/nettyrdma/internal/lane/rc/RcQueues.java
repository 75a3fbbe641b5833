package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.internal.lane.nic.PinnedPages;
import dev.nettyrdma.internal.lane.nic.ReceiveSlots;
import dev.nettyrdma.internal.verbs.QueuePair;
import org.jspecify.annotations.Nullable;

/**
 * What one link owns in the adapter. Making it and closing it are slow calls.
 *
 * @param ownReceives null if the queue pair draws on the loop's shared receive queue
 * @param headers registered memory for a header in each request, or null if headers go inline
 */
record RcQueues(
        QueuePair queuePair,
        @Nullable ReceiveSlots ownReceives,
        @Nullable PinnedPages headers) {
    void closeBuffers() {
        if (ownReceives != null) {
            ownReceives.close();
        }
        if (headers != null) {
            headers.release();
        }
    }

    void close() {
        queuePair.close();
        closeBuffers();
    }
}
