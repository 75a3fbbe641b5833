package dev.nettyrdma.agent.channel;

import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;

/** Stands in for the head of a facade's pipeline, for a few events. The application finds no new handler there. */
abstract class Head extends ChannelInboundHandlerAdapter {
    /** As Netty's own head does. */
    @Override
    public void channelActive(ChannelHandlerContext ctx) {
        ctx.fireChannelActive();
        if (ctx.channel().config().isAutoRead()) {
            ctx.channel().read();
        }
    }
}
