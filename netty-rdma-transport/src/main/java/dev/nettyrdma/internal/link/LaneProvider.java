package dev.nettyrdma.internal.link;

import dev.nettyrdma.internal.settings.Setting;
import java.util.List;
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

    /** Returns the settings of a channel that shape a link. Only channels that agree on them share one. */
    default List<Setting<?>> settings() {
        return List.of();
    }
}
