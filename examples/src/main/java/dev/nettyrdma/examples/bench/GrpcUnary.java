package dev.nettyrdma.examples.bench;

import dev.nettyrdma.examples.echo.RoundTripTimer;
import dev.nettyrdma.examples.echo.RoundTrips;
import dev.nettyrdma.examples.net.Node;
import dev.nettyrdma.examples.net.Progress;
import dev.nettyrdma.examples.worker.Side;
import io.grpc.CallOptions;
import io.grpc.KnownLength;
import io.grpc.ManagedChannel;
import io.grpc.MethodDescriptor;
import io.grpc.Server;
import io.grpc.ServerServiceDefinition;
import io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.ClientCalls;
import io.grpc.stub.ServerCalls;
import io.grpc.stub.StreamObserver;
import io.netty.channel.Channel;
import io.netty.channel.ReflectiveChannelFactory;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;

/** Unary calls: one at a time on the event loops, or many at once with gRPC's default executors. */
final class GrpcUnary implements AutoCloseable {
    static final List<Integer> LOAD_SIZES = List.of(Contender.PING_BYTES, 1 << 20);

    private static final int IN_FLIGHT = 64;
    private static final MethodDescriptor<byte[], byte[]> ECHO = MethodDescriptor.newBuilder(new Bytes(), new Bytes())
            .setType(MethodDescriptor.MethodType.UNARY)
            .setFullMethodName("bench.Echo/Echo")
            .build();

    private final AtomicReference<Channel> socket = new AtomicReference<>();
    private final ManagedChannel channel;

    private GrpcUnary(Node node, SocketAddress server, boolean direct) {
        var sockets = new ReflectiveChannelFactory<>(node.transport().channel());
        NettyChannelBuilder builder = NettyChannelBuilder.forAddress(server)
                .eventLoopGroup(node.group())
                .channelFactory(() -> socket.updateAndGet(_ -> sockets.newChannel()), InetSocketAddress.class)
                .usePlaintext();
        channel = (direct ? builder.directExecutor() : builder).build();
    }

    static RoundTrips measure(NettyPair pair, Duration duration) throws IOException {
        return pair.trial(1, () -> {
            connect(pair, true);
            return pair.onLane(
                    pair.client().call(side -> side.last(GrpcUnary.class).time(duration)));
        });
    }

    static Map<Metric, Double> underLoad(NettyPair pair, Duration duration) throws IOException {
        return pair.trial(1, () -> {
            connect(pair, false);
            Map<Metric, Double> values = new LinkedHashMap<>();
            for (int size : LOAD_SIZES) {
                double rate =
                        pair.client().call(side -> side.last(GrpcUnary.class).callsPerSecond(size, duration));
                values.put(Metric.calls(size), rate / 1e3);
            }
            pair.requireLane(
                    pair.client().call(side -> side.last(GrpcUnary.class).lane()));
            return values;
        });
    }

    private static void connect(NettyPair pair, boolean direct) throws IOException {
        SocketAddress server = pair.server().call(side -> serve(side, direct));
        pair.client().run(side -> side.own(new GrpcUnary(side.node(), server, direct)));
    }

    private static SocketAddress serve(Side side, boolean direct) throws IOException {
        Node node = side.node();
        NettyServerBuilder builder = NettyServerBuilder.forAddress(
                        new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
                .channelType(node.transport().serverChannel())
                .bossEventLoopGroup(node.group())
                .workerEventLoopGroup(node.group())
                .addService(ServerServiceDefinition.builder("bench.Echo")
                        .addMethod(ECHO, ServerCalls.asyncUnaryCall((request, response) -> {
                            response.onNext(request);
                            response.onCompleted();
                        }))
                        .build());
        Server server = (direct ? builder.directExecutor() : builder).build().start();
        side.own(() -> server.shutdownNow().awaitTermination(10, TimeUnit.SECONDS));
        return server.getListenSockets().getFirst();
    }

    private RoundTrips time(Duration duration) throws IOException, InterruptedException {
        RoundTripTimer timer = RoundTripTimer.withLeadIn(duration);
        Progress<Boolean> progress = new Progress<>();
        new Caller(new byte[Contender.PING_BYTES], progress, timer::sent, timer::received).send();
        progress.await();
        return timer.result(lane());
    }

    /** Counts from the first call to the last answer. */
    private double callsPerSecond(int size, Duration duration) throws IOException, InterruptedException {
        byte[] request = new byte[size];
        long startNs = System.nanoTime();
        List<Progress<Boolean>> callers =
                Stream.generate(Progress<Boolean>::new).limit(IN_FLIGHT).toList();
        for (Progress<Boolean> progress : callers) {
            new Caller(request, progress, () -> {}, () -> System.nanoTime() - startNs < duration.toNanos()).send();
        }
        long calls = 0;
        for (Progress<Boolean> progress : callers) {
            progress.await();
            calls += progress.messages();
        }
        return calls * 1e9 / (System.nanoTime() - startNs);
    }

    private String lane() {
        return Node.laneOf(Objects.requireNonNull(socket.get()));
    }

    @Override
    public void close() {
        try {
            channel.shutdownNow().awaitTermination(10, TimeUnit.SECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    /** Makes one call after another, for as long as {@code wantsMore} says after each. */
    private final class Caller implements StreamObserver<byte[]> {
        private final byte[] request;
        private final Progress<Boolean> progress;
        private final Runnable onSend;
        private final BooleanSupplier wantsMore;

        Caller(byte[] request, Progress<Boolean> progress, Runnable onSend, BooleanSupplier wantsMore) {
            this.request = request;
            this.progress = progress;
            this.onSend = onSend;
            this.wantsMore = wantsMore;
        }

        void send() {
            onSend.run();
            ClientCalls.asyncUnaryCall(channel.newCall(ECHO, CallOptions.DEFAULT), request, this);
        }

        @Override
        public void onNext(byte[] response) {
            progress.advance();
        }

        @Override
        public void onCompleted() {
            if (wantsMore.getAsBoolean()) {
                send();
            } else {
                progress.finish(true);
            }
        }

        @Override
        public void onError(Throwable cause) {
            progress.fail(cause);
        }
    }

    private static final class Bytes implements MethodDescriptor.Marshaller<byte[]> {
        @Override
        public InputStream stream(byte[] message) {
            return new Sized(message);
        }

        @Override
        public byte[] parse(InputStream stream) {
            try {
                byte[] message = new byte[stream.available()];
                stream.readNBytes(message, 0, message.length);
                return message;
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }

    /** Like protobuf's streams, spares gRPC a pass to find the length. */
    private static final class Sized extends ByteArrayInputStream implements KnownLength {
        Sized(byte[] message) {
            super(message);
        }
    }
}
