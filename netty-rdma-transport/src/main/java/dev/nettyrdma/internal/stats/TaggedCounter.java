package dev.nettyrdma.internal.stats;

/** Rare events that are counted by label. Labels come from a small fixed set, never from a peer's text. */
public enum TaggedCounter {
    /** Moves of a connection onto this lane, by reason. */
    LANE_SWITCHES,
    /** Times that this lane could not be used, by reason. */
    FALLBACKS,
    /** Failed completions, by status. */
    COMPLETION_ERRORS
}
