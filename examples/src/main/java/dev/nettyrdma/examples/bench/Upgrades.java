package dev.nettyrdma.examples.bench;

import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.examples.echo.EchoHandler;
import dev.nettyrdma.examples.echo.RoundTripTimer;
import dev.nettyrdma.examples.echo.RoundTrips;
import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.net.Progress;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import java.io.IOException;
import java.net.SocketAddress;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;

/** How long a connection with {@code peers=auto} takes to reach its lane. */
final class Upgrades {
    private static final int BUSY_BYTES = 64 * 1024;
    private static final int MAX_CONNECTS = 1000;

    private Upgrades() {}

    static Map<Metric, Double> measure(NettyPair pair, Duration duration) throws IOException {
        return pair.trial(1, () -> {
            SocketAddress echo = pair.listen(false);
            Map<Metric, Double> values = new LinkedHashMap<>();
            for (int bytes : new int[] {0, BUSY_BYTES}) {
                RoundTrips times = pair.client().call(side -> connectInTurn(side.node(), echo, bytes, duration));
                Contender.requireLane(Lane.SHM, times.lane());
                for (int percentile : new int[] {50, 99}) {
                    String name = (bytes == 0 ? "idle" : "echoing 64 KiB") + ", p" + percentile;
                    values.put(new Metric(name, "ms"), times.micros(percentile) / 1000);
                }
            }
            return values;
        });
    }

    private static RoundTrips connectInTurn(Node node, SocketAddress echo, int bytes, Duration duration)
            throws IOException, InterruptedException {
        RoundTripTimer timer = new RoundTripTimer(Duration.ZERO, duration, MAX_CONNECTS);
        while (true) {
            Client client = new Client(bytes);
            timer.sent();
            Channel channel = node.connect(echo, client);
            Lane lane = client.moved.await();
            boolean more = timer.received();
            channel.close().await();
            if (!more || lane != Lane.SHM) {
                return timer.result(lane.name());
            }
        }
    }

    /** Keeps some bytes going back and forth until the lane changes. */
    private static final class Client extends EchoHandler {
        final Progress<Lane> moved = new Progress<>();
        private final int bytes;

        Client(int bytes) {
            this.bytes = bytes;
        }

        @Override
        public void channelActive(ChannelHandlerContext ctx) {
            ctx.writeAndFlush(ctx.alloc().ioBuffer(bytes).writeZero(bytes), ctx.voidPromise());
        }

        @Override
        public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
            if (event instanceof LaneSwitchEvent change) {
                moved.finish(change.to());
            }
        }
    }
}
