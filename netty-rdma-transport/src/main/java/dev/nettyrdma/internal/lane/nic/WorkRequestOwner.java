package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.link.LaneException;
import org.jspecify.annotations.Nullable;

/** What a send request was posted for: a frame, or a part of a transfer. */
public interface WorkRequestOwner {
    /** The adapter no longer touches the request's memory. Called once for each request, with null for success. */
    void onAdapterDone(@Nullable LaneException failure);
}
