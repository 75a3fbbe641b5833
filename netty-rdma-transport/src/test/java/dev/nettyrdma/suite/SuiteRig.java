package dev.nettyrdma.suite;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Rig;
import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelDuplexHandler;
import io.netty.channel.ChannelFactory;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelPromise;
import io.netty.channel.EventLoopGroup;
import io.netty.testsuite.transport.TestsuitePermutation.BootstrapComboFactory;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.EnumMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/**
 * The loops and bootstraps for one of Netty's tests, and the guard. Netty's suite uses NIO wherever an override is
 * missing, so {@link #close} fails unless the test made its channels here and their payload used the lane.
 */
final class SuiteRig implements BootstrapComboFactory<ServerBootstrap, Bootstrap>, AutoCloseable {
    private final Lane lane;
    private final Rig rig;
    private final EventLoopGroup boss;
    private final Map<Lane, Long> sentBefore = totals(Counter.BYTES_SENT);
    private final Map<Lane, Long> receivedBefore = totals(Counter.BYTES_RECEIVED);
    private final Set<Channel> channels = ConcurrentHashMap.newKeySet();
    private final Set<Channel> withPipelines = ConcurrentHashMap.newKeySet();
    private final Set<RdmaSocketChannel> readers = ConcurrentHashMap.newKeySet();
    private final AtomicLong bytesRead = new AtomicLong();
    private final boolean upgrades;

    SuiteRig(Lane lane, List<String> serverSettings, List<String> clientSettings) {
        this.lane = lane;
        upgrades = clientSettings.contains("peers=auto");
        rig = new Rig(serverSettings, clientSettings);
        boss = Rig.group(serverSettings);
    }

    @Override
    public ServerBootstrap newServerInstance() {
        ChannelFactory<RdmaServerSocketChannel> factory = () -> tap(new RdmaServerSocketChannel());
        return new ServerBootstrap().group(boss, rig.serverGroup).channelFactory(factory);
    }

    @Override
    public Bootstrap newClientInstance() {
        ChannelFactory<RdmaSocketChannel> factory = () -> tap(new RdmaSocketChannel());
        return new Bootstrap().group(rig.clientGroup).channelFactory(factory);
    }

    private <C extends Channel> C tap(C channel) {
        channels.add(channel);
        channel.pipeline().addFirst(new Tap());
        return channel;
    }

    @Override
    public void close() throws Exception {
        // Some tests share executors between methods, and a handler there that finds its loop gone kills its executor.
        Set<Channel> closing = new HashSet<>();
        Await.until("every pipeline is taken down", () -> {
            withPipelines.stream().filter(closing::add).forEach(Channel::close);
            return withPipelines.isEmpty();
        });
        Await.result(boss.shutdownGracefully(0, 0, TimeUnit.SECONDS));
        rig.close();

        assertThat(channels).as("channels of this transport that the test made").isNotEmpty();
        assertThat(readers)
                .allSatisfy(reader -> assertThat(reader.lane())
                        .as("the lane of a channel that read payload")
                        .isIn(upgrades ? List.of(Lane.PLAIN, lane) : List.of(lane)));
        Map<Lane, Long> sent = since(sentBefore, Counter.BYTES_SENT);
        // An ordinary peer's sends are in no counter.
        long carried = lane == Lane.PLAIN
                ? since(receivedBefore, Counter.BYTES_RECEIVED).get(lane)
                : sent.get(lane);
        sent.remove(lane);
        if (upgrades) {
            // What is written while the lane is being built is counted under TCP.
            carried += sent.remove(Lane.PLAIN) + sent.remove(Lane.TCP);
        }

        assertThat(sent)
                .allSatisfy((other, bytes) -> assertThat(bytes)
                        .as("bytes sent on " + other + " instead of " + lane)
                        .isZero());
        assertThat(carried).as("bytes on " + lane).isGreaterThanOrEqualTo(bytesRead.get());
    }

    private static Map<Lane, Long> totals(Counter counter) {
        Map<Lane, Long> totals = new EnumMap<>(Lane.class);
        for (Lane each : Lane.values()) {
            totals.put(each, RdmaRuntime.get().stats().total(each, counter));
        }
        return totals;
    }

    private static Map<Lane, Long> since(Map<Lane, Long> before, Counter counter) {
        Map<Lane, Long> grown = totals(counter);
        grown.replaceAll((each, total) -> total - before.get(each));
        return grown;
    }

    /** Counts what a channel reads, and keeps its connects on loopback. */
    private final class Tap extends ChannelDuplexHandler {
        @Override
        public void handlerAdded(ChannelHandlerContext ctx) {
            withPipelines.add(ctx.channel());
        }

        @Override
        public void handlerRemoved(ChannelHandlerContext ctx) {
            withPipelines.remove(ctx.channel());
        }

        @Override
        public void channelRead(ChannelHandlerContext ctx, Object message) {
            if (message instanceof ByteBuf bytes) {
                readers.add((RdmaSocketChannel) ctx.channel());
                bytesRead.addAndGet(bytes.readableBytes());
            } else {
                tap((RdmaSocketChannel) message);
            }
            ctx.fireChannelRead(message);
        }

        @Override
        public void connect(
                ChannelHandlerContext ctx, SocketAddress remote, SocketAddress local, ChannelPromise promise) {
            InetSocketAddress target = (InetSocketAddress) remote;
            if (target.getAddress().isAnyLocalAddress()) {
                // One test dials the wildcard address that its own listener is bound to.
                target = new InetSocketAddress(InetAddress.getLoopbackAddress(), target.getPort());
            }
            if (target.getAddress().isLoopbackAddress() && target.getPort() != 0) {
                ctx.connect(target, local, promise);
            } else {
                promise.setFailure(new AssertionError("a test may dial only its own listener, not " + target));
            }
        }
    }
}
