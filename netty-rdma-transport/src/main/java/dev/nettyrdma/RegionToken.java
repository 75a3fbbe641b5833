package dev.nettyrdma;

import io.netty.buffer.ByteBuf;

/**
 * Names an {@link ExposedRegion} to the peer of the channel that exposed it. Send it in your own protocol. It holds no
 * address or key, so it stays valid when the connection changes lane.
 *
 * @param id identifies the region on its connection
 * @param length the region's size in bytes
 */
public record RegionToken(long id, long length) {
    /** The size of a token on the wire. */
    public static final int BYTES = 2 * Long.BYTES;

    /** Reads a token that {@link #writeTo} wrote. */
    public static RegionToken readFrom(ByteBuf in) {
        return new RegionToken(in.readLong(), in.readLong());
    }

    /** Writes the token's {@value #BYTES} bytes, and returns {@code out}. */
    public ByteBuf writeTo(ByteBuf out) {
        return out.writeLong(id).writeLong(length);
    }
}
