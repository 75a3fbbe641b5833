package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.link.LaneException;
import io.netty.util.ReferenceCounted;
import org.jspecify.annotations.Nullable;

/** One frame that was sent, and the memory that it holds. {@link SentFrames} reuses the objects. */
public class SentFrame implements WorkRequestOwner {
    /** The send slot that the frame is in, if any. */
    public int slot = SlotPool.NONE;

    public long payload;
    public int length;

    int type;
    long position;
    /** The frames of its stream, while it is retained: the peer may lack the payload, and the owner has no copy. */
    SentFrames.@Nullable Stream retainedIn;

    /** The adapter may read the frame, now or when it is sent again. */
    boolean inAdapter;
    /** Set if the payload is in the application's memory. */
    @Nullable
    ReferenceCounted pin;

    @Nullable
    ReferenceCounted buffer;

    private final SentFrames<?> frames;

    public SentFrame(SentFrames<?> frames) {
        this.frames = frames;
    }

    public final boolean hasSlot() {
        return slot != SlotPool.NONE;
    }

    @Override
    public final void onAdapterDone(@Nullable LaneException failure) {
        frames.onAdapterDone(this);
    }
}
