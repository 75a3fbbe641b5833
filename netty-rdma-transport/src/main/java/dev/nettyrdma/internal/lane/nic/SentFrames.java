package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.link.Frame;
import io.netty.util.ReferenceCountUtil;
import java.util.ArrayDeque;

/**
 * The frames that one link has sent and cannot yet forget. A frame's memory is released when two things have happened,
 * in either order: the adapter is done with it, and the peer has its bytes or the link's owner has a copy.
 *
 * @param <F> what the lane records about a frame
 */
public final class SentFrames<F extends SentFrame> {
    /** Copying a payload of this size out costs less than waiting for its acknowledgement. */
    private static final int CHEAP_COPY_BYTES = 2048;

    /** Whether {@link SendSlots} has this on its list of holders. */
    boolean listed;

    private final NicLink<F> link;
    private final SendSlots slots;
    private final ArrayDeque<SentFrame> retained = new ArrayDeque<>(4);
    private final ArrayDeque<SentFrame> spare = new ArrayDeque<>(4);
    private int heldSlots;
    /** The retained frames whose slot a copy would free. */
    private int evictable;
    /** The end of the newest frame that asked for an acknowledgement. */
    private long askedPosition;

    private long receivedPosition;

    SentFrames(NicLink<F> link, SendSlots slots) {
        this.link = link;
        this.slots = slots;
    }

    /** Returns a record for a request that is about to be posted, with no payload to retain. */
    @SuppressWarnings("unchecked") // Every spare frame came from the link.
    public F newFrame() {
        F frame = spare.isEmpty() ? link.newFrame() : (F) spare.pop();
        frame.inAdapter = true;
        frame.length = 0;
        return frame;
    }

    /**
     * Gives {@code frame} the claimed slot, where its header is, and asks for an acknowledgement if slots run short.
     */
    public void takeSlot(SentFrame frame, long header) {
        frame.slot = slots.commit();
        heldSlots++;
        if (!awaitsAck() && 2 * heldSlots >= link.slotShare()) {
            Frame.requestAck(header);
            askedPosition = frame.position + frame.length;
        }
    }

    /** Releases a frame's slot and the application's memory. The caller has a copy, if it still needs the bytes. */
    public void releaseMemory(SentFrame frame) {
        if (frame.hasSlot()) {
            slots.release(frame.slot);
            frame.slot = SlotPool.NONE;
            heldSlots--;
        }
        if (frame.pin != null) {
            ReferenceCountUtil.safeRelease(frame.pin);
            ReferenceCountUtil.safeRelease(frame.buffer);
            frame.pin = null;
            frame.buffer = null;
        }
    }

    F add(long header, long payload, int length) {
        F frame = newFrame();
        frame.type = Frame.type(header);
        frame.position = Frame.position(header);
        frame.payload = payload;
        frame.length = length;
        frame.retained = true;
        retained.add(frame);
        return frame;
    }

    /** Whether the link may take another slot. If not, an acknowledgement or a completion will change that. */
    boolean makeRoom() {
        boolean full = heldSlots >= link.slotShare();
        if (full && evictable > 0 && (!awaitsAck() || retained.element().length <= CHEAP_COPY_BYTES)) {
            evict();
            return heldSlots < link.slotShare();
        }
        return !full;
    }

    /** Returns false if that was known already. */
    boolean onPeerReceived(long position) {
        if (position <= receivedPosition) {
            return false;
        }
        receivedPosition = position;
        while (!retained.isEmpty() && retained.element().position + retained.element().length <= position) {
            forgetOldest();
        }
        return true;
    }

    void onAdapterDone(SentFrame frame) {
        frame.inAdapter = false;
        if (!frame.retained) {
            recycle(frame);
        } else if (frame.hasSlot()) {
            evictable++;
            slots.offer(this);
        }
    }

    /**
     * Frees what slots it can by having the owner copy their frames, and those before, since it takes them in order.
     */
    void evict() {
        while (evictable > 0) {
            keepOldest();
            link.unpark();
        }
    }

    /** Has the owner copy every frame that the peer may lack. */
    void keepAll() {
        while (!retained.isEmpty()) {
            keepOldest();
        }
        slots.withdraw(this);
    }

    private boolean awaitsAck() {
        return askedPosition > receivedPosition;
    }

    private void keepOldest() {
        SentFrame frame = retained.element();
        link.owner.keep(frame.type, frame.position, frame.payload, frame.length);
        forgetOldest();
    }

    private void forgetOldest() {
        SentFrame frame = retained.remove();
        frame.retained = false;
        if (!frame.inAdapter) {
            evictable -= frame.hasSlot() ? 1 : 0;
            recycle(frame);
        }
    }

    private void recycle(SentFrame frame) {
        releaseMemory(frame);
        spare.push(frame);
    }
}
