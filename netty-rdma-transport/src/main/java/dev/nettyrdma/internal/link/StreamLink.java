package dev.nettyrdma.internal.link;

import dev.nettyrdma.internal.stats.Counters;
import org.jspecify.annotations.Nullable;

/** One stream's use of a {@link Link}, which other streams may share. */
public interface StreamLink extends FrameSink {
    /** The peer has every byte of the stream before {@code position}. */
    void onPeerReceived(long position);

    /** See {@link Link#needsAcks}. */
    boolean needsAcks();

    /** Whether the link takes no frames for now, and not just because it is busy: the peer's loop is not running. */
    boolean isStalled();

    /** See {@link Link#counters}. */
    Counters counters();

    /** See {@link Link#direct}. */
    @Nullable
    DirectAccess direct();
}
