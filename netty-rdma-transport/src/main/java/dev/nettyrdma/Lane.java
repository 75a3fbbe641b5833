package dev.nettyrdma;

import java.util.Locale;

/** What carries a connection's bytes. A connection uses one lane at a time and can change it while open. */
public enum Lane {
    /** Rings in memory shared by two processes on one host. */
    SHM,
    /** A reliable-connected queue pair: InfiniBand, RoCE or Soft-RoCE. */
    RC,
    /** The scalable reliable datagrams of AWS EFA. */
    SRD,
    /** Frames on the TCP connection that set the channel up. */
    TCP,
    /** The bare TCP connection, with a peer that is an ordinary TCP program. */
    PLAIN;

    /** Returns the lower-case name that settings and metric tags use. */
    public String label() {
        return name().toLowerCase(Locale.ROOT);
    }
}
