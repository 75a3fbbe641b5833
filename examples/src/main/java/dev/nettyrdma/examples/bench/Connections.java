package dev.nettyrdma.examples.bench;

import dev.nettyrdma.examples.echo.PingHandler;
import dev.nettyrdma.examples.echo.RoundTripTimer;
import dev.nettyrdma.examples.echo.RoundTrips;
import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.net.Progress;
import dev.nettyrdma.examples.worker.Warmup;
import io.netty.bootstrap.Bootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.SocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** What connections cost: to open, and to leave idle. */
final class Connections {
    /** Keeps the sockets in TIME_WAIT well below the number of local ports. */
    private static final int MAX_CONNECTS = 5000;
    /** Each idle connection first carries this both ways, so that it has memory to give back. */
    private static final int FIRST_MESSAGE_BYTES = 64 * 1024;

    private Connections() {}

    static RoundTrips connectToFirstByte(NettyPair pair, Duration pause, Duration duration) throws IOException {
        return pair.trial(1, () -> dial(pair, pair.listen(false), pause, duration));
    }

    private static RoundTrips dial(NettyPair pair, SocketAddress echo, Duration pause, Duration duration)
            throws IOException {
        return pair.onLane(pair.client().call(side -> {
            RoundTripTimer timer = new RoundTripTimer(Duration.ZERO, duration, MAX_CONNECTS);
            Dialer dialer = new Dialer(side.node(), echo, timer, pause);
            side.node().group().execute(dialer::dial);
            return dialer.progress.await();
        }));
    }

    /** Needs JVMs that have never had many connections: freed memory would be used again, and go uncounted. */
    static Map<Metric, Double> idle(NettyPair pair, List<Integer> counts, Duration duration, Duration settle)
            throws IOException {
        return pair.trial(1, () -> {
            SocketAddress echo = pair.listen(false);
            // Warms up the JIT and the allocator's pools, whose growth is no connection's cost.
            pair.client().run(side -> {
                Load.pings(FIRST_MESSAGE_BYTES, Duration.ZERO)
                        .start(side.node(), echo, duration)
                        .await();
            });
            Warmup.of(pair.workers()).run(Warmup.MAX_TRIALS / 4, () -> dial(pair, echo, Duration.ZERO, duration));
            Map<Metric, Double> values = new LinkedHashMap<>();
            values.put(Metric.roundTripBeside(0), warmRoundTripMicros(pair, echo, duration));
            long clientBytes = pair.client().call(_ -> footprintBytes());
            long serverBytes = pair.server().call(_ -> footprintBytes());

            int open = 0;
            for (int count : counts) {
                int more = count - open;
                open = count;
                for (String lane : pair.client().call(side -> openIdle(side.node(), echo, more))) {
                    pair.requireLane(lane);
                }
                long settledNs = System.nanoTime() + settle.toNanos();
                values.put(Metric.roundTripBeside(count), warmRoundTripMicros(pair, echo, duration));
                LockSupport.parkNanos(settledNs - System.nanoTime());
                long growth = Math.max(
                        pair.client().call(_ -> footprintBytes()) - clientBytes,
                        pair.server().call(_ -> footprintBytes()) - serverBytes);
                values.put(Metric.residentAmong(count), growth / 1024.0 / count);
            }
            return values;
        });
    }

    private static double warmRoundTripMicros(NettyPair pair, SocketAddress echo, Duration duration)
            throws IOException {
        Warmup.of(pair.workers()).run(Warmup.MAX_TRIALS, () -> pair.roundTrips(echo, duration));
        return pair.roundTrips(echo, duration).micros(50);
    }

    /** Returns the lanes that the connections took. */
    private static List<String> openIdle(Node node, SocketAddress echo, int count)
            throws IOException, InterruptedException {
        RoundTripTimer once = new RoundTripTimer(Duration.ZERO, Duration.ZERO);
        String[] lanes = new String[count];
        for (int i = 0; i < count; i++) {
            PingHandler ping = new PingHandler(FIRST_MESSAGE_BYTES, once, Duration.ZERO);
            Channel channel = node.connect(echo, ping);
            lanes[i] = ping.progress().await().lane();
            channel.pipeline().remove(ping);
        }
        return List.of(lanes);
    }

    /** The heap is resident from the start, so growth is that of the resident set plus that of the live heap. */
    private static long footprintBytes() throws IOException {
        System.gc();
        long liveHeap = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
        for (String line : Files.readAllLines(Path.of("/proc/self/smaps_rollup"))) {
            if (line.startsWith("Rss:")) {
                return liveHeap + 1024 * Long.parseLong(line.replaceAll("\\D", ""));
            }
        }
        throw new IOException("no Rss line in /proc/self/smaps_rollup");
    }

    /** Connects, waits for the echo of one byte, closes, and repeats, all on the event loop. */
    private static final class Dialer {
        private final Progress<RoundTrips> progress = new Progress<>();
        private final Bootstrap bootstrap;
        private final RoundTripTimer timer;
        private final long pauseNs;

        Dialer(Node node, SocketAddress echo, RoundTripTimer timer, Duration pause) {
            pauseNs = pause.toNanos();
            bootstrap = node.bootstrap().remoteAddress(echo);
            this.timer = timer;
        }

        void dial() {
            timer.sent();
            bootstrap.handler(new FirstByte()).connect().addListener(connect -> {
                if (!connect.isSuccess()) {
                    progress.fail(connect.cause());
                }
            });
        }

        private final class FirstByte extends SimpleChannelInboundHandler<ByteBuf> {
            @Override
            public void channelActive(ChannelHandlerContext ctx) {
                ctx.writeAndFlush(ctx.alloc().ioBuffer(1).writeByte(1), ctx.voidPromise());
            }

            @Override
            protected void channelRead0(ChannelHandlerContext ctx, ByteBuf echo) {
                progress.advance();
                if (timer.received()) {
                    ctx.close()
                            .addListener(
                                    _ -> ctx.executor().schedule(Dialer.this::dial, pauseNs, TimeUnit.NANOSECONDS));
                } else {
                    progress.finish(timer.result(Node.laneOf(ctx.channel())));
                }
            }

            @Override
            public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
                progress.fail(cause);
            }
        }
    }
}
