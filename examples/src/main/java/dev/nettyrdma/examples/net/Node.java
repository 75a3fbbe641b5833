package dev.nettyrdma.examples.net;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.RdmaIoHandlerConfig;
import dev.nettyrdma.RdmaSocketChannel;
import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.ChannelPipeline;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.unix.DomainSocketChannel;
import io.netty.util.NetUtil;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/** One process's end of a conversation: event loops on a transport, shut down on close and on Ctrl-C. */
public final class Node implements AutoCloseable {
    private final Transport transport;
    private final List<Lane> lanes;
    private final Loops loops;
    private final Thread shutdownHook;

    /** With no {@code lanes} given, the transport's settings choose. */
    public Node(Transport transport, List<Lane> lanes, int loops) throws IOException {
        this(transport, lanes, loops, new RdmaIoHandlerConfig());
    }

    /** Returns one loop whose connections may spread over these devices. */
    public static Node onRails(List<Lane> lanes, List<String> devices) throws IOException {
        return new Node(Transport.RDMA, lanes, 1, new RdmaIoHandlerConfig().set("rails", String.join(",", devices)));
    }

    private Node(Transport transport, List<Lane> lanes, int loops, RdmaIoHandlerConfig config) throws IOException {
        Throwable cause = transport.unavailabilityCause();
        if (cause != null) {
            throw new IOException(transport + " is not available here", cause);
        }
        this.transport = transport;
        this.lanes = List.copyOf(lanes);
        this.loops = new Loops(transport, loops, config);
        shutdownHook = new Thread(this.loops::close);
        Runtime.getRuntime().addShutdownHook(shutdownHook);
    }

    public Transport transport() {
        return transport;
    }

    public EventLoopGroup group() {
        return loops.group();
    }

    public Channel listen(SocketAddress address, Consumer<ChannelPipeline> initializer)
            throws IOException, InterruptedException {
        ServerBootstrap bootstrap = new ServerBootstrap()
                .group(group())
                .channel(transport.serverChannel())
                .childOption(ChannelOption.ALLOW_HALF_CLOSURE, true)
                .childHandler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        initializer.accept(loops.adopt(channel).pipeline());
                    }
                });
        if (!lanes.isEmpty()) {
            bootstrap.childOption(RdmaChannelOption.LANES, lanes);
        }
        guestTimeouts().forEach(bootstrap::option);
        guestTimeouts().forEach(bootstrap::childOption);
        return await(bootstrap.bind(address), "cannot listen on " + format(address));
    }

    public Channel connect(SocketAddress address, ChannelHandler handler) throws IOException, InterruptedException {
        return await(bootstrap().handler(handler).connect(address), "cannot connect to " + format(address));
    }

    public Bootstrap bootstrap() {
        Bootstrap bootstrap = new Bootstrap()
                .group(group())
                .channel(transport.channel())
                .option(ChannelOption.CONNECT_TIMEOUT_MILLIS, 30_000 * Guest.SLOWNESS);
        guestTimeouts().forEach(bootstrap::option);
        return lanes.isEmpty() ? bootstrap : bootstrap.option(RdmaChannelOption.LANES, lanes);
    }

    /** Under emulation, a cold JVM can take longer over its first lane than the defaults allow. */
    private Map<ChannelOption<Duration>, Duration> guestTimeouts() {
        Duration patience = Duration.ofMinutes(5);
        return transport == Transport.RDMA && Guest.isInside()
                ? Map.of(RdmaChannelOption.HANDSHAKE_TIMEOUT, patience, RdmaChannelOption.ACTIVATION_TIMEOUT, patience)
                : Map.of();
    }

    /** What carries a channel's bytes now: an RDMA channel's {@link Lane}, or the kind of socket. */
    public static String laneOf(Channel channel) {
        return switch (channel) {
            case RdmaSocketChannel rdma -> String.valueOf(rdma.lane());
            case DomainSocketChannel _ -> "Unix socket";
            default -> "TCP socket";
        };
    }

    public static String format(SocketAddress address) {
        return address instanceof InetSocketAddress inet
                ? NetUtil.toSocketAddressString(inet)
                : String.valueOf(address);
    }

    /** Waits for a bind or a connect, and has the channel end with this node. */
    public Channel await(ChannelFuture future, String failure) throws IOException, InterruptedException {
        if (!future.await().isSuccess()) {
            throw new IOException(failure, future.cause());
        }
        return loops.adopt(future.channel());
    }

    @Override
    public void close() {
        loops.close();
        try {
            Runtime.getRuntime().removeShutdownHook(shutdownHook);
        } catch (IllegalStateException exiting) {
            // The hook is what ended the command.
        }
    }
}
