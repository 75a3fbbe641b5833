package dev.nettyrdma.internal.lane.shm;

import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.os.Pages;
import dev.nettyrdma.internal.os.SharedMemory;

/** The writing end of a {@link Ring}. The ring itself keeps each frame until the reader has consumed it. */
final class RingWriter {
    /** Small enough that the reader copies one frame while the writer copies the next. */
    private static final int MAX_PAYLOAD_BYTES = 32 * 1024;

    private static final int PREPARED_BYTES = 512;

    /** In place of a stream: the frames of any stream that the reader has refused. */
    private static final int REFUSED = -1;

    private final Ring ring;
    private final LinkOwner owner;
    private long tail;
    /** The reader's head when last looked at. It is read again only when room runs short. */
    private long head;

    private long preparedTo;
    private long trimmedAt;
    private int claimedPayloadBytes;

    private boolean corrupt;

    RingWriter(Ring ring, LinkOwner owner) {
        this.owner = owner;
        this.ring = ring;
    }

    boolean isCorrupt() {
        return corrupt;
    }

    long head() {
        return head;
    }

    long tail() {
        return tail;
    }

    /** Returns the address of a frame, or 0 if the ring is full. */
    long claim(boolean withPayload) {
        int leastBytes = withPayload ? 2 * Ring.LINE_BYTES : Ring.LINE_BYTES;
        // Data leaves a few lines free for acknowledgements.
        int reserveBytes = withPayload ? 4 * Ring.LINE_BYTES : 0;
        int wantedBytes = withPayload ? Ring.LINE_BYTES + Math.min(MAX_PAYLOAD_BYTES, ring.bytes() / 4) : leastBytes;
        if (room() - reserveBytes < wantedBytes + Ring.LINE_BYTES && !refreshHead()) {
            return 0;
        }
        // Waiting for a frame's worth of room, rather than filling each gap, keeps frames large.
        if (room() - reserveBytes < wantedBytes + Ring.LINE_BYTES) {
            return 0;
        }
        if (ring.bytesToEnd(tail) < leastBytes) {
            publish(Ring.PADDING, ring.bytesToEnd(tail));
        }
        claimedPayloadBytes = Math.min(wantedBytes, ring.bytesToEnd(tail)) - Ring.LINE_BYTES;
        return ring.at(tail) + Ring.FRAME_OFFSET;
    }

    int claimedPayloadBytes() {
        return claimedPayloadBytes;
    }

    void commit(int payloadBytes) {
        int frameBytes = Frame.HEADER_BYTES + payloadBytes;
        publish(ring.word(frameBytes, tail), Ring.recordBytes(frameBytes));
    }

    private void publish(long word, int recordBytes) {
        long record = ring.at(tail);
        tail += recordBytes;
        // Write only if needed: a write would take the cache line from a reader that has prefetched it.
        if (Mem.getLong(ring.at(tail)) != 0) {
            Mem.putLong(ring.at(tail), 0);
        }
        Mem.putLongRelease(record, word);
    }

    /** Zeroes the next few lines while nobody waits, so that the next small frame meets no cache miss in them. */
    void prepare() {
        long end = tail + Math.min(PREPARED_BYTES, room());
        for (preparedTo = Math.max(preparedTo, tail + Ring.LINE_BYTES);
                preparedTo < end;
                preparedTo += Ring.LINE_BYTES) {
            Mem.putLong(ring.at(preparedTo), 0);
        }
    }

    /** One line always stays free, for the zeroed word. */
    private int room() {
        return ring.bytes() - Ring.LINE_BYTES - (int) (tail - head);
    }

    /** Returns whether the reader has consumed more. */
    boolean refreshHead() {
        long seen = Mem.getLongAcquire(ring.head());
        if (seen < head || seen > tail || seen % Ring.LINE_BYTES != 0) {
            corrupt = true;
            return false;
        }
        if (Mem.getLongAcquire(ring.refusedEnd()) > head) {
            handBack(head, seen, REFUSED);
        }
        boolean moved = seen != head;
        head = seen;
        return moved;
    }

    /** Gives the ring's pages back if it is empty, and returns whether it was empty. */
    boolean trim() {
        refreshHead();
        if (head != tail) {
            return false;
        }
        if (tail - trimmedAt > Pages.PAGE_BYTES) {
            trimmedAt = tail;
            SharedMemory.discard(ring.data(), ring.bytes());
        }
        return true;
    }

    /** See {@link Link#handBack}. */
    boolean handBack(int stream) {
        refreshHead();
        return handBack(head, tail, stream);
    }

    /** The owner checks the frames, because the peer could have overwritten them. */
    private boolean handBack(long from, long to, int stream) {
        for (long index = from; index < to; ) {
            long word = Mem.getLongAcquire(ring.at(index));
            if (ring.isPadding(word, index)) {
                index += ring.bytesToEnd(index);
                continue;
            }
            if (!ring.isFrame(word, index)) {
                return false;
            }
            long frame = ring.at(index) + Ring.FRAME_OFFSET;
            int type = Frame.type(frame);
            int id = Frame.stream(frame);
            if (Frame.isSequenced(type)
                    && (stream == REFUSED ? (Frame.flags(frame) & Frame.REFUSED) != 0 : id == stream)) {
                owner.keep(
                        id, type, Frame.position(frame), frame + Frame.HEADER_BYTES, (int) word - Frame.HEADER_BYTES);
            }
            index += Ring.recordBytes((int) word);
        }
        return true;
    }
}
