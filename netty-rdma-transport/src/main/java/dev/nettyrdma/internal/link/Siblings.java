package dev.nettyrdma.internal.link;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The links that a trunk has when it wants another.
 *
 * @param ports the {@link Link#port} of each link that is to stay
 * @param queuePairs how many links a port may have
 * @param replaced the port of the link that the new one replaces, if any
 * @param lostLately whether the trunk has lately lost a link, whose port may be back
 */
public record Siblings(
        List<String> ports, int queuePairs, @Nullable String replaced, boolean lostLately) {}
