package dev.nettyrdma.internal.link;

import org.jspecify.annotations.Nullable;

/** Builds links of one lane. What links share lives in {@link dev.nettyrdma.internal.loop.Loop#local}. */
@FunctionalInterface
public interface LaneProvider {
    /**
     * Builds this end of a link, on the owner's loop. On failure nothing is left allocated.
     *
     * @param offer null on the server, which goes first; on the client, the server's untrusted {@link Link#address()}
     */
    Link open(LinkOwner owner, byte @Nullable [] offer) throws LaneException;
}
