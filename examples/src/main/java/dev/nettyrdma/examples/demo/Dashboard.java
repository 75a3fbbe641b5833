package dev.nettyrdma.examples.demo;

import dev.nettyrdma.Lane;
import dev.nettyrdma.Rdma;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.examples.cli.Errors;
import dev.nettyrdma.examples.echo.EchoHandler;
import dev.nettyrdma.examples.metrics.MetricsServer;
import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.net.Transport;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelInitializer;
import java.io.IOException;
import java.io.PrintWriter;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Gives the live page something to show: echo clients that come and go, on every lane that works here. */
final class Dashboard {
    private static final List<Lane> LANES = List.of(Lane.SHM, Lane.RC, Lane.SRD, Lane.TCP);

    private Dashboard() {}

    /** Runs until Ctrl-C. Both ends are in this process, so one page shows them both. */
    static void run(InetSocketAddress metricsAddress, PrintWriter out) throws IOException, InterruptedException {
        try (Node node = new Node(Transport.RDMA, LANES, 2);
                MetricsServer metrics = new MetricsServer(metricsAddress)) {
            List<Lane> lanes =
                    new ArrayList<>(LANES.stream().filter(Rdma::isAvailable).toList());
            Map<Lane, SocketAddress> servers = new EnumMap<>(Lane.class);
            for (Lane lane : lanes) {
                servers.put(lane, listen(node, lane));
            }
            out.println("Echo clients come and go on lanes " + lanes + ", at a set pace, until Ctrl-C.");
            out.println(metrics.announcement());
            for (int second = 0; !lanes.isEmpty(); second++) {
                for (Lane lane : List.copyOf(lanes)) {
                    if (node.group().isShuttingDown()) {
                        return;
                    }
                    // Some build a link of their own, so that the meters of building one have something to show.
                    ChannelFuture connected = node.bootstrap()
                            .option(RdmaChannelOption.SHARE_LINKS, second % 4 != 3)
                            .handler(new PacedClient(lifeOf(lane, second)))
                            .connect(Objects.requireNonNull(servers.get(lane)));
                    if (!connected.await().isSuccess() && !Errors.jvmIsExiting()) {
                        out.println("leaving out " + lane + ": " + Errors.describe(connected.cause()));
                        lanes.remove(lane);
                    }
                }
                Thread.sleep(1000);
            }
            throw new IOException("no lane works here; see the info command");
        }
    }

    /** Each server allows one lane and the clients ask for all, so the better lanes show up as fallbacks. */
    private static SocketAddress listen(Node node, Lane lane) throws InterruptedException {
        return new ServerBootstrap()
                .group(node.group())
                .channel(RdmaServerSocketChannel.class)
                .option(RdmaChannelOption.LANES, List.of(lane))
                .childHandler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        channel.pipeline().addLast(new EchoHandler());
                    }
                })
                .bind("127.0.0.1", 0)
                .sync()
                .channel()
                .localAddress();
    }

    /** From 1.5 to 7.5 seconds, in a wave that is out of step with the other lanes'. */
    private static Duration lifeOf(Lane lane, int second) {
        return Duration.ofMillis(Math.round(4500 + 3000 * Math.sin(second / 6.0 + lane.ordinal())));
    }
}
