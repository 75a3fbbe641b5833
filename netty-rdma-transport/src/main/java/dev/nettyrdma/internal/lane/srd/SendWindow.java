package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.internal.lane.nic.NicLane;
import dev.nettyrdma.internal.lane.nic.SentFrame;
import dev.nettyrdma.internal.lane.nic.SentFrames;
import dev.nettyrdma.internal.lane.nic.TransferOperation;
import dev.nettyrdma.internal.lane.nic.WorkRequestOwner;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.memory.Buffers;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.verbs.WorkCompletion;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.Unpooled;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * The requests that one link has posted. It numbers the packets, keeps them within the receiver's reorder window, and
 * sends again those that the receiver was not ready for.
 */
final class SendWindow {
    /**
     * Counted from the oldest packet that the peer's device has not acknowledged. Half of what a receiver allows, in
     * case a device acknowledges packets in another order than it reports them.
     */
    static final int PACKETS = ReorderHandler.WINDOW_PACKETS / 2;
    /** The rest is for acknowledgements. */
    static final int DATA_PACKETS = PACKETS - 8;

    /** A frame or a control message, from its first post until the peer's device has it. */
    static final class SentPacket extends SentFrame {
        /** Holds the packet while it waits to be sent again. */
        private ByteBuf copy = Unpooled.EMPTY_BUFFER;
        /** Where its headers are. The payload may lie elsewhere. */
        private long address;

        private int bytes;
        /** Its place in the window, or -1 for a control message. */
        private int place;

        private boolean resent;

        SentPacket(SentFrames<?> frames) {
            super(frames);
        }
    }

    private final SrdLink link;
    private final SrdNic nic;
    private final SendQueue queue;
    private final Backoff backoff;
    /** By place: the packets after the oldest that the peer's device has acknowledged. */
    private final boolean[] acknowledged = new boolean[PACKETS];

    private final ArrayDeque<SentPacket> refused = new ArrayDeque<>(0);
    private int oldestSequence = Packet.FIRST_SEQUENCE;
    private int nextSequence = Packet.FIRST_SEQUENCE;
    private int postedHeaders;
    private int postedData;

    SendWindow(SrdLink link, SrdNic nic) {
        this.link = link;
        this.nic = nic;
        queue = nic.sendQueue;
        backoff = new Backoff(nic.loop, this::resend);
    }

    SrdLink.Peer peer() {
        return link.peer();
    }

    boolean isIdle() {
        return postedHeaders + postedData == 0;
    }

    boolean allowsRequest(boolean header) {
        return header ? postedHeaders < queue.headerShare() : postedData < queue.share();
    }

    boolean allowsPacket(boolean header) {
        return refused.isEmpty() && nextSequence - oldestSequence < (header ? PACKETS : DATA_PACKETS);
    }

    /** Sends a frame, with room for the packet's header before {@code header}. A payload by reference follows. */
    void send(SentPacket packet, long header) {
        long address = header - Packet.HEADER_BYTES;
        packet.place = nextSequence & (PACKETS - 1);
        packet.resent = false;
        Packet.writeHeader(
                address, Packet.FRAME, nextSequence++, peer().address().endpointId());
        post(packet, address, Packet.OVERHEAD_BYTES + (packet.hasSlot() ? packet.length : 0));
    }

    void sendControl(ControlMessage message) {
        SentPacket packet = link.frames.newFrame();
        packet.place = -1;
        packet.resent = false;
        post(packet, nic.sendSlots.scratch(), message.encode(nic.sendSlots.scratch()));
        queue.flush();
    }

    void transfer(TransferOperation operation) {
        onAdded(false);
        queue.transfer(this, operation);
    }

    /** Sends again what the receiver was not ready for, as far as the back-off and the resources allow. */
    void resend() {
        while (!refused.isEmpty() && backoff.mayResend() && link.isWorking()) {
            SentPacket packet = refused.element();
            boolean header = packet.length == 0;
            if (!(header || allowsRequest(false)) || !link.findRoom(header)) {
                break;
            }
            long address = header ? packet.address : moveToSlot(packet);
            if (address == 0) {
                link.awaitRoom();
                backoff.tryAgainSoon();
                break;
            }
            post(refused.remove(), address, packet.bytes);
            packet.copy.release();
            packet.resent = true;
            backoff.onResend();
            nic.counters.add(Counter.RESENT_BYTES, packet.length);
        }
        queue.flush();
    }

