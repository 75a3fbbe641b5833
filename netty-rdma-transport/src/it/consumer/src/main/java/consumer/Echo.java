package consumer;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.nettyrdma.Rdma;
import dev.nettyrdma.RdmaIoHandler;
import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.RdmaSocketChannel;
import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.SimpleChannelInboundHandler;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** Prints one line: what came back and on which lane, or why the transport is unavailable. */
public final class Echo {
    private Echo() {}

    public static void main(String[] args) throws Exception {
        if (!Rdma.isAvailable()) {
            System.out.println("unavailable: " + Rdma.unavailabilityCause());
            return;
        }
        EventLoopGroup group = new MultiThreadIoEventLoopGroup(2, RdmaIoHandler.newFactory());
        try {
            Channel listener = new ServerBootstrap()
                    .group(group)
                    .channel(RdmaServerSocketChannel.class)
                    .childHandler(new ChannelInboundHandlerAdapter() {
                        @Override
                        public void channelRead(ChannelHandlerContext ctx, Object msg) {
                            ctx.writeAndFlush(msg);
                        }
                    })
                    .bind("127.0.0.1", 0)
                    .sync()
                    .channel();
            CompletableFuture<String> echo = new CompletableFuture<>();
            RdmaSocketChannel client = (RdmaSocketChannel) new Bootstrap()
                    .group(group)
                    .channel(RdmaSocketChannel.class)
                    .handler(new SimpleChannelInboundHandler<ByteBuf>() {
                        @Override
                        protected void channelRead0(ChannelHandlerContext ctx, ByteBuf data) {
                            echo.complete(data.toString(US_ASCII));
                        }
                    })
                    .connect(listener.localAddress())
                    .sync()
                    .channel();
            client.writeAndFlush(Unpooled.copiedBuffer("hello", US_ASCII));
            System.out.println(echo.get(30, TimeUnit.SECONDS) + " on " + client.lane());
        } finally {
            group.shutdownGracefully(0, 5, TimeUnit.SECONDS).sync();
        }
    }
}
