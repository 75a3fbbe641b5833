package dev.nettyrdma.examples.bw;

import dev.nettyrdma.examples.net.Payload;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import java.io.IOException;

/** The server's side of {@link BwProtocol}. The channel must allow half closure. */
public final class SinkHandler extends ChannelInboundHandlerAdapter {
    private final ByteBuf header =
            Unpooled.wrappedBuffer(new byte[BwProtocol.HEADER_BYTES]).clear();
    private boolean verify;
    private long seed;
    private long receivedBytes;
    private long firstWrongOffset = BwProtocol.INTACT;

    @SuppressWarnings("UnusedVariable") // see Payload.read
    private int sum;

    @Override
    public void channelRead(ChannelHandlerContext ctx, Object msg) {
        ByteBuf data = (ByteBuf) msg;
        if (header.isWritable()) {
            readHeader(ctx, data);
        }
        if (!verify) {
            sum += Payload.read(data);
        } else if (firstWrongOffset == BwProtocol.INTACT) {
            firstWrongOffset = BwProtocol.check(data, seed, receivedBytes);
        }
        receivedBytes += data.readableBytes();
        data.release();
    }

    private void readHeader(ChannelHandlerContext ctx, ByteBuf data) {
        header.writeBytes(data, Math.min(header.writableBytes(), data.readableBytes()));
        if (header.isWritable()) {
            return;
        }
        if (header.readInt() != BwProtocol.HEADER_MAGIC) {
            ctx.pipeline().fireExceptionCaught(new IOException("not a bw client"));
            return;
        }
        verify = header.readBoolean();
        seed = header.readLong();
    }

    @Override
    public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
        if (event instanceof ChannelInputShutdownEvent) {
            ByteBuf receipt = ctx.alloc()
                    .buffer(BwProtocol.RECEIPT_BYTES)
                    .writeInt(BwProtocol.RECEIPT_MAGIC)
                    .writeLong(receivedBytes)
                    .writeLong(firstWrongOffset);
            ctx.writeAndFlush(receipt).addListener(ChannelFutureListener.CLOSE);
        }
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
        ctx.close();
    }
}
