package dev.nettyrdma.internal.stream;

/** The operations that {@link dev.nettyrdma.internal.link.Frame#OPS} frames carry: a fixed header, then payload. */
public final class Op {
    /** A byte of code, three of zero, four of payload length, then four 64-bit fields. */
    public static final int HEADER_BYTES = 40;

    public static final int MAX_PAYLOAD_BYTES = 64 * 1024;

    // Each comment lists the fields.
    /** The stream's final offset. */
    public static final int END = 1;
    /** Generation, address, key, length: the next stream bytes are there to be fetched. */
    public static final int PULL = 2;
    /** Stop fetching. */
    public static final int PULL_CANCEL = 3;
    /** Bytes fetched; 1 if no more offers are wanted on this link. The rest comes as data. */
    public static final int PULLED = 4;
    /** Region; generation; 1 if its present keys must be withdrawn first: how can the adapter reach it? */
    public static final int KEY_QUERY = 5;
    /** Region; generation above key; address, or 0 for "by messages only"; length above 8 bits of access. */
    public static final int KEY = 6;
    /** Region: stop using its key. */
    public static final int KEY_RECALL = 7;
    /** Region: its key is no longer in use. */
    public static final int KEY_RETURN = 8;
    /** Request, region, offset, length. */
    public static final int READ = 9;
    /** Request. The payload is the next bytes read. */
    public static final int READ_DATA = 10;
    /** Request, region, offset, bytes left including this payload. */
    public static final int WRITE = 11;
    /** Request, status: a read or write by messages is over. */
    public static final int DONE = 12;

    /** Rail, key: for the next {@link #PULL} or {@link #KEY}. */
    public static final int RAIL_KEY = 13;

    private Op() {}
}
