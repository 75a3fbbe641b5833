package dev.nettyrdma.internal.stats;

/** Everything that is counted without a label. Gauges go up and down; the rest only grow. */
public enum Counter {
    // Kept per loop, lane and device.
    /** Gauge. */
    CONNECTIONS,
    /** Gauge: connections on TCP although both ends allow a lane that the client prefers. */
    FALLEN_BACK_CONNECTIONS,
    BYTES_SENT,
    BYTES_RECEIVED,
    /** Writes that the transport took whole. */
    MESSAGES_SENT,
    /** Buffers handed to the pipeline. */
    MESSAGES_RECEIVED,
    COPIED_BYTES_SENT,
    COPIED_BYTES_RECEIVED,
    ZERO_COPY_BYTES_SENT,
    ZERO_COPY_BYTES_RECEIVED,
    RESENT_BYTES,
    INLINE_SENDS,
    RENDEZVOUS_SENDS,
    /** Bytes of one-sided transfers that the adapter moved. */
    RDMA_BYTES,
    /** Bytes of one-sided transfers that went as messages. */
    EMULATED_BYTES,
    WIREUPS,
    WIREUP_NS,
    CONTROL_EXCHANGES,
    CONTROL_EXCHANGE_NS,
    /** Control responses for an unknown endpoint, and repeats. */
    CONTROL_DROPS,
    /** Packets for an endpoint that no longer exists. */
    STRAY_PACKETS,
    /** Gauge: operations in pending queues. */
    PENDING_DEPTH,
    PENDING_WAITS,
    PENDING_WAIT_NS,
    CREDIT_STALLS,
    SEND_SLOT_STALLS,
    BUFFER_STALLS,
    FRAME_CREDIT_STALLS,
    REORDERED_PACKETS,
    /** Polls of a completion queue that found something. */
    POLLS,
    COMPLETIONS,
    UDP_PORTS_ASSIGNED,
    UDP_PORTS_FAILED,

    /** Gauge. */
    ACTIVE_RAILS,
    /** Gauge. */
    LATE_RAILS,
    RAIL_BYTES_SENT,
    RAIL_BYTES_RECEIVED,
    RAILS_ADDED,
    RAILS_FOUND_LATE,
    RAILS_MOVED,
    RAILS_FAILED,

    // Kept per loop.
    SPIN_NS,
    WORK_NS,
    SLEEP_NS
}
