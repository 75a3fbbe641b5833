package dev.nettyrdma.differential;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaChannelOption;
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
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.IoHandlerFactory;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import java.net.InetAddress;
import java.net.SocketAddress;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;

/** Two loops and their listeners, on epoll or on one lane. They serve one script after another. */
final class Transport {
    private record Listener(int receiveBuffer, List<Lane> lanes) {}

    /** Null for epoll. */
    final Lane lane;

    private final EventLoopGroup serverGroup;
    private final EventLoopGroup clientGroup;
    private final Map<Listener, SocketAddress> listeners = new HashMap<>();
    private final AtomicReference<ChannelHandler> nextChild = new AtomicReference<>();

    private final Map<EventLoopGroup, Neighbours> neighbours = new HashMap<>();

    Transport(Lane lane, boolean spins) {
        this.lane = lane;
        IoHandlerFactory factory = lane == null ? MendedEpollIoHandler.newFactory() : factory(lane, spins);
        serverGroup = new MultiThreadIoEventLoopGroup(1, factory);
        clientGroup = new MultiThreadIoEventLoopGroup(1, factory);
    }

    private static IoHandlerFactory factory(Lane lane, boolean spins) {
        RdmaIoHandlerConfig config = new RdmaIoHandlerConfig();
        // Longer than the test waits, so that no limit can end a wait that should not have begun.
        for (String name : List.of("handshakeTimeout", "activationTimeout", "plainGrace", "linger")) {
            config.set(name, 2 * Connection.PATIENCE_SECONDS + "s");
        }
        if (lane == Lane.PLAIN) {
            config.set("peers", "none").set("plainGrace", "1ms");
        } else {
            config.set("lanes", lane.label());
        }
        return RdmaIoHandler.newFactory(spins ? config : config.setSpin(Duration.ZERO));
    }

    /** Whether the lane carries frames, and so has a window in place of the kernel's buffers. */
    static boolean isFramed(Lane lane) {
        return lane != null && lane != Lane.PLAIN;
    }

    static boolean canSwitch(Lane lane) {
        return isFramed(lane) && lane != Lane.TCP;
    }

    /** Returns the other connections between the script's loops, or null on a lane without links. */
    Neighbours neighbours(Script script) {
        return canSwitch(lane)
                ? neighbours.computeIfAbsent(
                        script.oneLoop() ? serverGroup : clientGroup, group -> new Neighbours(lane, serverGroup, group))
                : null;
    }

    ChannelFuture connect(Script script, End client, End server) {
        boolean switches = canSwitch(lane) && script.has(action -> action == Action.Call.SWITCH_LANE);
        List<Lane> lanes = switches ? List.of(lane, Lane.TCP) : null;
        SocketAddress address =
                listeners.computeIfAbsent(new Listener(server.options.receiveBuffer(), lanes), this::listen);
        nextChild.set(server);
        return new Bootstrap()
                .group(script.oneLoop() ? serverGroup : clientGroup)
                .channel(lane == null ? EpollSocketChannel.class : RdmaSocketChannel.class)
                .option(ChannelOption.SO_RCVBUF, orNull(client.options.receiveBuffer()))
                .option(RdmaChannelOption.LANES, lanes)
                .handler(client)
                .connect(address);
    }

    /** TCP settles the window during its handshake, so a child's receive buffer must come from the listener. */
    private SocketAddress listen(Listener listener) {
        return new ServerBootstrap()
                .group(serverGroup)
                .channel(lane == null ? EpollServerSocketChannel.class : RdmaServerSocketChannel.class)
                .option(ChannelOption.SO_RCVBUF, orNull(listener.receiveBuffer()))
                .option(RdmaChannelOption.LANES, listener.lanes())
                .childOption(RdmaChannelOption.LANES, listener.lanes())
                .childHandler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel child) {
                        child.pipeline().addLast(nextChild.getAndSet(null));
                    }
                })
                .bind(InetAddress.getLoopbackAddress(), 0)
                .syncUninterruptibly()
                .channel()
                .localAddress();
    }

    private static Integer orNull(int bufferSize) {
        return bufferSize == Script.UNSET ? null : bufferSize;
    }

    /** Ends the loops, and returns whether they did end. */
    boolean shutDown() throws InterruptedException {
        clientGroup.shutdownGracefully(0, 0, TimeUnit.SECONDS);
        serverGroup.shutdownGracefully(0, 0, TimeUnit.SECONDS);
        return clientGroup.awaitTermination(Connection.PATIENCE_SECONDS, TimeUnit.SECONDS)
                && serverGroup.awaitTermination(Connection.PATIENCE_SECONDS, TimeUnit.SECONDS);
    }

    @Override
    public String toString() {
        return lane == null ? "epoll" : lane.name();
    }
}
