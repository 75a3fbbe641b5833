package dev.nettyrdma.differential;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Traffic;
import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import java.net.InetAddress;
import java.net.SocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/**
 * Other connections on the trunk that scripts run on. Some echo a little in each step, and one is stuck behind a paused
 * reader. A script must not notice them, nor they the script.
 */
final class Neighbours {
    private static final int ECHOING = 3;
    private static final int STEP_BYTES = 100;

    private record Neighbour(RdmaSocketChannel channel, Traffic traffic, Checker checker) {}

    private final List<Neighbour> echoing = new ArrayList<>();
    private final Lane lane;
    private long sentBytes;

    Neighbours(Lane lane, EventLoopGroup serverGroup, EventLoopGroup clientGroup) {
        this.lane = lane;
        SocketAddress echo = new ServerBootstrap()
                .group(serverGroup)
                .channel(RdmaServerSocketChannel.class)
                .childOption(ChannelOption.SO_SNDBUF, 64 << 10)
                .childHandler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel child) {
                        child.pipeline().addLast(new Echo());
                    }
                })
                .bind(InetAddress.getLoopbackAddress(), 0)
                .syncUninterruptibly()
                .channel()
                .localAddress();
        Bootstrap bootstrap = new Bootstrap()
                .group(clientGroup)
                .channel(RdmaSocketChannel.class)
                .option(RdmaChannelOption.LINGER, Duration.ZERO);
        for (int i = 0; i < ECHOING; i++) {
            Traffic traffic = new Traffic(i);
            Checker checker = new Checker(traffic);
            echoing.add(new Neighbour(connect(bootstrap, echo, checker), traffic, checker));
        }
        Traffic flood = new Traffic(ECHOING);
        Channel paused = connect(bootstrap.option(ChannelOption.AUTO_READ, false), echo, new Checker(flood));
        paused.writeAndFlush(flood.buffer(paused.alloc(), 0, 200 << 10)).syncUninterruptibly();
        // An echo comes after what was sent before it, so the flood has then come to rest.
        for (int i = 0; i < 10; i++) {
            send();
            check();
        }
    }

    private static RdmaSocketChannel connect(Bootstrap bootstrap, SocketAddress to, ChannelHandler handler) {
        return (RdmaSocketChannel)
                bootstrap.handler(handler).connect(to).syncUninterruptibly().channel();
    }

    void send() {
        for (Neighbour each : echoing) {
            each.channel.writeAndFlush(each.traffic.buffer(each.channel.alloc(), sentBytes, STEP_BYTES));
        }
        sentBytes += STEP_BYTES;
    }

    /** Waits for the echoes. */
    void check() {
        for (Neighbour each : echoing) {
            try {
                each.checker.awaitBytes(sentBytes);
            } catch (Exception | AssertionError e) {
                throw new Connection.Fault("a neighbour lost its echo: " + e);
            }
            if (each.channel.lane() != lane || !each.checker.switches.isEmpty()) {
                throw new Connection.Fault("a neighbour left its lane: " + each.checker.switches);
            }
        }
    }

    String trunk() {
        return echoing.getFirst().channel.laneDetails().get("trunk");
    }
}
