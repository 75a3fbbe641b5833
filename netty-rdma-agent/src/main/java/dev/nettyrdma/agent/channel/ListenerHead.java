package dev.nettyrdma.agent.channel;

import dev.nettyrdma.RdmaSocketChannel;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import java.io.IOException;

/** Gives each accepted connection a facade, before any handler sees it. */
final class ListenerHead extends Head {
    private final Transport transport;
    private final NettyConverter converter;

    ListenerHead(Transport transport, NettyConverter converter) {
        this.transport = transport;
        this.converter = converter;
    }

    @Override
    public void channelRead(ChannelHandlerContext ctx, Object message) {
        if (!(message instanceof RdmaSocketChannel accepted)) {
            ctx.fireChannelRead(message);
            return;
        }
        Channel child;
        try {
            child = transport.newChild(ctx.channel(), accepted, converter);
        } catch (IOException | ReflectiveOperationException | RuntimeException e) {
            accepted.unsafe().closeForcibly();
            ctx.fireExceptionCaught(new IOException("could not accept a connection", e));
            return;
        }
        ctx.fireChannelRead(child);
    }
}
