package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.internal.lane.nic.SlotPool;
import dev.nettyrdma.internal.link.LaneException;
import io.netty.buffer.ByteBufAllocator;
import io.netty.util.ReferenceCounted;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One packet that a {@link SendWindow} still has to do with. Its bytes are in a send slot, or in a send queue entry's
 * buffer and the application's memory, or in its copy. Reused among a loop's links.
 */
final class Outgoing implements SendQueue.Work {
    enum State {
        POSTED,
        /** The receiver was not ready. It waits in its copy to be sent again. */
        REFUSED,
        /** The peer's device has it, or the link has failed. */
        SETTLED
    }

    final PacketCopy copy = new PacketCopy();

    @Nullable
    SendWindow window;

    State state = State.SETTLED;
    /** It counts against the sequence window. */
    boolean inWindow;
    /** The peer's software is not known to have its payload, and the owner has not kept it. */
    boolean retained;

    boolean resent;
    int slot = SlotPool.NONE;
    long head;
    int headBytes;

    int frameType;
    long position;
    int payloadBytes;

    private long tail;
    private @Nullable ReferenceCounted pin;
    private @Nullable ReferenceCounted buffer;

    /** Makes the application's memory the payload. */
    void refer(long address, ReferenceCounted newPin, ReferenceCounted newBuffer) {
        tail = address;
        pin = newPin.retain();
        buffer = newBuffer.retain();
    }

    long payload() {
        if (buffer != null) {
            return tail;
        }
        return (copy.isEmpty() ? head : copy.address()) + Packet.OVERHEAD_BYTES;
    }

    void makeCopy() {
        copy.fill(ByteBufAllocator.DEFAULT, head, headBytes, tail, buffer == null ? 0 : payloadBytes);
    }

    void dropReference() {
        if (pin != null && buffer != null) {
            pin.release();
            buffer.release();
            pin = null;
            buffer = null;
        }
    }

    @Override
    public void onCompletion(int status, int vendorError) {
        Objects.requireNonNull(window).onCompletion(this, status, vendorError);
    }

    @Override
    public void onLost(LaneException cause) {
        Objects.requireNonNull(window).onLost(this, cause);
    }
}
