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
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;

/** Unary calls, one at a time, with direct executors: each end stays on its event loop. */
final class GrpcUnary implements StreamObserver<byte[]> {
    private static final MethodDescriptor<byte[], byte[]> ECHO = MethodDescriptor.newBuilder(new Bytes(), new Bytes())
            .setType(MethodDescriptor.MethodType.UNARY)
            .setFullMethodName("bench.Echo/Echo")
            .build();

    private final byte[] request = new byte[Contender.PING_BYTES];
    private final Progress<RoundTrips> progress = new Progress<>();
    private final AtomicReference<Channel> socket = new AtomicReference<>();
    private final ManagedChannel channel;
    private final RoundTripTimer timer;

    private GrpcUnary(Node node, SocketAddress server, RoundTripTimer timer) {
        this.timer = timer;
        var sockets = new ReflectiveChannelFactory<>(node.transport().channel());
        channel = NettyChannelBuilder.forAddress(server)
                .eventLoopGroup(node.group())
                .channelFactory(() -> socket.updateAndGet(_ -> sockets.newChannel()), InetSocketAddress.class)
                .directExecutor()
                .usePlaintext()
                .build();
    }

    static RoundTrips measure(NettyPair pair, Duration duration) throws IOException {
        return pair.trial(1, () -> {
            SocketAddress server = pair.server().call(GrpcUnary::serve);
            return pair.onLane(pair.client().call(side -> {
                GrpcUnary calls = new GrpcUnary(side.node(), server, RoundTripTimer.withLeadIn(duration));
                side.own(() -> calls.channel.shutdownNow().awaitTermination(10, TimeUnit.SECONDS));
                calls.send();
                return calls.progress.await();
            }));
        });
    }

    private static SocketAddress serve(Side side) throws IOException {
        Node node = side.node();
        Server server = NettyServerBuilder.forAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
                .channelType(node.transport().serverChannel())
                .bossEventLoopGroup(node.group())
                .workerEventLoopGroup(node.group())
                .directExecutor()
                .addService(ServerServiceDefinition.builder("bench.Echo")
                        .addMethod(ECHO, ServerCalls.asyncUnaryCall((request, response) -> {
                            response.onNext(request);
                            response.onCompleted();
                        }))
                        .build())
                .build()
                .start();
        side.own(() -> server.shutdownNow().awaitTermination(10, TimeUnit.SECONDS));
        return server.getListenSockets().getFirst();
    }

    private void send() {
        timer.sent();
        ClientCalls.asyncUnaryCall(channel.newCall(ECHO, CallOptions.DEFAULT), request, this);
    }

    @Override
    public void onNext(byte[] response) {
        progress.advance();
    }

    @Override
    public void onCompleted() {
        if (timer.received()) {
            send();
        } else {
            progress.finish(timer.result(Node.laneOf(Objects.requireNonNull(socket.get()))));
        }
    }

    @Override
    public void onError(Throwable cause) {
        progress.fail(cause);
    }

    private static final class Bytes implements MethodDescriptor.Marshaller<byte[]> {
        @Override
        public InputStream stream(byte[] message) {
            return new Sized(message);
        }

        @Override
        public byte[] parse(InputStream stream) {
            try {
                return stream.readNBytes(Contender.PING_BYTES);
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
