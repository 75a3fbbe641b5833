package dev.nettyrdma.internal.lane.shm;

import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.memory.Mem;

/** The reading end of a {@link Ring}. It trusts nothing in it. */
final class RingReader {
    private final Ring ring;
    private final LinkOwner owner;
    private long head;

    RingReader(Ring ring, LinkOwner owner) {
        this.ring = ring;
        this.owner = owner;
    }

    long head() {
        return head;
    }

    /** Returns the word of the next record, which is 0 if there is none yet. */
    long nextWord() {
        return Mem.getLongAcquire(ring.at(head));
    }

    /** Hands frames to the owner, and returns the number of records consumed; or -1 at one that is no frame. */
    int read(int maxBytes, int maxFrames) {
        int frames = 0;
        long limit = head + maxBytes;
        for (long word; head < limit && frames < maxFrames && (word = nextWord()) != 0; frames++) {
            if (ring.isPadding(word, head)) {
                head += ring.bytesToEnd(head);
            } else if (ring.isFrame(word, head)) {
                long frame = ring.at(head) + Ring.FRAME_OFFSET;
                head += Ring.recordBytes((int) word);
                if (!owner.onFrame(frame, (int) word)) {
                    refuse(frame);
                }
            } else {
                return -1;
            }
            Mem.putLongRelease(ring.head(), head);
        }
        return frames;
    }

    /** The head is about to pass the frame, which the writer would take for its delivery. */
    private void refuse(long frame) {
        if (Frame.isSequenced(Frame.type(frame))) {
            Frame.setFlag(frame, Frame.REFUSED);
            Mem.putLongRelease(ring.refusedEnd(), head);
        }
    }
}
