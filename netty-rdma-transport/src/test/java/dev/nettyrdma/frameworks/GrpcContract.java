package dev.nettyrdma.frameworks;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaIoHandler;
import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Scale;
import io.grpc.CallOptions;
import io.grpc.ClientCall;
import io.grpc.Grpc;
import io.grpc.ManagedChannel;
import io.grpc.MethodDescriptor;
import io.grpc.MethodDescriptor.MethodType;
import io.grpc.Server;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import io.grpc.netty.GrpcSslContexts;
import io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.ClientCalls;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.ServerCalls;
import io.grpc.stub.StreamObserver;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

abstract class GrpcContract extends FrameworkContract {
    private static final int LARGEST_BYTES = 64 * MIB;
    private static final MethodDescriptor<byte[], byte[]> ECHO = method("Echo", MethodType.UNARY);
    private static final MethodDescriptor<byte[], byte[]> NEVER = method("Never", MethodType.UNARY);
    private static final MethodDescriptor<byte[], byte[]> CHAT = method("Chat", MethodType.BIDI_STREAMING);

    private final EventLoopGroup group = new MultiThreadIoEventLoopGroup(2, RdmaIoHandler.newFactory(config()));
    private final CompletableFuture<Void> cancelledOnServer = new CompletableFuture<>();
    private final List<RdmaSocketChannel> sockets = new CopyOnWriteArrayList<>();
    private Server server;
    private ManagedChannel channel;

    GrpcContract(Lane lane) {
        super(lane);
    }

    @AfterEach
    void stop() throws InterruptedException {
        assertThat(channel.shutdown().awaitTermination(LIMIT.toSeconds(), TimeUnit.SECONDS))
                .isTrue();
        assertThat(server.shutdown().awaitTermination(LIMIT.toSeconds(), TimeUnit.SECONDS))
                .isTrue();
        Await.result(group.shutdownGracefully(0, 0, TimeUnit.SECONDS));
    }

    @ParameterizedTest(name = "tls={0}")
    @ValueSource(booleans = {false, true})
    void unaryCallsCarrySmallAndLargeMessages(boolean tls) throws IOException {
        int largestMib = Scale.of(8, 64);
        start(tls);
        for (int size : List.of(0, 1, 70_000, largestMib * MIB)) {
            byte[] message = random(size);
            ClientCall<byte[], byte[]> call = call(ECHO);
            assertSame(ClientCalls.blockingUnaryCall(call, message), message);
            assertThat(call.getAttributes().get(Grpc.TRANSPORT_ATTR_SSL_SESSION) != null)
                    .isEqualTo(tls);
        }
        assertLaneCarried(2L * largestMib * MIB);
    }

    @ParameterizedTest(name = "tls={0}")
    @ValueSource(booleans = {false, true})
    void aBidirectionalStreamKeepsItsOrder(boolean tls) throws Exception {
        start(tls);
        List<byte[]> sent = IntStream.range(0, 200).mapToObj(i -> random(i * i)).toList();
        List<byte[]> echoed = new CopyOnWriteArrayList<>();
        CompletableFuture<Void> ended = new CompletableFuture<>();
        StreamObserver<byte[]> requests = ClientCalls.asyncBidiStreamingCall(call(CHAT), new StreamObserver<>() {
            @Override
            public void onNext(byte[] message) {
                echoed.add(message);
            }

            @Override
            public void onError(Throwable cause) {
                ended.completeExceptionally(cause);
            }

            @Override
            public void onCompleted() {
                ended.complete(null);
            }
        });

        sent.forEach(requests::onNext);
        Await.until("all is echoed while the stream is open", () -> echoed.size() == sent.size() || ended.isDone());
        requests.onCompleted();

        Await.result(ended);
        assertThat(echoed).hasSameSizeAs(sent);
        IntStream.range(0, sent.size()).forEach(i -> assertSame(echoed.get(i), sent.get(i)));
        assertLaneCarried(2L * sent.stream().mapToInt(message -> message.length).sum());
    }

    @Test
    void aDeadlineEndsItsCallAtBothEndsAndLeavesTheConnection() throws Exception {
        start(false);
        assertSame(ClientCalls.blockingUnaryCall(call(ECHO), random(5)), random(5));

        CallOptions soon = CallOptions.DEFAULT.withDeadlineAfter(500, TimeUnit.MILLISECONDS);
        assertThatThrownBy(() -> ClientCalls.blockingUnaryCall(channel, NEVER, soon, random(5)))
                .satisfies(e -> assertThat(Status.fromThrowable(e).getCode()).isEqualTo(Status.Code.DEADLINE_EXCEEDED));
        Await.result(cancelledOnServer);

        assertSame(ClientCalls.blockingUnaryCall(call(ECHO), random(MIB)), random(MIB));
        assertThat(sockets).hasSize(1);
        assertLaneCarried(2 * MIB);
    }

    private ClientCall<byte[], byte[]> call(MethodDescriptor<byte[], byte[]> method) {
        return channel.newCall(method, CallOptions.DEFAULT.withDeadlineAfter(LIMIT));
    }

    private void start(boolean tls) throws IOException {
        NettyServerBuilder listener = NettyServerBuilder.forAddress(new InetSocketAddress(LOOPBACK, 0))
                .channelType(RdmaServerSocketChannel.class)
                .bossEventLoopGroup(group)
                .workerEventLoopGroup(group)
                .maxInboundMessageSize(LARGEST_BYTES)
                .addService(service());
        if (tls) {
            listener.sslContext(GrpcSslContexts.configure(Tls.server()).build());
        }
        server = listener.build().start();

        NettyChannelBuilder dialer = NettyChannelBuilder.forAddress(new InetSocketAddress(LOOPBACK, server.getPort()))
                .channelFactory(this::newSocket, InetSocketAddress.class)
                .eventLoopGroup(group)
                .maxInboundMessageSize(LARGEST_BYTES);
        channel = (tls
                        ? dialer.sslContext(
                                GrpcSslContexts.configure(Tls.client()).build())
                        : dialer.usePlaintext())
                .build();
    }

    private RdmaSocketChannel newSocket() {
        sockets.add(saw(new RdmaSocketChannel()));
        return sockets.getLast();
    }

    private ServerServiceDefinition service() {
        return ServerServiceDefinition.builder("test")
                .addMethod(ECHO, ServerCalls.asyncUnaryCall((request, response) -> {
                    response.onNext(request);
                    response.onCompleted();
                }))
                .addMethod(NEVER, ServerCalls.asyncUnaryCall((_, response) -> {
                    ((ServerCallStreamObserver<byte[]>) response)
                            .setOnCancelHandler(() -> cancelledOnServer.complete(null));
                }))
                .addMethod(CHAT, ServerCalls.asyncBidiStreamingCall(responses -> responses))
                .build();
    }

    private static MethodDescriptor<byte[], byte[]> method(String name, MethodType type) {
        return MethodDescriptor.newBuilder(new Bytes(), new Bytes())
                .setType(type)
                .setFullMethodName("test/" + name)
                .build();
    }

    private static final class Bytes implements MethodDescriptor.Marshaller<byte[]> {
        @Override
        public InputStream stream(byte[] message) {
            return new ByteArrayInputStream(message);
        }

        @Override
        public byte[] parse(InputStream stream) {
            try {
                return stream.readAllBytes();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
