package dev.nettyrdma.promises;

import static dev.nettyrdma.promises.Bytes.direct;
import static dev.nettyrdma.promises.Bytes.random;

import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Baseline;
import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoop;
import io.netty.channel.socket.SocketChannel;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/** A server loop and a client loop on one transport. Closing it ends both and fails if anything is left over. */
final class Loops implements AutoCloseable {
    static final InetAddress LOOPBACK = InetAddress.ofLiteral("127.0.0.1");

    final EventLoop serverLoop;
    final EventLoop clientLoop;
    final ServerBootstrap server;
    final Bootstrap client;

    private final Baseline baseline = Baseline.now();
    private final Transport transport;

    Loops(Transport transport, String... settings) {
        this.transport = transport;
        serverLoop = transport.newLoop(settings).next();
        clientLoop = transport.newLoop(settings).next();
        server = transport.server(serverLoop);
        client = transport.client(clientLoop);
    }

    InetSocketAddress listen(Supplier<ChannelHandler> handlers) throws InterruptedException {
        ChannelFuture bound = server.clone()
                .childHandler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel child) {
                        child.pipeline().addLast(handlers.get());
                    }
                })
                .bind(LOOPBACK, 0);
        Await.result(bound);
        return (InetSocketAddress) bound.channel().localAddress();
    }

    ChannelFuture dial(InetSocketAddress address, ChannelHandler handler) {
        return client.clone().handler(handler).connect(address);
    }

    /** Connects, and checks the lane. */
    SocketChannel connect(InetSocketAddress address, ChannelHandler handler) throws InterruptedException {
        ChannelFuture connected = dial(address, handler);
        Await.result(connected);
        transport.assertCarries(connected.channel());
        return (SocketChannel) connected.channel();
    }

    /** Returns the client's end of a new connection, once both ends are active. */
    SocketChannel connect(Sink near, Sink far) throws InterruptedException {
        SocketChannel channel = connect(listen(() -> far), near);
        transport.assertCarries(far.channel());
        return channel;
    }

    SocketChannel connectTo(Sink far) throws InterruptedException {
        return connect(new Sink(), far);
    }

    /** Runs the steps as one task of the client's loop. */
    void onClientLoop(Runnable steps) throws InterruptedException {
        Await.result(clientLoop.submit(steps));
    }

    /** Checks that both loops still serve a new connection. */
    void assertServing() throws Exception {
        Sink far = new Sink();
        connectTo(far).writeAndFlush(direct(random(100))).addListener(ChannelFutureListener.CLOSE);
        far.awaitCleanEnd(random(100));
    }

    @Override
    public void close() {
        try {
            clientLoop.shutdownGracefully(0, 0, TimeUnit.SECONDS);
            Await.result(serverLoop.shutdownGracefully(0, 0, TimeUnit.SECONDS));
            Await.result(clientLoop.terminationFuture());
            baseline.awaitReturn();
        } catch (Exception e) {
            throw new AssertionError(e);
        }
    }
}
