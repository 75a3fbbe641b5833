package dev.nettyrdma.release;

import static dev.nettyrdma.release.End.check;
import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.nettyrdma.ExposedRegion;
import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaArena;
import dev.nettyrdma.RdmaIoHandler;
import dev.nettyrdma.RdmaIoHandlerConfig;
import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.RegionAccess;
import dev.nettyrdma.RegionToken;
import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * Moves checked traffic between two JVMs, which may hold different versions of the transport or of Netty. It uses only
 * Netty and the released API.
 *
 * <pre>Exchange server ADDRESS MIB LANE... | Exchange client ADDRESS MIB LANE...</pre>
 *
 * Each scenario has its own connection. The server prints each port for the client, which prints what has passed.
 */
public final class Exchange {
    enum Scenario {
        BOTH_WAYS,
        SMALL_CLIENT_WINDOW,
        SMALL_SERVER_WINDOW,
        CLIENT_HALF_CLOSES,
        SERVER_HALF_CLOSES,
        CLIENT_WRITES_AND_CLOSES,
        SERVER_WRITES_AND_CLOSES,
        LANE_SWITCH,
        ONE_SIDED;

        boolean appliesTo(Lane lane) {
            return switch (this) {
                case SMALL_CLIENT_WINDOW, SMALL_SERVER_WINDOW, ONE_SIDED -> lane != Lane.PLAIN;
                case LANE_SWITCH -> lane != Lane.PLAIN && lane != Lane.TCP;
                default -> true;
            };
        }
    }

    private static final BufferedReader PORTS = new BufferedReader(new InputStreamReader(System.in, US_ASCII));

    private final boolean server;
    private final Lane lane;
    private final Scenario scenario;
    private final End end;

    private Exchange(boolean server, Lane lane, Scenario scenario) {
        this.server = server;
        this.lane = lane;
        this.scenario = scenario;
        end = new End(scenario == Scenario.ONE_SIDED);
    }

