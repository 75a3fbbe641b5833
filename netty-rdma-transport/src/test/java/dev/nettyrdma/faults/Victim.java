package dev.nettyrdma.faults;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.EventLoopGroup;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** A process that lives through one connection, and prints each stage as it enters it, so that it can be killed there. */
final class Victim {
    static final int HALF_BYTES = 3 << 20;
    static final long SEED = 61;

    enum Stage {
        CONNECTING,
        STREAMING,
        SWITCHING,
        CLOSING,
        CLOSED
    }

    private Victim() {}

    /** Takes the first lane, and the port to dial or 0 to listen. It ends with its standard input. */
    public static void main(String[] arguments) throws Exception {
        Lane lane = Lane.valueOf(arguments[0]);
        int port = Integer.parseInt(arguments[1]);
        Thread.ofPlatform().start(Victim::exitWithInput);
        Traffic traffic = new Traffic(SEED);
        Checker checker = new Checker(traffic);
        EventLoopGroup group = Rig.group(List.of("lanes=" + (lane == Lane.SHM ? "shm,tcp" : "tcp,shm")));
        RdmaSocketChannel channel = port == 0 ? accept(group, checker) : dial(group, port, checker);

        System.out.println(Stage.STREAMING);
        channel.writeAndFlush(traffic.buffer(channel.alloc(), 0, HALF_BYTES)).sync();
        ChannelFuture written = channel.writeAndFlush(traffic.buffer(channel.alloc(), HALF_BYTES, HALF_BYTES));
        System.out.println(Stage.SWITCHING);
        channel.switchLane(lane == Lane.SHM ? Lane.TCP : Lane.SHM).sync();
        written.sync();
        System.out.println(Stage.CLOSING);
        channel.shutdownOutput().sync();
        channel.close().sync();
        System.out.println(Stage.CLOSED);
    }

    private static RdmaSocketChannel dial(EventLoopGroup group, int port, Checker checker) throws InterruptedException {
        Channel channel = new Bootstrap()
                .group(group)
                .channel(RdmaSocketChannel.class)
                .handler(checker)
                .register()
                .sync()
                .channel();
        System.out.println(Stage.CONNECTING);
        channel.connect(new InetSocketAddress(Rig.serverAddress(), port)).sync();
        return (RdmaSocketChannel) channel;
    }

    private static RdmaSocketChannel accept(EventLoopGroup group, Checker checker) throws InterruptedException {
        CompletableFuture<RdmaSocketChannel> accepted = new CompletableFuture<>();
        Channel listener = new ServerBootstrap()
                .group(group)
                .channel(RdmaServerSocketChannel.class)
                .childHandler(Rig.initializer(child -> {
                    child.pipeline().addLast(checker);
                    accepted.complete(child);
                }))
                .bind(Rig.serverAddress(), 0)
                .sync()
                .channel();
        System.out.println(Stage.CONNECTING + " " + ((InetSocketAddress) listener.localAddress()).getPort());
        return accepted.join();
    }

    private static void exitWithInput() {
        try {
            System.in.readAllBytes();
        } catch (IOException e) {
            System.exit(1);
        }
        System.exit(0);
    }
}
