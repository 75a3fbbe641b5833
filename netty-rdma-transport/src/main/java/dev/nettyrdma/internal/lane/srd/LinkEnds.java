package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.stats.Counter;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOutboundHandlerAdapter;
import io.netty.channel.ChannelPromise;

/** The handlers that join a link's pipeline to the queue pair below and the owner above. */
final class LinkEnds {
    private LinkEnds() {}

    static final class Head extends ChannelOutboundHandlerAdapter {
        private final SrdLink link;

        Head(SrdLink link) {
            this.link = link;
        }

        @Override
        public void write(ChannelHandlerContext ctx, Object message, ChannelPromise promise) {
            link.sendControl((ControlMessage) message);
            promise.trySuccess();
        }

        @Override
        public void flush(ChannelHandlerContext ctx) {}
    }

    static final class Tail extends ChannelInboundHandlerAdapter {
        private final SrdLink link;

        Tail(SrdLink link) {
            this.link = link;
        }

        @Override
        public void channelRead(ChannelHandlerContext ctx, Object message) {
            Packet packet = (Packet) message;
            if (packet.type() == Packet.FRAME) {
                link.deliver(packet);
            } else {
                // The control handler has finished and left, so this is a repeat.
                link.counters().increment(Counter.CONTROL_DROPS);
            }
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
            link.fail(
                    cause instanceof LaneException worded
                            ? worded
                            : new LaneException(
                                    LaneException.Reason.OTHER, link.counters().device() + ": " + cause, cause));
        }
    }
}
