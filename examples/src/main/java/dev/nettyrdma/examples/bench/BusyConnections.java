package dev.nettyrdma.examples.bench;

import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.net.Payload;
import dev.nettyrdma.examples.net.Progress;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.io.IOException;
import java.net.SocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** Many connections on one event loop, each with one message in flight to an echo server. */
final class BusyConnections implements AutoCloseable {
    static final List<Integer> SIZES = List.of(Contender.PING_BYTES, 16 * 1024);

    /** Fewer than a listener's backlog holds. */
    private static final int CONNECTS_AT_ONCE = 100;

    /** For each connection, so that its receive buffers have reached their size before the count starts. */
    private static final int LEAD_IN_ROUND_TRIPS = 4;

    private final Node node;
    private final SocketAddress echo;
    private final List<Pinger> pingers = new ArrayList<>();
    private final List<Channel> channels = new ArrayList<>();

    // One run. After it has begun, only the loop's thread uses these.
    private Progress<Double> progress = new Progress<>();
    private ByteBuf message = Unpooled.EMPTY_BUFFER;
    private boolean stopping;
    private int inFlight;
    private double perSecond;

    BusyConnections(Node node, SocketAddress echo) {
        this.node = node;
        this.echo = echo;
    }

    /** Measures each size at each number of connections, and the shared memory that they have mapped. */
    static Map<Metric, Double> sweep(NettyPair pair, List<Integer> counts, Duration duration) throws IOException {
        return pair.trial(1, () -> {
            begin(pair);
            Map<Metric, Double> values = new LinkedHashMap<>();
            for (int count : counts) {
                growTo(pair, count);
                for (int size : SIZES) {
                    values.put(Metric.busy(count, size), run(pair, size, duration.dividedBy(3), duration) / 1e3);
                }
                values.put(Metric.sharedWith(count), pair.client().call(_ -> mappedSharedBytes()) / (double) (1 << 20));
            }
            return values;
        });
    }

    /** Measures how long the connections take to open, and then their first period. The JVMs should be new. */
    static Map<Metric, Double> first(NettyPair pair, int count, Duration period) throws IOException {
        return pair.trial(1, () -> {
            begin(pair);
            Map<Metric, Double> values = new LinkedHashMap<>();
            values.put(Metric.opening(count), growTo(pair, count));
            values.put(
                    Metric.busy(count, Contender.PING_BYTES),
                    run(pair, Contender.PING_BYTES, Duration.ZERO, period) / 1e3);
            return values;
        });
    }

    /** Returns the milliseconds that so many connections take to open, after one that has opened the device. */
    static double openingMillis(NettyPair pair, int count) throws IOException {
        return pair.trial(1, () -> {
            begin(pair);
            growTo(pair, 1);
            return growTo(pair, 1 + count);
        });
    }

    private static void begin(NettyPair pair) throws IOException {
        SocketAddress echo = pair.listen(false);
        pair.client().run(side -> side.own(new BusyConnections(side.node(), echo)));
    }

    /** Returns the milliseconds that it took. */
    private static double growTo(NettyPair pair, int count) throws IOException {
        double millis =
                pair.client().call(side -> side.last(BusyConnections.class).open(count));
        requireLanes(pair);
        return millis;
    }

    private static double run(NettyPair pair, int size, Duration leadIn, Duration duration) throws IOException {
        double rate =
                pair.client().call(side -> side.last(BusyConnections.class).run(size, leadIn, duration));
        requireLanes(pair);
        return rate;
    }

    private static void requireLanes(NettyPair pair) throws IOException {
        for (String lane :
                pair.client().call(side -> side.last(BusyConnections.class).lanes())) {
            pair.requireLane(lane);
        }
    }

    private static long mappedSharedBytes() throws IOException {
        return Files.readAllLines(Path.of("/proc/self/maps")).stream()
                .filter(line -> line.contains("memfd:netty-rdma"))
                .map(line -> line.split("[- ]", 3))
                .mapToLong(range -> Long.parseUnsignedLong(range[1], 16) - Long.parseUnsignedLong(range[0], 16))
                .sum();
    }

    List<Channel> channels() {
        return channels;
    }

    List<String> lanes() {
        return channels.stream().map(Node::laneOf).distinct().toList();
    }

    /** Opens connections until there are {@code count}, and returns the milliseconds that it took. */
    double open(int count) throws IOException, InterruptedException {
        long startNs = System.nanoTime();
        while (channels.size() < count) {
            List<ChannelFuture> connects = new ArrayList<>();
            for (int left = Math.min(CONNECTS_AT_ONCE, count - channels.size()); left > 0; left--) {
                pingers.add(new Pinger());
                connects.add(node.bootstrap().handler(pingers.getLast()).connect(echo));
            }
            for (ChannelFuture connect : connects) {
                channels.add(node.await(connect, "cannot open connection " + (channels.size() + 1)));
            }
        }
        return (System.nanoTime() - startNs) / 1e6;
    }

    /** Returns the round trips a second of all connections together. */
    double run(int size, Duration leadIn, Duration duration) throws IOException, InterruptedException {
        progress = new Progress<>();
        message.release();
        message = Payload.allocate(size);
        stopping = false;
        node.group().execute(() -> {
            // First, so that the time of the first sends is not left out.
            if (leadIn.isZero()) {
                count(duration);
            } else {
                countAfter(leadIn, duration);
            }
            inFlight = pingers.size();
            for (int i = 0; i < inFlight; i++) {
                pingers.get(i).send(channels.get(i));
            }
        });
        return progress.await();
    }

    private void countAfter(Duration leadIn, Duration duration) {
        Runnable check = () -> {
            if (progress.messages() < (long) LEAD_IN_ROUND_TRIPS * pingers.size()) {
                countAfter(leadIn, duration);
            } else {
                count(duration);
            }
        };
        node.group().schedule(check, leadIn.toNanos(), TimeUnit.NANOSECONDS);
    }

    private void count(Duration duration) {
        long startNs = System.nanoTime();
        long before = progress.messages();
        Runnable stop = () -> {
            perSecond = (progress.messages() - before) * 1e9 / (System.nanoTime() - startNs);
            stopping = true;
        };
        node.group().schedule(stop, duration.toNanos(), TimeUnit.NANOSECONDS);
    }

    @Override
    public void close() {
        message.release();
    }

    private final class Pinger extends ChannelInboundHandlerAdapter {
        private int awaitedBytes;

        @SuppressWarnings("UnusedVariable") // see Payload.read
        private int sum;

        void send(Channel channel) {
            awaitedBytes = message.readableBytes();
            channel.writeAndFlush(message.retainedSlice(), channel.voidPromise());
        }

        @Override
        public void channelRead(ChannelHandlerContext ctx, Object msg) {
            ByteBuf bytes = (ByteBuf) msg;
            sum += Payload.read(bytes);
            awaitedBytes -= bytes.readableBytes();
            bytes.release();
            if (awaitedBytes > 0) {
                return;
            }
            progress.advance();
            if (!stopping) {
                send(ctx.channel());
            } else if (--inFlight == 0) {
                progress.finish(perSecond);
            }
        }

        @Override
        public void channelInactive(ChannelHandlerContext ctx) {
            progress.fail(new IOException("the server closed a connection"));
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
            progress.fail(cause);
        }
    }
}
