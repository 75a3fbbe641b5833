package dev.nettyrdma.internal.link;

import dev.nettyrdma.internal.settings.Setting;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Builds links of one lane. What links share lives in {@link dev.nettyrdma.internal.loop.Loop#local}. */
@FunctionalInterface
public interface LaneProvider {
    /** The last, quick step in building one link. Call one of its methods, once, on the loop. */
    @FunctionalInterface
    interface Prepared {
        /** On failure nothing is left allocated. */
        Link open(LinkOwner owner) throws LaneException;

        default void discard() {}
    }

    /**
     * Does the slow steps in building this end of a link, off the loop. The result completes on the loop, perhaps at
     * once, and fails with a {@link LaneException}.
     *
     * @param offer null on the server, which goes first; on the client, the server's untrusted {@link Link#address()}
     */
    CompletableFuture<Prepared> prepare(LinkSite site, byte @Nullable [] offer);

    /** On the server: returns why a link is sure to fail, because every path to the peer lately has; or null. */
    default @Nullable LaneException knownFailure(LinkSite site) {
        return null;
    }

    /** After a link could not be built: whether a pair of ports is left that has not failed, for this offer if any. */
    default boolean hasUntriedPath(LinkSite site, byte @Nullable [] offer) {
        return false;
    }

    /** Whether a port has room for another link beside the site's {@link LinkSite#siblings}. */
    default boolean hasSparePath(LinkSite site) {
        return false;
    }

    /** Returns the settings of a channel that shape a link. Only channels that agree on them share one. */
    default List<Setting<?>> settings() {
        return List.of();
    }
}