    /** Forgets the packets that wait to be sent again. The link's owner has their payloads by now. */
    void close() {
        backoff.cancel();
        for (SentPacket packet = refused.poll(); packet != null; packet = refused.poll()) {
            packet.copy.release();
            packet.onAdapterDone(null);
        }
    }

    void onCompletion(WorkRequestOwner work, int status, int vendorError) {
        if (status == WorkCompletion.SUCCESS) {
            if (work instanceof SentPacket packet && packet.resent) {
                backoff.onAccepted();
            }
            finish(work, null);
        } else if (work instanceof SentPacket packet && vendorError == SrdErrors.RECEIVER_NOT_READY) {
            onRefused(packet);
        } else {
            // After an orderly close, the last packet may find the peer's queue pair gone. That is no fault.
            if (link.isWorking() || SrdErrors.isSilence(vendorError)) {
                nic.countFailedCompletion(status);
            }
            String what = "a send to ";
            if (work instanceof TransferOperation operation) {
                what = operation.transfer.write() ? "an RDMA WRITE to " : "an RDMA READ from ";
            }
            LaneException cause = nic.onFailedCompletion(what + peer().address(), status, vendorError);
            // A wrong key or address is one transfer's fault alone: unlike an RC queue pair, the link goes on.
            if (work instanceof SentPacket || vendorError != SrdErrors.BAD_REMOTE_ADDRESS) {
                link.fail(cause);
            }
            finish(work, cause);
        }
    }

    /** The request was never posted, or its queue pair is gone. */
    void onDropped(WorkRequestOwner work, LaneException cause) {
        link.fail(cause);
        finish(work, cause);
    }

    /** Moves the packet out of the memory that links share, so that a peer which has stopped holds none of it. */
    private void onRefused(SentPacket packet) {
        if (!link.isWorking()) {
            finish(packet, null);
            return;
        }
        int byReference = packet.hasSlot() ? 0 : packet.length;
        try {
            packet.copy =
                    Packet.copy(ByteBufAllocator.DEFAULT, packet.address, packet.bytes, packet.bytes + byReference);
        } catch (OutOfMemoryError e) {
            onDropped(packet, NicLane.setupFailure(nic.name(), e));
            return;
        }
        packet.address = Buffers.address(packet.copy);
        Mem.copy(packet.payload, packet.address + packet.bytes, byReference);
        packet.bytes += byReference;
        packet.payload = packet.address + Packet.OVERHEAD_BYTES;
        link.frames.releaseMemory(packet);
        refused.add(packet);
        backoff.onRefused();
        onDone(packet.length == 0);
    }

    /** Returns the packet's new address, or 0 if no slot is free. */
    private long moveToSlot(SentPacket packet) {
        long address = nic.sendSlots.claim();
        if (address != 0) {
            Mem.copy(packet.address, address, packet.bytes);
            link.frames.takeSlot(packet, address + Packet.HEADER_BYTES);
            packet.payload = address + Packet.OVERHEAD_BYTES;
        }
        return address;
    }

    private void post(SentPacket packet, long address, int bytes) {
        onAdded(packet.length == 0);
        packet.bytes = bytes;
        packet.address = address;
        if (packet.hasSlot()) {
            queue.send(this, packet, address, bytes, nic.sendSlots.key(packet.slot));
        } else {
            packet.address = queue.sendCopy(this, packet, address, bytes);
        }
        nic.trace("sends", packet.address, bytes);
    }

    private void finish(WorkRequestOwner work, @Nullable LaneException failure) {
        boolean header = work instanceof SentPacket packet && packet.length == 0;
        if (work instanceof SentPacket packet && packet.place >= 0) {
            acknowledged[packet.place] = true;
            while (acknowledged[oldestSequence & (PACKETS - 1)]) {
                acknowledged[oldestSequence++ & (PACKETS - 1)] = false;
            }
        }
        try {
            work.onAdapterDone(failure);
        } finally {
            // The link cannot be disposed of while a request is counted.
            onDone(header);
        }
    }

    private void onAdded(boolean header) {
        count(header, 1);
        link.onRequestAdded();
        link.onCompletionDue();
    }

    private void onDone(boolean header) {
        count(header, -1);
        if (!refused.isEmpty()) {
            link.awaitRoom();
        }
        link.onCompletion();
        link.onRequestsDone(1);
        link.disposeIfDone();
    }

    private void count(boolean header, int change) {
        if (header) {
            postedHeaders += change;
        } else {
            postedData += change;
        }
    }
}
