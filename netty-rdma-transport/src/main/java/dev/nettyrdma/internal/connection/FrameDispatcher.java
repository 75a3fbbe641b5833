package dev.nettyrdma.internal.connection;

import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.StreamLink;
import dev.nettyrdma.internal.memory.MemorySettings;
import dev.nettyrdma.internal.onesided.OneSided;
import dev.nettyrdma.internal.stream.Inbound;
import dev.nettyrdma.internal.stream.Op;
import dev.nettyrdma.internal.stream.OpReader;
import dev.nettyrdma.internal.stream.Outbound;
import dev.nettyrdma.internal.stream.Sender;
import dev.nettyrdma.internal.stream.StreamContext;
import java.io.IOException;
import java.net.ProtocolException;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Checks each frame from the peer, and hands its parts to the half of the connection that they concern. */
final class FrameDispatcher implements OpReader.Handler {
    /** Answers to the peer's requests may pile up this far beyond the send buffer before it counts as hostile. */
    private static final long MAX_OVERRUN_BYTES = 64 << 20;

    private final StreamContext context;
    private final Inbound inbound;
    private final Outbound outbound;
    private final Sender sender;
    private final Supplier<@Nullable OneSided> oneSided;

    /** {@code oneSided} gives null once the connection is closing. */
    FrameDispatcher(
            StreamContext context,
            Inbound inbound,
            Outbound outbound,
            Sender sender,
            Supplier<@Nullable OneSided> oneSided) {
        this.context = context;
        this.inbound = inbound;
        this.outbound = outbound;
        this.sender = sender;
        this.oneSided = oneSided;
    }

    /** Takes a frame, and returns its type, or 0 if the connection has failed. {@code from} is null for the socket. */
    int onFrame(@Nullable StreamLink from, long frame, int frameBytes) {
        context.wake();
        try {
            return context.fault() == null ? dispatch(from, frame, frameBytes) : 0;
        } catch (ProtocolException e) {
            context.fault(e);
        } catch (OutOfMemoryError e) {
            context.fault(new IOException(
                    "no direct memory is left for received bytes; raise -XX:MaxDirectMemorySize," + " or lower "
                            + MemorySettings.BUFFER_BYTES.property() + " or the window",
                    e));
        } catch (RuntimeException | Error e) {
            context.fault(new IOException("could not take in a frame: " + e, e));
        }
        return 0;
    }

    private int dispatch(@Nullable StreamLink from, long frame, int frameBytes) throws ProtocolException {
        if (frameBytes < Frame.HEADER_BYTES || Frame.length(frame) != frameBytes - Frame.HEADER_BYTES) {
            throw new ProtocolException("the header of a frame of " + frameBytes + " bytes gives another length");
        }
        int type = Frame.type(frame);
        sender.onAck(Frame.received(frame), Frame.limit(frame));
        if (Frame.isSequenced(type)) {
            // A peer that has moved to a link sends nothing there until its bytes on the socket are acknowledged.
            if ((Frame.flags(frame) & Frame.ACK_NOW) != 0 || (from == null && sender.hasLink())) {
                inbound.ackNow();
            }

            long payload = frame + Frame.HEADER_BYTES;
            inbound.accept(type, Frame.position(frame), payload, frameBytes - Frame.HEADER_BYTES, from, this);
        } else if (type != Frame.ACK && type != (from == null ? Frame.CONTROL : Frame.PROBE)) {
            throw new ProtocolException("unknown frame type " + type);
        }
        return type;
    }

    @Override
    public void onOp(int code, long a, long b, long c, long d, int payloadBytes) throws ProtocolException {
        if (payloadBytes > 0 && code != Op.WRITE && code != Op.READ_DATA) {
            throw new ProtocolException("operation " + code + " has a payload");
        }
        if (sender.isOverrun(MAX_OVERRUN_BYTES)) {
            throw new ProtocolException("the peer keeps asking, but does not take the answers");
        }
        OneSided open = code == Op.END || code == Op.PULLED ? null : oneSided.get();
        if (code == Op.END) {
            inbound.onEnd(a);
        } else if (code == Op.PULLED) {
            outbound.onPulled(a, b != 0);
        } else if (open != null) {
            open.onOp(code, a, b, c, d, payloadBytes);
        } else if (code == Op.PULL) {
            // The peer's stream cannot end until it has an answer.
            sender.op(Op.PULLED, 0, 1, 0, 0);
        }
    }

    @Override
    public void onPayload(long address, int length) {
        OneSided open = oneSided.get();
        if (open != null) {
            open.onPayload(address, length);
        }
    }
}
