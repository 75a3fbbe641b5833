package dev.nettyrdma.agent.channel;

import dev.nettyrdma.AgentAccess;
import dev.nettyrdma.Lane;
import dev.nettyrdma.LaneSwitchEvent;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.agent.monitor.ConnectionInfo;
import dev.nettyrdma.agent.monitor.Monitor;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.FileRegion;
import io.netty.util.NetUtil;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Reports one connection to the {@link Monitor}. Only {@link #get} may be called off the channel's loop. */
final class ConnectionHead extends Head implements Supplier<ConnectionInfo> {

    private final Channel facade;
    private final RdmaSocketChannel delegate;

    private final Monitor monitor;
    private final AtomicLong bytesSent = new AtomicLong();
    private final AtomicLong bytesReceived = new AtomicLong();
    private volatile String thread = "";

    private Map<Lane, String> reportedRefusals = Map.of();
    private @Nullable Lane reportedLane;

    private volatile @Nullable Splices splices;
    private @Nullable PipedBytes piped;

    ConnectionHead(Channel facade, RdmaSocketChannel delegate, Monitor monitor) {

        this.facade = facade;
        this.delegate = delegate;
        this.monitor = monitor;
    }

    @Override
    public void channelActive(ChannelHandlerContext ctx) {
        thread = Thread.currentThread().getName();
        monitor.add(this);
        facade.closeFuture().addListener(_ -> monitor.remove(this));
        if (delegate.lane() == Lane.PLAIN) {
            AgentAccess.ifStaysPlain(delegate, () -> report(null));
        } else {
            report(null);
        }
        super.channelActive(ctx);
    }

    @Override
    public void channelRead(ChannelHandlerContext ctx, Object message) {
        if (message instanceof ByteBuf bytes) {
            add(bytesReceived, bytes.readableBytes());
            if (splices != null && splices.take(bytes)) {
                return;
            }
        }
        ctx.fireChannelRead(message);
    }

    void onWrite(Object message) {
        if (message instanceof ByteBuf bytes) {
            add(bytesSent, bytes.readableBytes());
        } else if (message instanceof FileRegion region) {
            add(bytesSent, region.count());
        }
    }

    /** The application never asked for lane events, and a handler may cast every event to the one that it expects. */
    @Override
    public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
        if (event instanceof LaneSwitchEvent(Lane from, Lane _, String reason)) {
            report(from);
            monitor.onSwitch(get(), from, reason);
        } else {
            ctx.fireUserEventTriggered(event);
        }
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
        if (cause instanceof IOException && delegate.lane() != Lane.PLAIN) {
            monitor.onFailure(get(), delegate.lane(), cause.toString());
        }
        ctx.fireExceptionCaught(cause);
    }

    PipedBytes piped() {
        if (piped == null) {
            piped = new PipedBytes(facade);
        }
        return piped;
    }

    synchronized Splices splices() {
        if (splices == null) {
            splices = new Splices(facade);
        }
        return splices;
    }

    /** {@code left} is the lane that the connection has just moved from. */
    private void report(@Nullable Lane left) {
        Lane lane = delegate.lane();
        Map<Lane, String> refusals = delegate.laneRefusals();
        boolean settled = (lane != Lane.PLAIN && lane != Lane.TCP) || !refusals.isEmpty();
        if (!settled) {
            return;
        }
        ConnectionInfo info = get();
        refusals.forEach((refused, reason) -> {
            if (refused == left && refused != lane) {
                monitor.onFailure(info, refused, reason);
            } else if (!reason.equals(reportedRefusals.get(refused))) {
                monitor.onRefusal(info, refused, reason);
            }
        });
        reportedRefusals = refusals;
        if (lane != reportedLane) {
            reportedLane = lane;
            monitor.onOutcome(info);
        }
    }

    @Override
    public ConnectionInfo get() {
        Map<String, String> refusals = new LinkedHashMap<>();
        delegate.laneRefusals().forEach((lane, reason) -> refusals.put(lane.name(), reason));
        return new ConnectionInfo(
                facade.id().asShortText(),
                print(delegate.localAddress()),
                print(delegate.remoteAddress()),
                facade.parent() != null,
                delegate.lane().name(),
                delegate.laneDetails().getOrDefault("device", Counters.NO_DEVICE),
                delegate.laneDetails().getOrDefault("rails", ""),
                bytesSent.getOpaque(),
                bytesReceived.getOpaque(),
                refusals,
                thread);
    }

    /** There is one writer, so this needs no atomic step. */
    private static void add(AtomicLong counter, long bytes) {
        counter.setOpaque(counter.getPlain() + bytes);
    }

    private static String print(@Nullable InetSocketAddress address) {
        return address == null ? "" : NetUtil.toSocketAddressString(address);
    }
}
