package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.internal.lane.nic.Nic;
import dev.nettyrdma.internal.lane.nic.SendSlots;
import dev.nettyrdma.internal.lane.nic.SlotPool;
import dev.nettyrdma.internal.lane.srd.Outgoing.State;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.verbs.WorkCompletion;
import io.netty.util.ReferenceCounted;
import java.util.ArrayDeque;

/**
 * The packets that one link has sent and cannot yet forget. Each waits for two things, in either order: the peer's
 * device, whose acknowledgement is the send completion and moves the sequence window, and the peer's software, until
 * which the payload is retained.
 */
final class SendWindow extends SendSlots.Holder {
    /**
     * Counted from the oldest packet that the peer's device has not acknowledged. Half of what a receiver allows, in
     * case a device acknowledges packets in another order than it reports them.
     */
    static final int PACKETS = ReorderHandler.WINDOW_PACKETS / 2;
    /** The rest is for acknowledgements. */
    static final int DATA_PACKETS = PACKETS - 8;

    /** So that a small pool runs out, and the arbiter shares it, instead of whoever was first. */
    private static final int MIN_SLOT_SHARE = 4;

    private final SrdLink link;
    private final SrdDriver driver;
    private final Nic nic;
    private final SendQueue queue;
    private final SendSlots slots;
    private final Backoff backoff;
    private final ArrayDeque<Outgoing> window = new ArrayDeque<>(4);
    private final ArrayDeque<Outgoing> retained = new ArrayDeque<>(4);
    private final ArrayDeque<Outgoing> refused = new ArrayDeque<>(0);
    private int nextSequence = Packet.FIRST_SEQUENCE;
    private int heldSlots;
    private int postedHeaders;
    private long received;
    /** The end of the last frame that asked for an acknowledgement. */
    private long ackRequestedEnd;

    SendWindow(SrdLink link, SrdDriver driver) {
        this.link = link;
        this.driver = driver;
        nic = driver.nic();
        queue = driver.sendQueue();
        slots = nic.sendSlots();
        backoff = new Backoff(nic.loop(), this::resend);
    }

    boolean hasRefused() {
        return !refused.isEmpty();
    }

    /** Whether the link's own limits allow a frame without payload. */
    boolean allowsHeader() {
        return refused.isEmpty() && window.size() < PACKETS && postedHeaders < queue.headerShare();
    }

    /** Whether the link's own limits allow a frame with payload. If not, a completion or an ack is on its way. */
    boolean allowsData() {
        if (!refused.isEmpty()) {
            return false;
        }
        if (window.size() >= DATA_PACKETS || !link.isWithinShare()) {
            nic.counters().increment(Counter.SEND_SLOT_STALLS);
            return false;
        }
        if (heldSlots >= slotShare() && ackRequestedEnd <= received) {
            // The share has shrunk since the last frame, which therefore asked for nothing.
            evict();
        }
        if (heldSlots >= slotShare()) {
            nic.counters().increment(Counter.BUFFER_STALLS);
            return false;
        }
        return true;
    }

    /** Sends the frame in a send slot, and takes the slot over. */
    void sendData(int slot, int payloadBytes) {
        long packet = slots.pool().address(slot);
        heldSlots++;
        if (2 * heldSlots >= slotShare()) {
            Frame.requestAck(packet + Packet.HEADER_BYTES);
        }
        Outgoing out = sequence(packet, payloadBytes);
        out.slot = slot;
        postSlot(out, Packet.OVERHEAD_BYTES + payloadBytes);
    }

    /** Sends a frame whose header is in {@code packet}, which is free again afterwards. */
    void sendByReference(long packet, long payload, int bytes, int key, ReferenceCounted pin, ReferenceCounted buffer) {
        Outgoing out = sequence(packet, bytes);
        out.refer(payload, pin, buffer);
        postSmall(out, packet, Packet.OVERHEAD_BYTES);
        queue.gather(payload, bytes, key);
    }

    void sendHeader(long packet) {
        postSmall(sequence(packet, 0), packet, Packet.OVERHEAD_BYTES);
    }

    void sendControl(ControlMessage message) {
        Outgoing out = driver.newOutgoing(this);
        out.payloadBytes = 0;
        postSmall(out, queue.scratch(), message.encode(queue.scratch()));
    }

    void onPeerReceived(long position) {
        received = position;
        while (!retained.isEmpty() && retained.element().position + retained.element().payloadBytes <= position) {
            Outgoing out = retained.remove();
            out.retained = false;
            tidy(out);
        }
    }

    /** Sends again what the receiver was not ready for, as far as the back-off and the resources allow. */
    void resend() {
        while (!refused.isEmpty() && backoff.mayResend() && link.isWorking()) {
            Outgoing out = refused.element();
            int length = out.copy.length();
            if (out.payloadBytes > 0 && !link.isWithinShare()) {
                break;
            }
            if (!link.hasRoom(out.payloadBytes == 0)) {
                link.awaitRoom();
                break;
            }
            if (out.payloadBytes == 0) {
                postSmall(out, out.copy.address(), length);
            } else if (moveToSlot(out)) {
                postSlot(out, length);
            } else {
                link.awaitRoom();
                backoff.tryAgainSoon();
                break;
            }
            refused.remove();
            out.copy.clear();
            out.resent = true;
            backoff.onResend();
            nic.counters().add(Counter.RESENT_BYTES, out.payloadBytes);
        }
        queue.flush();
    }

