package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.internal.link.Link;
import org.jspecify.annotations.Nullable;

/** The connection that a {@link Trunk} carries, as the trunk sees it. No call runs user code. */
public interface TrunkListener {
    /** See {@link LinkOwner#onFrame}. */
    void onFrame(Link link, long frame, int length);

    /** The current link can take frames again. */
    void onWritable();

    /** Writes the header of a frame that proves a new link. */
    void writeProbe(long frame);

    /** {@link Trunk#sink} has changed. {@code event} is null unless the lane did too. */
    void onSinkChanged(@Nullable LaneSwitchEvent event);

    /** The server has chosen a lane. {@code fallenBack} says that it is TCP although the client prefers another. */
    void onCommitted(boolean fallenBack);
}
