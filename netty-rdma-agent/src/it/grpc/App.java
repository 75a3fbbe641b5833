import io.grpc.CallOptions;
import io.grpc.Drainable;
import io.grpc.KnownLength;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.MethodDescriptor;
import io.grpc.ServerServiceDefinition;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.ClientCalls;
import io.grpc.stub.ServerCalls;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.Random;

/** Unary echo calls through grpc-netty-shaded: {@code server}, or {@code client CALLS BYTES ROUNDS}. */
public final class App {
    private static final MethodDescriptor<byte[], byte[]> ECHO = MethodDescriptor.newBuilder(new Bytes(), new Bytes())
            .setType(MethodDescriptor.MethodType.UNARY)
            .setFullMethodName("test.Echo/Echo")
            .build();

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("server")) {
            var server = NettyServerBuilder.forAddress(new InetSocketAddress("127.0.0.1", 9000))
                    .addService(ServerServiceDefinition.builder("test.Echo")
                            .addMethod(ECHO, ServerCalls.asyncUnaryCall((request, response) -> {
                                response.onNext(request);
                                response.onCompleted();
                            }))
                            .build())
                    .build()
                    .start();
            System.out.println("ready");
            server.awaitTermination();
        }
        int calls = Integer.parseInt(arguments[1]);
        byte[] request = new byte[Integer.parseInt(arguments[2])];
        int rounds = Integer.parseInt(arguments[3]);
        new Random(1).nextBytes(request);
        ManagedChannel channel = ManagedChannelBuilder.forAddress("127.0.0.1", 9000)
                .usePlaintext()
                .build();
        for (int round = 0; round < rounds; round++) {
            long startNs = System.nanoTime();
            for (int i = 0; i < calls; i++) {
                request[0] = (byte) i;
                if (!Arrays.equals(
                        ClientCalls.blockingUnaryCall(channel, ECHO, CallOptions.DEFAULT, request), request)) {
                    throw new AssertionError("a wrong echo");
                }
            }
            System.out.println("rate " + calls * 1e9 / (System.nanoTime() - startNs));
        }
        channel.shutdown();
        System.out.println("payload " + 2L * rounds * calls * request.length);
    }

    private static final class Bytes implements MethodDescriptor.Marshaller<byte[]> {
        @Override
        public InputStream stream(byte[] bytes) {
            return new Message(bytes);
        }

        @Override
        public byte[] parse(InputStream stream) {
            try {
                byte[] bytes = new byte[stream.available()];
                stream.readNBytes(bytes, 0, bytes.length);
                return bytes;
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }

    /** As a protobuf message is, which spares gRPC a copy. */
    private static final class Message extends ByteArrayInputStream implements KnownLength, Drainable {
        Message(byte[] bytes) {
            super(bytes);
        }

        @Override
        public int drainTo(OutputStream target) throws IOException {
            target.write(buf);
            return buf.length;
        }
    }
}