    /** Hands every retained frame to the owner, and forgets all that the adapter is done with. */
    void close() {
        backoff.cancel();
        slots.withdraw(this);
        keep(retained.size());
        while (!refused.isEmpty()) {
            settle(refused.remove());
        }
    }

    @Override
    protected void evict() {
        // The owner takes frames only in order, so those before the last that frees a slot go too.
        int count = 0;
        for (int i = 1; i <= retained.size(); i++) {
            Outgoing out = retained.remove();
            retained.add(out);
            count = out.state == State.SETTLED && out.slot != SlotPool.NONE ? i : count;
        }
        keep(count);
        if (count > 0) {
            link.unpark();
        }
    }

    void onCompletion(Outgoing out, int status, int vendorError) {
        if (status == WorkCompletion.SUCCESS) {
            if (out.resent) {
                backoff.onAccepted();
            }
            finish(out, true);
        } else if (vendorError != SrdErrors.RECEIVER_NOT_READY) {
            onLost(out, driver.failure(link, "a send to " + link.peer().address(), status, vendorError));
        } else {
            finish(out, !link.isWorking() || !setAside(out));
        }
    }

    void onLost(Outgoing out, LaneException cause) {
        link.fail(cause);
        finish(out, true);
    }

    /** Never less than a turn: parked part way, whoever came late to an emptying pool would come late again. */
    private int slotShare() {
        return Math.max(slots.share(), Math.max(nic.arbiter().quota(), MIN_SLOT_SHARE));
    }

    private void finish(Outgoing out, boolean settled) {
        boolean header = out.payloadBytes == 0;
        if (header) {
            postedHeaders--;
        }
        if (settled) {
            settle(out);
        }
        link.onWorkDone(header);
    }

    /** Moves a refused packet out of shared memory, so that a peer that has stopped holds none. */
    private boolean setAside(Outgoing out) {
        try {
            out.makeCopy();
        } catch (OutOfMemoryError e) {
            link.fail(new LaneException(
                    LaneException.Reason.SETUP, nic.name() + ": no direct memory for a packet to send again: " + e, e));
            return false;
        }
        out.state = State.REFUSED;
        releaseShared(out);
        refused.add(out);
        backoff.onRefused();
        return true;
    }

    private boolean moveToSlot(Outgoing out) {
        out.slot = slots.acquire();
        if (out.slot == SlotPool.NONE) {
            return false;
        }
        heldSlots++;
        Mem.copy(out.copy.address(), slots.pool().address(out.slot), out.copy.length());
        return true;
    }

    private Outgoing sequence(long packet, int payloadBytes) {
        Packet.writeHeader(
                packet, Packet.FRAME, nextSequence++, link.peer().address().endpointId());
        Outgoing out = driver.newOutgoing(this);
        out.payloadBytes = payloadBytes;
        out.inWindow = true;
        window.add(out);
        if (payloadBytes > 0) {
            long frame = packet + Packet.HEADER_BYTES;
            out.frameType = Frame.type(frame);
            out.position = Frame.position(frame);
            out.retained = true;
            retained.add(out);
            if ((Frame.flags(frame) & Frame.ACK_NOW) != 0) {
                ackRequestedEnd = out.position + payloadBytes;
            }
        }
        return out;
    }

    private void postSlot(Outgoing out, int length) {
        onPost(out, length);
        out.head = slots.pool().address(out.slot);
        queue.send(out, link.peer(), out.head, length, slots.pool().key(out.slot));
        driver.trace("sends", out.head, length);
    }

    private void postSmall(Outgoing out, long packet, int length) {
        onPost(out, length);
        out.head = queue.sendSmall(out, link.peer(), packet, length);
        driver.trace("sends", out.head, length);
    }

    private void onPost(Outgoing out, int length) {
        out.state = State.POSTED;
        out.headBytes = length;
        if (out.payloadBytes == 0) {
            postedHeaders++;
        }
        link.onWorkPosted(out.payloadBytes == 0);
    }

    private void settle(Outgoing out) {
        out.state = State.SETTLED;
        if (out.retained && out.slot != SlotPool.NONE) {
            slots.offer(this);
        }
        tidy(out);
        while (!window.isEmpty() && window.element().state == State.SETTLED) {
            Outgoing oldest = window.remove();
            oldest.inWindow = false;
            tidy(oldest);
        }
    }

    private void keep(int count) {
        for (int i = 0; i < count; i++) {
            Outgoing out = retained.remove();
            link.owner().keep(out.frameType, out.position, out.payload(), out.payloadBytes);
            out.retained = false;
            tidy(out);
        }
    }

    /** Lets go of whatever nothing needs any more. */
    private void tidy(Outgoing out) {
        if (out.state == State.SETTLED && !out.retained) {
            releaseShared(out);
            out.copy.clear();
            if (!out.inWindow) {
                driver.recycle(out);
            }
        }
    }

    private void releaseShared(Outgoing out) {
        out.dropReference();
        if (out.slot != SlotPool.NONE) {
            slots.release(out.slot);
            out.slot = SlotPool.NONE;
            heldSlots--;
        }
    }
}
