package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.nic.pending.PendingHandler.Signal;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.settings.Syntax;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * One endpoint's control exchange. EFA refuses RDMA until the target holds an address handle for the initiator, so each
 * end asks the other to add one, and holds its pending queue until it hears that this is done. The handler leaves the
 * pipeline once it has the peer's response and has answered the peer's request.
 */
final class ControlHandler extends ChannelInboundHandlerAdapter {
    /** The user event that starts the exchange. */
    record Connect(SrdAddress peer) {}

    /** Makes sure that this end holds an address handle for the peer. */
    @FunctionalInterface
    interface Handles {
        void add(SrdAddress peer) throws LaneException;
    }

    /** How far this end's own request has come. */
    private enum State {
        NEW,
        REQUESTED,
        CONFIRMED,
        TIMED_OUT
    }

    private final Loop loop;
    private final Counters counters;
    private final SrdAddress local;
    private final Duration timeout;
    private final Handles handles;
    private State state = State.NEW;
    private boolean answered;
    private long requestedNs;
    private @Nullable Timer timer;

    ControlHandler(Loop loop, Counters counters, SrdAddress local, Duration timeout, Handles handles) {
        this.loop = loop;
        this.counters = counters;
        this.local = local;
        this.timeout = timeout;
        this.handles = handles;
    }

    /** The pending handler must already be in the pipeline, after this one. */
    @Override
    public void handlerAdded(ChannelHandlerContext ctx) {
        ctx.fireUserEventTriggered(Signal.HOLD);
    }

    @Override
    public void handlerRemoved(ChannelHandlerContext ctx) {
        cancelTimer();
    }

    @Override
    public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
        if (!(event instanceof Connect(SrdAddress peer))) {
            ctx.fireUserEventTriggered(event);
        } else if (state == State.NEW) {
            state = State.REQUESTED;
            requestedNs = loop.nanoTime();
            timer = new Timer(() -> onTimeout(ctx, peer));
            loop.schedule(timer, timeout.toNanos());
            ctx.writeAndFlush(new ControlMessage(Packet.CTL_REQ, local, peer), ctx.voidPromise());
        }
    }

    @Override
    public void channelRead(ChannelHandlerContext ctx, Object message) {
        if (!(message instanceof Packet packet) || packet.type() == Packet.FRAME) {
            ctx.fireChannelRead(message);
            return;
        }
        if (packet.type() == Packet.CTL_REQ && !answered) {
            onRequest(ctx, packet);
        } else if (packet.type() == Packet.CTL_RESP && state == State.REQUESTED) {
            onResponse(ctx);
        } else {
            counters.increment(Counter.CONTROL_DROPS);
        }
        if (answered && state == State.CONFIRMED && !ctx.isRemoved()) {
            ctx.pipeline().remove(this);
        }
    }

    private void onRequest(ChannelHandlerContext ctx, Packet request) {
        try {
            SrdAddress peer = request.source();
            handles.add(peer);
            answered = true;
            ctx.writeAndFlush(new ControlMessage(Packet.CTL_RESP, local, peer), ctx.voidPromise());
        } catch (LaneException e) {
            ctx.fireExceptionCaught(e);
        }
    }

    private void onResponse(ChannelHandlerContext ctx) {
        state = State.CONFIRMED;
        cancelTimer();
        counters.increment(Counter.CONTROL_EXCHANGES);
        counters.add(Counter.CONTROL_EXCHANGE_NS, loop.nanoTime() - requestedNs);
        ctx.fireUserEventTriggered(Signal.RELEASE);
    }

    private void onTimeout(ChannelHandlerContext ctx, SrdAddress peer) {
        state = State.TIMED_OUT;
        ctx.fireExceptionCaught(new LaneException(
                Reason.TIMEOUT,
                counters.device() + ": no CTL_RESP from " + peer + " within " + Syntax.printDuration(timeout) + "; "
                        + SrdErrors.SECURITY_GROUPS + ", or raise " + NicSettings.SRD_CONTROL_TIMEOUT.property()));
    }

    private void cancelTimer() {
        if (timer != null) {
            timer.cancel();
        }
    }
}
