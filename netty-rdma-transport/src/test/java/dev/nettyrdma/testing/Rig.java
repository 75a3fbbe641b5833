package dev.nettyrdma.testing;

import dev.nettyrdma.RdmaIoHandler;
import dev.nettyrdma.RdmaIoHandlerConfig;
import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.RdmaSocketChannel;
import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import java.net.InetAddress;
import java.net.SocketAddress;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/**
 * A server loop and a client loop in this process, with bootstraps that a test may change before it connects. Closing
 * it ends both loops and fails if anything is left over.
 */
public final class Rig implements AutoCloseable {
    /** Both ends of one connection, active. */
    public record Pair(RdmaSocketChannel client, RdmaSocketChannel server) {}

    private final Baseline baseline;
    public final EventLoopGroup serverGroup;
    public final EventLoopGroup clientGroup;
    public final ServerBootstrap server;
    public final Bootstrap client;

    /** Settings are {@code name=value}, for both ends. */
    public Rig(String... settings) {
        this(List.of(settings), List.of(settings));
    }

    public Rig(List<String> serverSettings, List<String> clientSettings) {
        baseline = Baseline.now();
        serverGroup = group(serverSettings);
        clientGroup = group(clientSettings);
        server = new ServerBootstrap().group(serverGroup).channel(RdmaServerSocketChannel.class);
        client = new Bootstrap().group(clientGroup).channel(RdmaSocketChannel.class);
    }

    /** The guest's second device there, so that traffic crosses the cable; loopback anywhere else. */
    public static InetAddress serverAddress() {
        return Await.IN_GUEST ? InetAddress.ofLiteral("192.0.2.2") : InetAddress.ofLiteral("127.0.0.1");
    }

    /** One loop. Its time limits are long unless the settings say otherwise, so that a slow machine changes nothing. */
    public static EventLoopGroup group(List<String> settings) {
        String limit = Await.LIMIT_SECONDS + "s";
        RdmaIoHandlerConfig config = new RdmaIoHandlerConfig();
        for (String name : List.of("handshakeTimeout", "activationTimeout", "plainGrace", "linger", "lateAfter")) {
            config.set(name, limit);
        }
        for (String setting : settings) {
            config.set(setting.substring(0, setting.indexOf('=')), setting.substring(setting.indexOf('=') + 1));
        }
        return new MultiThreadIoEventLoopGroup(1, RdmaIoHandler.newFactory(config));
    }

    public static ChannelHandler initializer(Consumer<RdmaSocketChannel> setUp) {
        return new ChannelInitializer<RdmaSocketChannel>() {
            @Override
            protected void initChannel(RdmaSocketChannel channel) {
                setUp.accept(channel);
            }
        };
    }

    public Channel listen(Consumer<RdmaSocketChannel> setUpChild) throws InterruptedException {
        return server.clone()
                .childHandler(initializer(setUpChild))
                .bind(serverAddress(), 0)
                .sync()
                .channel();
    }

    public ChannelFuture dial(SocketAddress address, ChannelHandler... handlers) {
        return client.clone()
                .handler(initializer(channel -> channel.pipeline().addLast(handlers)))
                .connect(address);
    }

    public RdmaSocketChannel connect(SocketAddress address, ChannelHandler... handlers) throws InterruptedException {
        ChannelFuture connected = dial(address, handlers);
        Await.result(connected);
        return (RdmaSocketChannel) connected.channel();
    }

    public Pair pair(ChannelHandler clientHandler, ChannelHandler serverHandler) throws InterruptedException {
        CompletableFuture<RdmaSocketChannel> accepted = new CompletableFuture<>();
        Channel listener = listen(child -> {
            child.pipeline().addLast(serverHandler);
            child.eventLoop().execute(() -> accepted.complete(child));
        });
        Pair pair = new Pair(connect(listener.localAddress(), clientHandler), Await.result(accepted));
        listener.close().sync();
        return pair;
    }

    /** For a test whose memory outlives the loops. It leaves the check of mappings to {@link #close}. */
    public void endLoops() {
        try {
            clientGroup.shutdownGracefully(0, 0, TimeUnit.SECONDS);
            Await.result(serverGroup.shutdownGracefully(0, 0, TimeUnit.SECONDS));
            Await.result(clientGroup.terminationFuture());
            baseline.awaitReturnButForMappings();
        } catch (Exception e) {
            throw new AssertionError(e);
        }
    }

    @Override
    public void close() {
        endLoops();
        try {
            baseline.awaitReturn();
        } catch (Exception e) {
            throw new AssertionError(e);
        }
    }
}
