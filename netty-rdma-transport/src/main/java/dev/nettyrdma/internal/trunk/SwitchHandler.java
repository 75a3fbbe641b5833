package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.control.Control.Refusal;
import dev.nettyrdma.internal.control.WireupHandler.HandshakeDone;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelPromise;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What both ends do to change lanes. Either end may drop a link and say so; only the server builds new ones, so two
 * switches never cross. An exception from a handler ends the connection.
 */
public abstract sealed class SwitchHandler extends ChannelInboundHandlerAdapter
        permits ServerSwitchHandler, ClientSwitchHandler {
    /** A switch that an application asked for. The promise is null if it is the peer's. */
    record Request(Lane lane, @Nullable ChannelPromise promise) {}

    final Route route;
    final Refusals refusals;
    final ArrayDeque<Request> requests = new ArrayDeque<>(0);
    List<Lane> ownLanes;
    List<Lane> peerLanes = List.of();

    private final String self;
    private final String peer;
    private @Nullable ChannelHandlerContext context;

    SwitchHandler(Route route, Refusals refusals, List<Lane> ownLanes, boolean server) {
        this.route = route;
        this.refusals = refusals;
        this.ownLanes = ownLanes;
        self = server ? "server" : "client";
        peer = server ? "client" : "server";
    }

    /** The channel is on a loop, where it allows these lanes. */
    public abstract void onAttached(List<Lane> lanes);

    /** The channel is about to leave its loop, and links cannot go with it. */
    public void onDetaching() {
        route.dropCandidate(null);
        failCurrent(new LaneException(Reason.MOVED, "the channel left its event loop"));
    }

    public abstract void request(Lane lane, ChannelPromise promise);

    abstract void onControl(Control message) throws IOException;

    abstract void onHandshakeDone(HandshakeDone greeted) throws IOException;

    /** {@code event} is about the candidate. */
    abstract void onCandidateEvent(Route.Event event, TrunkStream candidate);

    /** The candidate can be opened now. */
    abstract void onPrepared();

    /** The peer has dropped the candidate. */
    abstract void onCandidateDown(Refusal refusal);

    /** The peer has dropped a link whose other end is still being prepared here. */
    abstract void onDownBeforeCandidate();

    /** The current link is gone, and the stream is on the socket or waiting. */
    abstract void onCurrentLost(Refusal refusal);

    @Override
    public void handlerAdded(ChannelHandlerContext ctx) {
        context = ctx;
    }

    @Override
    public void handlerRemoved(ChannelHandlerContext ctx) {
        for (Request request = requests.poll(); request != null; request = requests.poll()) {
            ChannelPromise promise = request.promise();
            if (promise != null) {
                route.later(() -> promise.tryFailure(new ClosedChannelException()));
            }
        }
    }

    @Override
    public void channelRead(ChannelHandlerContext ctx, Object message) throws IOException {
        if (message instanceof Control.Rail rail) {
            TrunkStream current = route.current(rail.generation());
            if (current != null) {
                current.onMessage(rail);
            }
            return;
        }
        if (!(message instanceof Control.Down(int generation, Reason reason, String text))) {
            onControl((Control) message);
            return;
        }
        TrunkStream candidate = route.candidate(generation);
        TrunkStream current = route.current(generation);
        if (candidate != null) {
            Refusal refusal = refusal(candidate.lane(), new LaneException(reason, text), peer);
            dropCandidate(refusal);
            onCandidateDown(refusal);
        } else if (route.isPreparing(generation)) {
            onDownBeforeCandidate();
        } else if (current != null) {
            if (reason != Reason.MOVED || current.isUnproven()) {
                // The peer's end of the trunk has failed or is gone. Each other stream hears so on its own socket.
                current.trunk.retire();
            }
            loseCurrent(refusal(current.lane(), new LaneException(reason, text), peer));
        }
    }

    @Override
    public void userEventTriggered(ChannelHandlerContext ctx, Object event) throws IOException {
        if (event instanceof HandshakeDone greeted) {
            route.onPeerVersion(greeted.version());
            usePeerLanes(greeted.peerLanes());
            onHandshakeDone(greeted);
            ctx.fireUserEventTriggered(event);
        } else if (event instanceof Route.Prepared(int generation)) {
            if (route.isPreparing(generation)) {
                onPrepared();
            }
        } else if (event instanceof Route.Event linkEvent) {
            if (linkEvent instanceof Route.Failed failed && failed.cause().reason() == Reason.PROTOCOL) {
                throw new ProtocolException(failed.cause().getMessage());
            }
            TrunkStream candidate = route.candidate(linkEvent.generation());
            if (candidate != null) {
                onCandidateEvent(linkEvent, candidate);
            } else if (linkEvent instanceof Route.Failed failed && route.current(failed.generation()) != null) {
                failCurrent(failed.cause());
            }
        }
    }

    final void usePeerLanes(List<Lane> lanes) {
        peerLanes = lanes;
        route.allowSocket(isCommon(Lane.TCP));
    }

    final boolean isCommon(Lane lane) {
        return ownLanes.contains(lane) && peerLanes.contains(lane);
    }

    /** Drops the candidate, if there is one, and tells the peer why. */
    final void failCandidate(int generation, LaneException cause) {
        send(new Control.Down(generation, cause.reason(), cause.getMessage()));
        TrunkStream candidate = route.candidate(generation);
        if (candidate != null) {
            dropCandidate(ownRefusal(candidate.lane(), cause));
        } else if (route.isPreparing(generation)) {
            route.dropCandidate(null);
        }
    }

    private void dropCandidate(Refusal refusal) {
        route.dropCandidate(refusal.reason() == Reason.MOVED ? null : refusal);
    }

    final Refusal ownRefusal(Lane lane, LaneException cause) {
        return refusal(lane, cause, self);
    }

    private static Refusal refusal(Lane lane, LaneException cause, String end) {
        return new Refusal(lane, cause.reason(), cause.on(end).getMessage());
    }

    final void record(Refusal refusal) {
        if (refusal.reason() != Reason.MOVED) {
            refusals.record(refusal, route.loop().stats());
        }
    }

    final void commit(Control.Commit commit, List<Lane> clientLanes) {
        refusals.clear(commit.lane());
        String reason = switch (commit.motive()) {
            case WIREUP -> "the connection's first lane is ready";
            case FAILOVER -> "the lane before it failed";
            case RECOVERY -> "a better lane works again";
            case REQUEST -> "an application asked for it";
        };

        Lane best = clientLanes.stream().filter(this::isCommon).findFirst().orElse(Lane.TCP);
        boolean fallenBack =
                commit.lane() == Lane.TCP && best != Lane.TCP && commit.motive() != Control.SwitchReason.REQUEST;
        route.commit(commit.generation(), commit.lane(), commit.motive().label(), reason, fallenBack);
    }

    /** Completes this end's request. {@code failure} is empty on success. */
    final void complete(Request request, ChannelPromise promise, String failure) {
        route.later(() -> {
            if (failure.isEmpty()) {
                promise.trySuccess();
            } else {
                promise.tryFailure(
                        new IOException("could not switch to " + request.lane().label() + ": " + failure));
            }
        });
    }

    static byte[] bytesOf(ByteBuffer address) {
        byte[] bytes = new byte[address.remaining()];
        address.duplicate().get(bytes);
        return bytes;
    }

    final void send(Control message) {
        context().writeAndFlush(message, context().voidPromise());
    }

    final void fail(IOException cause) {
        context().fireExceptionCaught(cause);
    }

    final void failCurrent(LaneException cause) {
        TrunkStream current = route.current();
        if (current != null) {
            // Send the reason first, so that the peer has it when its end of the link fails.
            send(new Control.Down(route.generation(), cause.reason(), cause.getMessage()));
            loseCurrent(ownRefusal(current.lane(), cause));
        }
    }

    private void loseCurrent(Refusal refusal) {
        record(refusal);
        route.dropCurrent(refusal.reason().label(), refusal.text());
        onCurrentLost(refusal);
    }

    private ChannelHandlerContext context() {
        return Objects.requireNonNull(context);
    }
}
