package dev.nettyrdma.examples.bench;

import dev.nettyrdma.examples.echo.RoundTrips;
import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.net.Payload;
import dev.nettyrdma.examples.net.Progress;
import dev.nettyrdma.examples.worker.Worker;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.io.IOException;
import java.net.SocketAddress;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.TimeUnit;
import org.HdrHistogram.Histogram;

/**
 * Sends requests at random times, whether or not the earlier ones have been answered. Each is timed from when it was
 * due, so a late start counts.
 */
final class RandomArrivals extends ChannelInboundHandlerAdapter implements AutoCloseable {
    static final List<Integer> RATES = List.of(1000, 10_000);

    private final Progress<RoundTrips> progress = new Progress<>();
    private final Histogram timesNs = new Histogram(3);
    private final ArrayDeque<Long> dueNs = new ArrayDeque<>();
    private final SplittableRandom random = new SplittableRandom();
    private final double meanGapNs;
    private final long durationNs;
    private ByteBuf message = Unpooled.EMPTY_BUFFER;
    private long startNs;
    private long nextNs;
    private int arrivedBytes;

    private RandomArrivals(int perSecond, Duration duration) {
        meanGapNs = 1e9 / perSecond;
        durationNs = duration.toNanos();
    }

    static Map<Metric, Double> measure(NettyPair pair, Duration duration) throws IOException {
        Duration margin = duration.dividedBy(8);
        Duration window = duration.minus(margin.multipliedBy(3));
        Map<Metric, Double> values = new LinkedHashMap<>();
        for (int rate : RATES) {
            pair.trial(1, () -> {
                SocketAddress echo = pair.listen(false);
                pair.client().run(side -> side.node().connect(echo, side.own(new RandomArrivals(rate, duration))));
                Worker.Call<LoopUsage> usage = side -> LoopUsage.measure(side.node(), () -> 0, margin, window);
                Worker.Reply<LoopUsage> server = pair.server().start(usage);
                double cores = pair.client().call(usage).cores() + server.get().cores();
                RoundTrips trips = pair.onLane(pair.client()
                        .call(side -> side.last(RandomArrivals.class).progress.await()));
                values.put(Metric.paced(rate, "50"), trips.micros(50));
                values.put(Metric.paced(rate, "99"), trips.micros(99));
                values.put(Metric.pacedCpu(rate), 100 * cores);
                return values;
            });
        }
        return values;
    }

    @Override
    public void channelActive(ChannelHandlerContext ctx) {
        message = Payload.allocate(Contender.PING_BYTES);
        startNs = System.nanoTime();
        nextNs = startNs;
        sendDue(ctx);
    }

    private void sendDue(ChannelHandlerContext ctx) {
        while (!isOver() && nextNs - System.nanoTime() <= 0) {
            dueNs.add(nextNs);
            nextNs += (long) (meanGapNs * random.nextExponential());
            ctx.writeAndFlush(message.retainedSlice(), ctx.voidPromise());
        }
        if (!isOver()) {
            ctx.executor().schedule(() -> sendDue(ctx), nextNs - System.nanoTime(), TimeUnit.NANOSECONDS);
        }
    }

    private boolean isOver() {
        return nextNs - startNs >= durationNs;
    }

    @Override
    public void channelRead(ChannelHandlerContext ctx, Object msg) {
        ByteBuf bytes = (ByteBuf) msg;
        arrivedBytes += bytes.readableBytes();
        bytes.release();
        long nowNs = System.nanoTime();
        for (; arrivedBytes >= Contender.PING_BYTES; arrivedBytes -= Contender.PING_BYTES) {
            timesNs.recordValue(nowNs - dueNs.remove());
            progress.advance();
        }
        if (isOver() && dueNs.isEmpty()) {
            progress.finish(new RoundTrips(Node.laneOf(ctx.channel()), timesNs, nowNs - startNs));
        }
    }

    @Override
    public void channelInactive(ChannelHandlerContext ctx) {
        progress.fail(new IOException("the server closed the connection"));
    }

    @Override
    public void handlerRemoved(ChannelHandlerContext ctx) {
        message.release();
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
        progress.fail(cause);
    }

    @Override
    public void close() {
        progress.fail(new IOException("the trial has ended"));
    }
}
