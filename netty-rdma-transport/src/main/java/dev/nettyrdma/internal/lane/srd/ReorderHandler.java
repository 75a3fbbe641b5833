package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.memory.Buffers;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.util.ReferenceCountUtil;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Passes one endpoint's frame packets on in sequence, each at most once. One that is early is copied, so that its
 * receive slot, which all endpoints share, is posted again at once.
 */
final class ReorderHandler extends ChannelInboundHandlerAdapter {
    /** A packet is fewer than this many ahead of the first that is missing. A power of two; part of the protocol. */
    static final int WINDOW_PACKETS = 256;

    private final Counters counters;
    private final Packet view = new Packet();
    /** By sequence; made when first needed. */
    private @Nullable ByteBuf[] early = {};

    private int expected = Packet.FIRST_SEQUENCE;
    private int held;

    ReorderHandler(Counters counters) {
        this.counters = counters;
    }

    @Override
    public void channelRead(ChannelHandlerContext ctx, Object message) {
        if (!(message instanceof Packet packet) || packet.type() != Packet.FRAME) {
            ctx.fireChannelRead(message);
            return;
        }
        int ahead = packet.sequence() - expected;
        if (ahead == 0) {
            expected++;
            ctx.fireChannelRead(packet);
            passOnHeld(ctx);
        } else if (ahead < 0) {
            counters.increment(Counter.STRAY_PACKETS);
        } else if (ahead < WINDOW_PACKETS) {
            hold(ctx, packet);
        } else {
            ctx.fireExceptionCaught(new LaneException(
                    Reason.PROTOCOL,
                    counters.device() + ": the peer sent a packet " + ahead
                            + " ahead of its turn, outside the window of " + WINDOW_PACKETS
                            + "; check that both ends run compatible releases"));
        }
    }

    @Override
    public void handlerRemoved(ChannelHandlerContext ctx) {
        for (ByteBuf copy : early) {
            ReferenceCountUtil.release(copy);
        }
        Arrays.fill(early, null);
        held = 0;
    }

    private void hold(ChannelHandlerContext ctx, Packet packet) {
        if (early.length == 0) {
            early = new ByteBuf[WINDOW_PACKETS];
        }
        int index = packet.sequence() & (WINDOW_PACKETS - 1);
        if (early[index] == null) {
            early[index] = Packet.copy(ctx.alloc(), packet.address(), packet.length(), packet.length());
            held++;
            counters.increment(Counter.REORDERED_PACKETS);
        } else {
            counters.increment(Counter.STRAY_PACKETS);
        }
    }

    private void passOnHeld(ChannelHandlerContext ctx) {
        while (held > 0) {
            int index = expected & (WINDOW_PACKETS - 1);
            ByteBuf copy = early[index];
            if (copy == null) {
                return;
            }
            early[index] = null;
            held--;
            expected++;
            ctx.fireChannelRead(view.wrap(Buffers.address(copy), copy.readableBytes()));
            copy.release();
        }
    }
}
