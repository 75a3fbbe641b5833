package dev.nettyrdma.examples.shuffle;

import dev.nettyrdma.RegionAccess;
import dev.nettyrdma.RegionToken;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import java.lang.foreign.MemorySegment;

/** Exposes the file and says so. It takes no part in the fetches, and closing the channel revokes the region. */
final class BlockServer extends SimpleChannelInboundHandler<ByteBuf> {
    private final MemorySegment file;
    private final Index index;

    BlockServer(MemorySegment file, Index index) {
        this.file = file;
        this.index = index;
    }

    @Override
    public void channelActive(ChannelHandlerContext ctx) {
        RegionToken token =
                BlockFetcher.rdma(ctx.channel()).expose(file, RegionAccess.READ).token();
        ByteBuf message = index.writeTo(token.writeTo(ctx.alloc().buffer().writeInt(0)));
        ctx.writeAndFlush(message.setInt(0, message.readableBytes() - Integer.BYTES));
    }

    @Override
    protected void channelRead0(ChannelHandlerContext ctx, ByteBuf unexpected) {
        ctx.close();
    }

    @Override
    public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
        if (event instanceof ChannelInputShutdownEvent) {
            ctx.close();
        }
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
        ctx.close();
    }
}
