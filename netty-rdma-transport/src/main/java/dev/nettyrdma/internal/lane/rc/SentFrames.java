package dev.nettyrdma.internal.lane.rc;

import dev.nettyrdma.internal.lane.nic.SendSlots;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LinkOwner;
import io.netty.util.ReferenceCountUtil;
import io.netty.util.ReferenceCounted;
import org.jspecify.annotations.Nullable;

/**
 * The sequenced frames that one link holds a slot for, oldest first. A slot goes back when both of two things have
 * happened, in either order: the adapter is done with it, and the peer has its bytes or the owner has a copy.
 */
final class SentFrames extends SendSlots.Holder {
    /** Copying a payload of this size out costs less than waiting for its acknowledgement. */
    private static final int CHEAP_COPY_BYTES = 2048;

    private final LinkOwner owner;
    private final SendSlots slots;
    private final SendQueue queue;
    private Entry[] ring = {};
    // Counts of frames. Those from head to needed wait only for the adapter.
    private long head;
    private long needed;
    private long tail;
    /** The end of the newest frame that asked for an acknowledgement. */
    private long askedPosition;

    private long receivedPosition;
    private boolean closed;

    SentFrames(LinkOwner owner, SendSlots slots, SendQueue queue) {
        this.owner = owner;
        this.slots = slots;
        this.queue = queue;
    }

    /** Whether the link may take another slot. If not, an acknowledgement or a completion will change that. */
    boolean makeRoom() {
        if (tail - head >= slots.share() && needed < tail) {
            if (!awaitsAck() || entry(needed).length <= CHEAP_COPY_BYTES) {
                evict();
            }
        }
        return tail - head < slots.share();
    }

    /** Records the frame in {@code slot}, for the request just added and not yet posted. */
    void add(int slot, long payload, int length, boolean inline) {
        if (tail - head == ring.length) {
            grow();
        }
        long frame = slots.pool().address(slot);
        Entry entry = entry(tail++);
        entry.slot = slot;
        entry.request = queue.added();
        entry.inline = inline;
        entry.type = Frame.type(frame);
        entry.position = Frame.position(frame);
        entry.payload = payload;
        entry.length = length;
        if (!awaitsAck() && 2 * (tail - head) >= slots.share()) {
            Frame.requestAck(frame);
            askedPosition = entry.position + length;
        }
    }

    /** Retains the memory that the newest frame's payload is gathered from. */
    void pin(ReferenceCounted pin, ReferenceCounted buffer) {
        Entry entry = entry(tail - 1);
        entry.pin = pin.retain();
        entry.buffer = buffer.retain();
    }

    /** Returns whether that was news. */
    boolean onPeerReceived(long position) {
        if (position <= receivedPosition) {
            return false;
        }
        receivedPosition = position;
        while (needed < tail && entry(needed).position + entry(needed).length <= position) {
            needed++;
        }
        releaseDone();
        return true;
    }

    /** Call after a post and after a completion. */
    void onAdapterProgress() {
        releaseDone();
        if (needed < tail && isAdapterDone(entry(needed))) {
            slots.offer(this);
        }
    }

    @Override
    protected void evict() {
        while (needed < tail && isAdapterDone(entry(needed))) {
            keep(entry(needed++));
        }
        releaseDone();
    }

    /** Hands every frame that the peer may lack to the owner. */
    void keepAll() {
        while (needed < tail) {
            keep(entry(needed++));
        }
        closed = true;
        slots.withdraw(this);
        releaseDone();
    }

    /** The queue pair is gone. */
    void releaseAll() {
        needed = tail;
        slots.withdraw(this);
        while (head < tail) {
            release(entry(head++));
        }
    }

    private boolean awaitsAck() {
        return askedPosition > receivedPosition;
    }

    private boolean isAdapterDone(Entry entry) {
        return entry.request <= (entry.inline ? queue.posted() : queue.completed())
                || (closed && entry.request > queue.posted());
    }

    private void keep(Entry entry) {
        owner.keep(entry.type, entry.position, entry.payload, entry.length);
    }

    private void releaseDone() {
        while (head < needed && isAdapterDone(entry(head))) {
            release(entry(head++));
        }
    }

    private void release(Entry entry) {
        slots.release(entry.slot);
        if (entry.pin != null) {
            ReferenceCountUtil.safeRelease(entry.pin);
            ReferenceCountUtil.safeRelease(entry.buffer);
            entry.pin = null;
            entry.buffer = null;
        }
    }

    private Entry entry(long index) {
        return ring[(int) index & (ring.length - 1)];
    }

    private void grow() {
        Entry[] larger = new Entry[Math.max(2, 2 * ring.length)];
        for (long i = head; i < head + larger.length; i++) {
            larger[(int) i & (larger.length - 1)] = i < tail ? entry(i) : new Entry();
        }
        ring = larger;
    }

    private static final class Entry {
        int slot;
        long request;
        boolean inline;
        int type;
        long position;
        long payload;
        int length;

        @Nullable
        ReferenceCounted pin;

        @Nullable
        ReferenceCounted buffer;
    }
}
