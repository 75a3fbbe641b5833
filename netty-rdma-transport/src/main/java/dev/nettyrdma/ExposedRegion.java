package dev.nettyrdma;

import io.netty.channel.ChannelFuture;

/**
 * Memory that a channel's peer may read or write, until it is revoked, its arena is closed or the channel closes.
 * Thread-safe.
 *
 * @see RdmaSocketChannel#expose
 */
public final class ExposedRegion {
    private final RegionToken token;
    private final Runnable revoke;
    private final ChannelFuture revoked;

    ExposedRegion(RegionToken token, Runnable revoke, ChannelFuture revoked) {
        this.token = token;
        this.revoke = revoke;
        this.revoked = revoked;
    }

    /** Returns what the peer needs to use the region. */
    public RegionToken token() {
        return token;
    }

    /** Ends the peer's access. Once the future has completed, neither the peer nor an adapter touches the memory. */
    public ChannelFuture revoke() {
        revoke.run();
        return revoked;
    }
}