    public static void main(String[] args) {
        boolean server = args[0].equals("server");
        try {
            for (String lane : List.of(args).subList(3, args.length)) {
                for (Scenario scenario : Scenario.values()) {
                    if (scenario.appliesTo(Lane.valueOf(lane))) {
                        new Exchange(server, Lane.valueOf(lane), scenario).run(args[1], Long.parseLong(args[2]) << 20);
                    }
                }
            }
        } catch (Throwable e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    private void run(String address, long bytes) throws Exception {
        EventLoopGroup group = new MultiThreadIoEventLoopGroup(1, RdmaIoHandler.newFactory(config()));
        connect(group, address);
        if (System.getProperty("netty.rdma.peers") != null) {
            // With peers=auto, a server takes a hello only if it has not written.
            end.channel();
            end.awaitLane(lane);
        }
        switch (scenario) {
            case BOTH_WAYS -> bothWays(bytes);
            case SMALL_CLIENT_WINDOW, SMALL_SERVER_WINDOW -> bothWays(bytes / 32);
            case CLIENT_HALF_CLOSES -> halfClose(!server, bytes / 8);
            case SERVER_HALF_CLOSES -> halfClose(server, bytes / 8);
            case CLIENT_WRITES_AND_CLOSES -> writeAndClose(!server, bytes / 8);
            case SERVER_WRITES_AND_CLOSES -> writeAndClose(server, bytes / 8);
            case LANE_SWITCH -> switchLanes(bytes / 8);
            case ONE_SIDED -> oneSided();
        }
        RdmaSocketChannel channel = end.channel();
        check(channel.lane() == lane, scenario + " ran on " + channel.lane() + ": " + channel.laneRefusals());
        end.await("the close", channel.close());
        group.shutdownGracefully(0, 0, TimeUnit.SECONDS).sync();
        if (!server) {
            System.out.println(lane + " " + scenario);
        }
    }

    private RdmaIoHandlerConfig config() {
        RdmaIoHandlerConfig config = new RdmaIoHandlerConfig();
        // Long enough for the guest, where a JVM takes seconds to load the classes of its first connection.
        List.of("handshakeTimeout", "activationTimeout", "linger").forEach(name -> config.set(name, "120s"));
        if (lane == Lane.PLAIN) {
            return config.set("peers", "none").set("plainGrace", "10ms");
        }
        if (scenario == (server ? Scenario.SMALL_SERVER_WINDOW : Scenario.SMALL_CLIENT_WINDOW)) {
            config.set("window", "4KiB");
        }
        return config.set("plainGrace", "120s").set("lanes", lane + (scenario == Scenario.LANE_SWITCH ? ",tcp" : ""));
    }

    private void connect(EventLoopGroup group, String address) throws Exception {
        if (server) {
            ChannelFuture bound = new ServerBootstrap()
                    .group(group)
                    .channel(RdmaServerSocketChannel.class)
                    .childOption(ChannelOption.ALLOW_HALF_CLOSURE, true)
                    .childHandler(end)
                    .bind(address, 0);
            System.out.println(((InetSocketAddress) bound.sync().channel().localAddress()).getPort());
        } else {
            String port = PORTS.readLine();
            check(port != null, "the server ended before " + lane + " " + scenario);
            new Bootstrap()
                    .group(group)
                    .channel(RdmaSocketChannel.class)
                    .option(ChannelOption.ALLOW_HALF_CLOSURE, true)
                    .handler(end)
                    .connect(address, Integer.parseInt(port))
                    .sync();
        }
    }

    private void bothWays(long bytes) throws InterruptedException {
        sendAndShutDown(bytes);
        end.awaitEndAfter(bytes);
    }

    private void sendAndShutDown(long bytes) throws InterruptedException {
        end.await("the writes", end.send(bytes));
        end.await("the half-close", end.channel().shutdownOutput());
    }

    /** The second end answers only after it has seen the first one's half-close. */
    private void halfClose(boolean first, long bytes) throws InterruptedException {
        if (first) {
            bothWays(bytes);
        } else {
            end.awaitEndAfter(bytes);
            sendAndShutDown(bytes);
        }
    }

    /** The writer closes as soon as its last write succeeds, while that write may still be on its way. */
    private void writeAndClose(boolean writer, long bytes) throws InterruptedException {
        if (writer) {
            end.await("the writes", end.send(bytes).addListener(ChannelFutureListener.CLOSE));
        } else {
            end.awaitEndAfter(bytes);
        }
    }

    /** Each end in turn moves the stream to TCP and back, while both are writing. */
    private void switchLanes(long bytes) throws InterruptedException {
        long total = 0;
        for (boolean asks : new boolean[] {server, !server}) {
            for (Lane next : List.of(Lane.TCP, lane)) {
                end.send(bytes);
                if (asks) {
                    end.await("the switch to " + next, end.channel().switchLane(next));
                }
                end.awaitLane(next);
                // One more byte tells the peer that this end has seen the lane, so that the next switch may start.
                end.await("the writes", end.send(1));
                total += bytes + 1;
                end.awaitBytes(total);
            }
        }
        sendAndShutDown(0);
        end.awaitEndAfter(total);
    }

    /** Each end exposes the pattern with room behind it. Its peer reads the pattern, and writes it into that room. */
    private void oneSided() throws InterruptedException {
        RdmaSocketChannel channel = end.channel();
        MemorySegment pattern = MemorySegment.ofArray(End.PATTERN);
        long size = pattern.byteSize();
        try (RdmaArena arena = new RdmaArena()) {
            MemorySegment exposed = arena.allocate(2 * size).copyFrom(pattern);
            MemorySegment copy = arena.allocate(size);
            ExposedRegion region = channel.expose(exposed, RegionAccess.READ_WRITE);
            channel.writeAndFlush(region.token().writeTo(channel.alloc().buffer()));

            RegionToken peer = end.awaitToken();
            end.await("the remote read", channel.readRemote(peer, 0, copy));
            check(copy.mismatch(pattern) < 0, "the remote read brought wrong bytes");
            ChannelFuture written = channel.writeRemote(peer, size, copy);
            end.await("the fence", channel.fence());
            end.await("the remote write", written);

            end.await("the write", end.send(1));
            end.awaitBytes(1);
            check(exposed.asSlice(size).mismatch(pattern) < 0, "the peer's remote write brought wrong bytes");
            end.await("the revocation", region.revoke());
            sendAndShutDown(0);
            end.awaitEndAfter(1);
        }
    }
}
