import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.channel.socket.nio.NioSocketChannel;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;

/**
 * Echoes over NIO for some milliseconds, on any Netty from 4.1 on: {@code MILLIS [PORT [COPIES]]}. Each copy runs in a
 * class loader that cannot see the application class path.
 */
public final class App {
    public static void main(String[] arguments) throws Exception {
        int port = arguments.length > 1 ? Integer.parseInt(arguments[1]) : 9000;
        for (int copy = 0; arguments.length > 2 && copy < Integer.parseInt(arguments[2]); copy++) {
            List<URL> jars = new ArrayList<>();
            for (String entry : System.getProperty("java.class.path").split(":")) {
                jars.add(Path.of(entry).toUri().toURL());
            }
            new URLClassLoader(jars.toArray(new URL[0]), null)
                    .loadClass("App")
                    .getMethod("main", String[].class)
                    .invoke(null, (Object) new String[] {arguments[0], "" + (port + copy)});
        }
        if (arguments.length <= 2) {
            echo(Long.parseLong(arguments[0]), port);
        }
    }

    private static void echo(long millis, int port) throws Exception {
        EventLoopGroup group = new NioEventLoopGroup(2);
        Semaphore echoed = new Semaphore(0);
        new ServerBootstrap()
                .group(group)
                .channel(NioServerSocketChannel.class)
                .childHandler(new ChannelInboundHandlerAdapter() {
                    @Override
                    public void channelRead(ChannelHandlerContext ctx, Object message) {
                        ctx.writeAndFlush(message);
                    }
                })
                .bind("127.0.0.1", port)
                .sync();
        Channel client = new Bootstrap()
                .group(group)
                .channel(NioSocketChannel.class)
                .handler(new ChannelInboundHandlerAdapter() {
                    @Override
                    public void channelRead(ChannelHandlerContext ctx, Object message) {
                        echoed.release(((ByteBuf) message).readableBytes());
                        ((ByteBuf) message).release();
                    }
                })
                .connect("127.0.0.1", port)
                .sync()
                .channel();
        System.out.println("ready");
        // Until the time is up, or with a negative one, until a line of input comes.
        for (long startNs = System.nanoTime();
                millis < 0 ? System.in.available() == 0 : System.nanoTime() - startNs < millis * 1e6;
                Thread.sleep(1)) {
            client.writeAndFlush(Unpooled.wrappedBuffer(new byte[1000]));
            echoed.acquire(1000);
        }
        client.close().sync();
        group.shutdownGracefully(0, 0, java.util.concurrent.TimeUnit.SECONDS).sync();
        System.out.println("echoed");
    }
}
