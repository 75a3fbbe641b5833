package dev.nettyrdma.internal.netty;

import dev.nettyrdma.internal.loop.Loop;
import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import io.netty.channel.IoEvent;
import io.netty.channel.IoEventLoop;
import io.netty.channel.IoHandle;
import io.netty.channel.IoRegistration;
import io.netty.util.concurrent.Future;
import org.jspecify.annotations.Nullable;

/** A channel's place on an event loop: it keeps the loop from being suspended, and lets it close the channel. */
public final class ChannelHandle implements IoHandle {
    private final Channel channel;
    private volatile @Nullable EventLoop joinedLoop;
    private @Nullable IoRegistration registration;

    public ChannelHandle(Channel channel) {
        this.channel = channel;
    }

    public static boolean fits(EventLoop eventLoop) {
        return eventLoop instanceof IoEventLoop io && io.isCompatible(ChannelHandle.class);
    }

    /** Joins the channel's event loop, from that loop's thread, where Netty answers at once. */
    public Loop join() {
        Future<IoRegistration> joined = ((IoEventLoop) channel.eventLoop()).register(this);
        registration = joined.syncUninterruptibly().getNow();
        joinedLoop = channel.eventLoop();
        return registration.attachment();
    }

    /** Thread-safe. */
    public boolean isJoined() {
        return joinedLoop != null;
    }

    /** Thread-safe, unlike asking the channel, whose event loop changes before it has joined the new one. */
    public boolean isOnThisThread() {
        EventLoop on = joinedLoop;
        return on != null && on.inEventLoop();
    }

    /** Returns null while the channel is on no loop. */
    public @Nullable Loop loop() {
        return registration == null ? null : registration.attachment();
    }

    public void leave() {
        if (registration != null) {
            registration.cancel();
            registration = null;
            joinedLoop = null;
        }
    }

    @Override
    public void handle(IoRegistration ignored, IoEvent event) {
        // Events reach the connection through the loop's watches and pollers.
    }

    @Override
    public void close() {
        NettyInternals.close(channel);
    }
}
