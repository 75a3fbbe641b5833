package dev.nettyrdma.internal.netty;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.channel.Channel;
import io.netty.channel.RecvByteBufAllocator;
import io.netty.channel.unix.PreferredDirectByteBufAllocator;
import io.netty.channel.unix.UnixChannelUtil;
import io.netty.util.AttributeKey;
import io.netty.util.internal.PlatformDependent;

/** Small facts and helpers for which Netty has no stable API. */
public final class NettyInternals {
    private static final String DNS_ATTRIBUTE = "io.netty.resolver.dns.pipeline";

    private NettyInternals() {}

    /** Returns the JVM's limit on direct memory. */
    public static long maxDirectMemoryBytes() {
        return PlatformDependent.maxDirectMemory();
    }

    /** Whether Netty's resolver made this channel for a TCP query. Frameworks give the resolver their channel class. */
    public static boolean isDnsQuery(Channel channel) {
        // The resolver fails if the key was created before it asks, so do not create it here.
        return AttributeKey.exists(DNS_ATTRIBUTE) && channel.hasAttr(AttributeKey.valueOf(DNS_ATTRIBUTE));
    }

    @SuppressWarnings("deprecation") // The handle's type; Netty has no other way to it.
    public static RecvByteBufAllocator.Handle recvBufAllocHandle(Channel channel) {
        return channel.unsafe().recvBufAllocHandle();
    }

    /** Closes a channel from its loop without going through its pipeline, as a transport does when the input ends. */
    public static void close(Channel channel) {
        channel.unsafe().close(channel.unsafe().voidPromise());
    }

    /** Whether epoll copies such a buffer in {@code write()}, so that applications may reuse it at once. */
    public static boolean isCopiedOnWrite(ByteBuf buffer) {
        return UnixChannelUtil.isBufferCopyNeededForWrite(buffer);
    }

    /** Returns a view of the allocator whose I/O buffers are always direct, as epoll gives to a receive handle. */
    public static ByteBufAllocator preferDirect(ByteBufAllocator allocator) {
        PreferredDirectByteBufAllocator view = new PreferredDirectByteBufAllocator();
        view.updateAllocator(allocator);
        return view;
    }
}
