package dev.nettyrdma.internal.control;

import dev.nettyrdma.internal.link.LaneException;
import java.nio.ByteBuffer;

/** What the ends of a trunk tell each other about its rails. It travels in a {@link Control.Rail}. */
public sealed interface RailMessage {
    /** Only acknowledges. It has no sequence number of its own. */
    record Ack() implements RailMessage {}

    /** Asks for nothing but the acknowledgement, which shows that the peer's loop is running. */
    record Ping() implements RailMessage {}

    /** The sender has bulk traffic, wants so many links on each port, and may have a port with room for one more. */
    record Demand(int queuePairs, boolean hasRoom) implements RailMessage {}

    /** The server has built its end of a new rail. {@code replaces} is another rail, or -1. */
    record Offer(int rail, int replaces, ByteBuffer address) implements RailMessage {}

    /** The client has built its end, and joined it to the server's. */
    record Answer(int rail, ByteBuffer address) implements RailMessage {}

    /** The sender's frames on a rail are late, so the receiver's probably are too. */
    record Late(int rail) implements RailMessage {}

    /** The client finds a rail's path slow or lossy. */
    record Replace(int rail) implements RailMessage {}

    /** The sender cannot build, or has closed, its end of a rail. */
    record Down(int rail, LaneException.Reason reason, String text) implements RailMessage {}
}
