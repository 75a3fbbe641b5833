package dev.nettyrdma.internal.link;

import dev.nettyrdma.internal.stats.Counters;
import org.jspecify.annotations.Nullable;

/** One stream's use of a trunk's {@link Link}s, which other streams may share. */
public interface StreamLink extends FrameSink {
    /** The peer has every byte of the stream before {@code position}. */
    void onPeerReceived(long position);

    /** See {@link Link#needsAcks}. */
    boolean needsAcks();

    /** Whether the link takes no frames for now, and not just because it is busy: the peer's loop is not running. */
    boolean isStalled();

    /** Whether the trunk has had several links, so that frames may overtake each other. */
    boolean mayReorder();

    /** More has come early than the stream can hold. The stream leaves the trunk, so the peer sends it all again. */
    void onOverflow();

    /** Returns the counters of the link whose frame was last claimed, or is arriving. */
    Counters counters();

    /** Returns null unless the lane has adapters. */
    @Nullable
    StreamAccess direct();
}
