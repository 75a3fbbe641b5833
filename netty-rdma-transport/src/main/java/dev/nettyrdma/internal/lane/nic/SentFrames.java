package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.loop.Timer;
import io.netty.util.ReferenceCountUtil;
import java.util.ArrayDeque;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The frames that one link has sent and cannot yet forget. A frame's memory is released when two things have happened,
 * in either order: the adapter is done with it, and the peer has its bytes or the link's owner has a copy.
 *
 * @param <F> what the lane records about a frame
 */
public final class SentFrames<F extends SentFrame> {
    /** Copying a payload of this size out costs less than waiting for its acknowledgement. */
    private static final int CHEAP_COPY_BYTES = 2048;

    /** A stream may have ended at the peer. So the others wait no longer than this for its acknowledgement. */
    private static final long ACK_WAIT_NS = 10_000_000;

    /** The retained frames of one stream, oldest first. The peer acknowledges each stream by itself. */
    static final class Stream {
        final int id;
        final ArrayDeque<SentFrame> retained = new ArrayDeque<>(2);
        /** The retained frames whose slot a copy would free. */
        int evictable;
        /** The end of the frame that has asked for an acknowledgement, until that comes; otherwise 0. */
        long askedPosition;
        /** Whether that acknowledgement has taken too long to wait for. */
        boolean late;

        /** Whether it is in {@link SentFrames#evictables}. */
        boolean listed;

        Stream(int id) {
            this.id = id;
        }
    }

    /** Whether {@link SendSlots} has this on its list of holders. */
    boolean listed;

    private final NicLink<F> link;
    private final SendSlots slots;
    private final Timer ackTimer = new Timer(this::onAcksLate);
    private final ArrayDeque<SentFrame> spare = new ArrayDeque<>(4);
    /** Every stream with an evictable frame, and some that had one. */
    private final ArrayDeque<Stream> evictables = new ArrayDeque<>(2);

    private @Nullable Stream[] streams = new Stream[1];
    private int heldSlots;
    /** How many streams have asked for an acknowledgement. */
    private int asking;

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
        Stream stream = frame.retainedIn;
        // With many streams of small frames, an acknowledgement for each would cost more than the copies.
        if (stream != null
                && stream.askedPosition == 0
                && 2 * heldSlots >= link.slotShare()
                && (asking == 0 || frame.length > CHEAP_COPY_BYTES)) {
            Frame.requestAck(header);
            stream.askedPosition = frame.position + frame.length;
            asking++;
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
        Stream stream = open(Frame.stream(header));
        frame.retainedIn = stream;
        stream.retained.add(frame);
        return frame;
    }

    private Stream open(int id) {
        if (id >= streams.length) {
            streams = Arrays.copyOf(streams, 2 * Integer.highestOneBit(id));
        }
        Stream stream = streams[id];
        if (stream == null) {
            stream = new Stream(id);
            streams[id] = stream;
        }
        return stream;
    }

    private @Nullable Stream find(int id) {
        return id < streams.length ? streams[id] : null;
    }

    /** Whether the link may take another slot. If not, an acknowledgement or a completion will change that. */
    boolean makeRoom() {
        for (int left = evictables.size(); left > 0 && heldSlots >= link.slotShare(); left--) {
            Stream stream = evictables.remove();
            if (stream.evictable > 0
                    && stream.askedPosition != 0
                    && !stream.late
                    && stream.retained.element().length > CHEAP_COPY_BYTES) {
                evictables.add(stream);
            } else {
                evict(stream);
            }
        }
        boolean room = heldSlots < link.slotShare();
        if (room) {
            ackTimer.cancel();
        } else if (link.owner.isShared() && !evictables.isEmpty() && !ackTimer.isScheduled()) {
            link.owner.loop().schedule(ackTimer, ACK_WAIT_NS);
        }
        return room;
    }

    private void onAcksLate() {
        evictables.forEach(stream -> stream.late = stream.askedPosition != 0);
        link.unpark();
    }

    /** Returns whether that may let the link send more. */
    boolean onPeerReceived(int id, long position) {
        Stream stream = find(id);
        if (stream == null) {
            return false;
        }
        if (stream.askedPosition != 0 && stream.askedPosition <= position) {
            stream.askedPosition = 0;
            stream.late = false;
            asking--;
        }
        for (SentFrame oldest;
                (oldest = stream.retained.peek()) != null && oldest.position + oldest.length <= position; ) {
            forgetOldest(stream);
        }
        return true;
    }

    void onAdapterDone(SentFrame frame) {
        frame.inAdapter = false;
        link.owner.onFrameDone(frame.length);
        Stream stream = frame.retainedIn;
        if (stream == null) {
            recycle(frame);
        } else if (frame.hasSlot()) {
            stream.evictable++;
            if (!stream.listed) {
                stream.listed = true;
                evictables.add(stream);
            }
            slots.offer(this);
        }
    }

    /** Frees what slots it can by having the owner copy their frames. */
    void evict() {
        while (!evictables.isEmpty()) {
            evict(evictables.remove());
        }
    }

    /** The owner takes a stream's frames in order, so those before an evictable one are copied too. */
    private void evict(Stream stream) {
        stream.listed = false;
        while (stream.evictable > 0) {
            keepOldest(stream);
            link.unpark();
        }
    }

    /** Has the owner copy every frame of a stream that the peer may lack. */
    void handBack(int id) {
        Stream stream = find(id);
        while (stream != null && !stream.retained.isEmpty()) {
            keepOldest(stream);
        }
    }

    void forget(int id) {
        if (onPeerReceived(id, Long.MAX_VALUE)) {
            streams[id] = null;
            while (!evictables.isEmpty() && evictables.element().evictable == 0) {
                evictables.remove().listed = false;
            }
        }
    }

    void close() {
        for (int id = 0; id < streams.length; id++) {
            forget(id);
        }
        ackTimer.cancel();
        slots.withdraw(this);
    }

    private void keepOldest(Stream stream) {
        SentFrame frame = stream.retained.element();
        link.owner.keep(stream.id, frame.type, frame.position, frame.payload, frame.length);
        forgetOldest(stream);
    }

    private void forgetOldest(Stream stream) {
        SentFrame frame = stream.retained.remove();
        frame.retainedIn = null;
        if (!frame.inAdapter) {
            stream.evictable -= frame.hasSlot() ? 1 : 0;
            recycle(frame);
        }
    }

    private void recycle(SentFrame frame) {
        releaseMemory(frame);
        spare.push(frame);
    }
}
