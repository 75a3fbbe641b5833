package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.link.StreamLink;
import org.jspecify.annotations.Nullable;

/** The connection that a {@link Route} carries, as the route sees it. No call runs user code. */
public interface RouteListener {
    /** See {@link LinkOwner#onFrame}. */
    void onFrame(StreamLink link, long frame, int length);

    /** The current link can take frames again. */
    void onWritable();

    /** Writes the header of a frame that proves a new link. */
    void writeProbe(long frame, long nonce);

    /** {@link Route#sink} has changed. {@code event} is null unless the lane did too. */
    void onSinkChanged(@Nullable LaneSwitchEvent event);

    /** The trunk's rails have changed, and perhaps {@link Route#sink}. If one was {@code lost}, so may frames be. */
    void onRailsChanged(boolean lost);

    void send(Control message);

    /** The server has chosen a lane. {@code fallenBack} says that it is TCP although the client prefers another. */
    void onCommitted(boolean fallenBack);
}
