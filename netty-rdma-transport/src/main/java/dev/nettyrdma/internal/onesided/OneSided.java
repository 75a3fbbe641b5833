package dev.nettyrdma.internal.onesided;

import dev.nettyrdma.internal.stream.Inbound;
import dev.nettyrdma.internal.stream.Op;
import dev.nettyrdma.internal.stream.RailKeys;
import dev.nettyrdma.internal.stream.Sender;
import dev.nettyrdma.internal.stream.StreamContext;
import java.net.ProtocolException;

/** One connection's one-sided work, made when it first has any. It routes operations to the three roles. */
public final class OneSided {
    /** The payload of one operation. */
    static final int CHUNK_BYTES = 32 * 1024;

    /** Then the stream gets its turn. */
    private static final int CHUNKS_PER_BURST = 8;

    private final StreamContext context;
    private final Sender sender;
    private final Initiator initiator;
    private final Target target;
    private final RendezvousReceiver rendezvous;
    private final RailKeys railKeys = new RailKeys();
    private int arrivingCode;

    public OneSided(StreamContext context, Sender sender, Inbound inbound) {
        this.context = context;
        this.sender = sender;
        initiator = new Initiator(context, sender);
        target = new Target(context, sender);
        rendezvous = new RendezvousReceiver(context, sender, inbound);
    }

    public Initiator initiator() {
        return initiator;
    }

    public Target target() {
        return target;
    }

    public void onOp(int code, long a, long b, long c, long d, int payloadBytes) throws ProtocolException {
        arrivingCode = code;
        switch (code) {
            case Op.PULL -> rendezvous.onOffer(a, b, railKeys.take(c), d);
            case Op.RAIL_KEY -> railKeys.onRailKey(a, b);
            case Op.PULL_CANCEL -> rendezvous.stop(false);
            case Op.KEY_QUERY -> target.onKeyQuery(a, (int) b, c != 0);
            case Op.KEY -> initiator.onKey(a, (int) (b >> Integer.SIZE), railKeys.take(b), c, d);
            case Op.KEY_RECALL -> initiator.onKeyRecall(a);
            case Op.KEY_RETURN -> target.onKeyReturn(a);
            case Op.READ -> target.onRead(a, b, c, d);
            case Op.READ_DATA -> initiator.onReadData(a, payloadBytes);
            case Op.WRITE -> target.onWrite(a, b, c, d, payloadBytes);
            case Op.DONE -> initiator.onDone(a, Status.of(b));
            default -> throw new ProtocolException("unknown operation " + code);
        }
    }

    public void onPayload(long from, int length) {
        if (arrivingCode == Op.WRITE) {
            target.onWritePayload(from, length);
        } else {
            initiator.onReadPayload(from, length);
        }
    }

    /** Starts transfers. Not inside a poll or a burst. */
    public void advance() {
        target.advance();
        rendezvous.advance();
        initiator.advance();
    }

    public boolean isAwaitingPeer() {
        return !initiator.isIdle();
    }

    public boolean hasOutput() {
        return target.hasOutput() || initiator.hasOutput();
    }

    /** Sends payloads that go by messages, inside a burst. */
    public void fill() {
        for (int i = 0; i < CHUNKS_PER_BURST && hasOutput(); i++) {
            if (!sender.isFlowing() || sender.isResendLimitReached() || sender.isOpsWindowFull()) {
                return;
            }
            if (target.hasOutput() && (i % 2 == 0 || !initiator.hasOutput())) {
                target.sendSome();
            } else {
                initiator.sendSome();
            }
        }
        if (hasOutput()) {
            context.wake();
        }
    }

    public void onLinkChange() {
        rendezvous.onLinkChange();
        initiator.onLinkChange();
        target.onLinkChange();
    }

    /** If a rail was {@code lost}, reads on it may never end. */
    public void onRailsChanged(boolean lost) {
        if (lost) {
            rendezvous.onLinkChange();
        }
        initiator.onLinkChange();
        target.onRailsChanged();
    }

    public void onLeavingLoop() {
        target.onLeavingLoop();
        rendezvous.onLinkChange();
        initiator.onLeavingLoop();
    }

    /** The peer is gone, so its memory may no longer hold what it offered. */
    public void stopPulling() {
        rendezvous.stop(true);
    }

    /** Fails every transfer and serves no more, while the stream sends its last bytes. */
    public void beginClose(Throwable cause) {
        rendezvous.stop(true);
        initiator.close(cause);
        target.beginClose();
    }

    /** After {@link #beginClose}: revokes every region. */
    public void close() {
        target.close();
    }
}
