package dev.nettyrdma.internal.stream;

import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.memory.BufferBudget;
import dev.nettyrdma.internal.memory.ByteQueue;
import dev.nettyrdma.internal.settings.Settings;

/**
 * Stream bytes that count as written although the lane has not taken them. They go out before any later bytes.
 *
 * <p>A socket takes megabytes for a reader that has paused, and applications count on that. But a copy costs time, and
 * no kernel would send it if the process were killed. So writes go here only while the peer is not reading, or no lane
 * is moving.
 */
final class SendBuffer {
    /** A peer whose window stays closed for this long is not reading. */
    static final long STALL_NS = 50_000_000;
    /** A write up to this size is cheap to copy, so it need not wait to find that out. */
    private static final int SMALL_WRITE_BYTES = 32 * 1024;
    /** A failed allocation of direct memory takes the JDK half a second, so it is not tried again sooner than this. */
    private static final long OUT_OF_MEMORY_PAUSE_NS = 10_000_000_000L;

    /** The circumstances of a write, which decide how much of it may be buffered. */
    enum Mode {
        /** Small writes are buffered behind a closed window, unless the peer has just been reading. */
        NORMAL,
        /** A write has waited for {@link #STALL_NS}, so any write that waits for the peer is buffered. */
        STALLED,
        /** The caller is gathering small pieces, to send them as one frame soon. */
        GATHERING,
        /** The output is closing or the JVM is exiting, so this is the last chance to take the writes. */
        CLOSING
    }

    /** How much is gathered at most. */
    static final int GATHER_BYTES = 64 * 1024;

    final ByteQueue queue = new ByteQueue();

    private final StreamContext context;
    private final Sender sender;
    private final BufferBudget budget;
    private long capacityBytes;
    private long claimedBytes;
    private long reopenedNs = Long.MIN_VALUE / 2;
    private long outOfMemoryNs = Long.MIN_VALUE / 2;

    SendBuffer(StreamContext context, Sender sender, BufferBudget budget) {
        this.context = context;
        this.sender = sender;
        this.budget = budget;
    }

    void configure(Settings settings) {
        int bytes = settings.get(ConnectionSettings.SEND_BUFFER);
        // Linux doubles SO_SNDBUF, and the peer's receive buffer takes more on top.
        boolean doubled = settings.isSet(ConnectionSettings.SEND_BUFFER);
        capacityBytes = doubled ? 2L * bytes + ReceiveWindow.INITIAL_BYTES : bytes;
    }

    long bytes() {
        return queue.bytes();
    }

    boolean isEmpty() {
        return queue.isEmpty();
    }

    /** The peer has granted credit after the last had run out, so it is reading. */
    void onWindowReopened() {
        reopenedNs = context.coarseNs();
    }

    /** Makes room at the tail of {@link #queue}, and returns how much: at most {@code wantedBytes}, and maybe none. */
    int reserve(int wantedBytes, Mode mode, long writeBytes) {
        int allowed = (int) Math.min(wantedBytes, room(mode, writeBytes));
        try {
            return allowed == 0 ? 0 : Math.min(allowed, queue.reserve(Frame.DATA, allowed));
        } catch (OutOfMemoryError e) {
            // The write can wait for the peer instead.
            outOfMemoryNs = context.coarseNs();
            return 0;
        }
    }

    /** Returns how many more bytes may be added, of a write of {@code writeBytes} that the lane does not take now. */
    long room(Mode mode, long writeBytes) {
        long credit = sender.credit();
        long limit = 0;
        if (context.coarseNs() - outOfMemoryNs < OUT_OF_MEMORY_PAUSE_NS) {
            return 0;
        } else if (mode == Mode.CLOSING) {
            limit = Math.min(
                    credit + capacityBytes, Math.max(ConnectionSettings.MIN_WINDOW_BYTES, availableBytes() / 4));
        } else if (mode == Mode.GATHERING) {
            limit = Math.min(credit, GATHER_BYTES);
        } else if (!sender.isLaneMoving() || (sender.awaitsPeer() && isWorthCopying(mode, writeBytes))) {
            limit = Math.min(capacityBytes, availableBytes() / 8);
        }
        return Math.max(0, limit - bytes());
    }

    private long availableBytes() {
        return budget.backlogs.freeBytes() + claimedBytes;
    }

    private boolean isWorthCopying(Mode mode, long writeBytes) {
        // With credit left, what the peer owes is an acknowledgement, and an earlier write has waited for it already.
        boolean paused = sender.credit() <= 0 ? context.coarseNs() - reopenedNs > STALL_NS : !isEmpty();
        return mode == Mode.STALLED || (paused && writeBytes <= SMALL_WRITE_BYTES);
    }

    /** Tells the budget how much is held. Once a burst is enough. */
    void updateClaim() {
        claimedBytes = budget.backlogs.changeClaim(claimedBytes, bytes());
    }

    void release() {
        queue.clear();
        updateClaim();
    }
}
