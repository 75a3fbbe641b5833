import dev.nettyrdma.RdmaIoHandler;
import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.RdmaSocketChannel;
import io.grpc.ConnectivityState;
import io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.NettyServerBuilder;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import java.net.InetSocketAddress;

/** Completes gRPC's HTTP/2 handshake over the transport. */
public final class Grpc {
    public static void main(String[] args) throws Exception {
        var group = new MultiThreadIoEventLoopGroup(1, RdmaIoHandler.newFactory());
        var server = NettyServerBuilder.forAddress(new InetSocketAddress("127.0.0.1", 0))
                .bossEventLoopGroup(group)
                .workerEventLoopGroup(group)
                .channelType(RdmaServerSocketChannel.class)
                .build()
                .start();
        var channel = NettyChannelBuilder.forAddress(server.getListenSockets().getFirst())
                .eventLoopGroup(group)
                .channelType(RdmaSocketChannel.class)
                .usePlaintext()
                .build();
        while (channel.getState(true) != ConnectivityState.READY
                && channel.getState(false) != ConnectivityState.TRANSIENT_FAILURE) {
            Thread.sleep(10);
        }
        System.out.println(channel.getState(false) == ConnectivityState.READY ? "works" : "cannot connect");
        System.exit(0);
    }
}
