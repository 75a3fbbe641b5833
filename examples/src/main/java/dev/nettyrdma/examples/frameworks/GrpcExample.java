package dev.nettyrdma.examples.frameworks;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.nettyrdma.RdmaIoHandler;
import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.RdmaSocketChannel;
import io.grpc.CallOptions;
import io.grpc.ManagedChannel;
import io.grpc.MethodDescriptor;
import io.grpc.Server;
import io.grpc.ServerServiceDefinition;
import io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.ClientCalls;
import io.grpc.stub.ServerCalls;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintWriter;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import picocli.CommandLine.Command;

@Command(name = "grpc", description = "A gRPC call to a server in this process.")
public final class GrpcExample extends Example {
    /** What protoc would generate. */
    private static final MethodDescriptor<String, String> HELLO = MethodDescriptor.newBuilder(new Text(), new Text())
            .setType(MethodDescriptor.MethodType.UNARY)
            .setFullMethodName("example.Greeter/Hello")
            .build();

    GrpcExample() {}

    @Override
    void run(PrintWriter out) throws IOException, InterruptedException {
        EventLoopGroup group = new MultiThreadIoEventLoopGroup(2, RdmaIoHandler.newFactory(config()));
        try {
            Server server = NettyServerBuilder.forAddress(new InetSocketAddress(LOOPBACK, 0))
                    .channelType(RdmaServerSocketChannel.class)
                    .bossEventLoopGroup(group)
                    .workerEventLoopGroup(group)
                    .addService(greeter())
                    .build()
                    .start();

            // channelType(RdmaSocketChannel.class, InetSocketAddress.class) will do, if nobody asks for the lane.
            AtomicReference<RdmaSocketChannel> socket = new AtomicReference<>();
            ManagedChannel channel = NettyChannelBuilder.forAddress(
                            server.getListenSockets().getFirst())
                    .channelFactory(() -> socket.updateAndGet(_ -> new RdmaSocketChannel()), InetSocketAddress.class)
                    .eventLoopGroup(group)
                    .usePlaintext()
                    .build();
            try {
                CallOptions options = CallOptions.DEFAULT.withDeadlineAfter(PATIENCE);
                String answer = ClientCalls.blockingUnaryCall(channel, HELLO, options, "gRPC");
                out.println(answer + ", on lane " + finalLane(Objects.requireNonNull(socket.get())));
            } finally {
                channel.shutdownNow().awaitTermination(PATIENCE.toSeconds(), TimeUnit.SECONDS);
                server.shutdownNow().awaitTermination(PATIENCE.toSeconds(), TimeUnit.SECONDS);
            }
        } finally {
            group.shutdownGracefully(0, PATIENCE.toSeconds(), TimeUnit.SECONDS).await();
        }
    }

    private static ServerServiceDefinition greeter() {
        return ServerServiceDefinition.builder("example.Greeter")
                .addMethod(HELLO, ServerCalls.asyncUnaryCall((name, response) -> {
                    response.onNext("Hello, " + name);
                    response.onCompleted();
                }))
                .build();
    }

    private static final class Text implements MethodDescriptor.Marshaller<String> {
        @Override
        public InputStream stream(String text) {
            return new ByteArrayInputStream(text.getBytes(UTF_8));
        }

        @Override
        public String parse(InputStream stream) {
            try {
                return new String(stream.readAllBytes(), UTF_8);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
