package dev.nettyrdma.internal.stream;

import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.memory.BufferBudget;
import java.net.ProtocolException;

/**
 * Decides how far the peer may send ahead of the application's reads. Credit is backed by the process's {@link
 * BufferBudget} and cannot be taken back, so a window starts small and grows with use.
 */
final class ReceiveWindow {
    /** Linux's default receive buffer. */
    static final int INITIAL_BYTES = 128 * 1024;
    /** A reader keeps up if it reads a window's worth within this time. */
    private static final long KEEPING_UP_NS = 1_000_000_000;
    /** A window takes at most one part in this many of the free budget. */
    private static final int SHARES = 16;
    /** As {@link #SHARES}, for a window that has not been used yet. */
    private static final int INITIAL_SHARES = 256;

    private final BufferBudget budget;
    private int maxBytes;
    private boolean fixed;
    private int bytes;
    private long arrivedOffset;
    private long deliveredOffset;
    private long limitOffset;
    private long advertisedOffset;
    private long periodOffset;
    private long periodStartNs;
    private long claimedBytes;
    private boolean closed;
    private boolean frozen;

    ReceiveWindow(BufferBudget budget) {
        this.budget = budget;
    }

    /**
     * Sets the size, or if it is not {@code fixedSize} the most to grow to.
     *
     * @param startLarge start as large as the spare budget allows
     */
    void configure(int sizeBytes, boolean fixedSize, boolean startLarge) {
        maxBytes = sizeBytes;
        fixed = fixedSize;
        long initialBytes =
                startLarge ? share(budget.spareBytes()) : Math.min(INITIAL_BYTES, budget.spareBytes() / INITIAL_SHARES);
        bytes = fixed ? maxBytes : clamp(Math.max(bytes, initialBytes));
        update();
    }

    long arrivedOffset() {
        return arrivedOffset;
    }

    long limitOffset() {
        return limitOffset;
    }

    long unreadBytes() {
        return arrivedOffset - deliveredOffset;
    }

    /** Whether a socket's receive buffer would hold all that is unread, so that TCP would have delivered the FIN. */
    boolean fitsSocketBuffer() {
        return unreadBytes() <= (fixed ? 2L * bytes : Math.max(bytes, INITIAL_BYTES));
    }

    void onArrived(int count) throws ProtocolException {
        if (count > limitOffset - arrivedOffset) {
            throw new ProtocolException(
                    "data up to offset " + (arrivedOffset + count) + " came with credit only up to " + limitOffset);
        }
        arrivedOffset += count;
    }

    void onDelivered(long count, long nowNs) {
        deliveredOffset += count;
        if (!fixed && deliveredOffset - periodOffset >= bytes) {
            long wantedBytes = nowNs - periodStartNs < KEEPING_UP_NS ? 2L * bytes : bytes;
            bytes = clamp(Math.min(wantedBytes, share(budget.freeBytes())));

            periodOffset = deliveredOffset;
            periodStartNs = nowNs;
        }
        update();
    }

    /** Makes room for the last bytes of a peer that is closing, as far as the spare budget allows. */
    void extendTo(long finalOffset) {
        long mostBytes = Math.min(
                ConnectionSettings.MAX_WINDOW_BYTES,
                closed ? Long.MAX_VALUE : (budget.spareBytes() + claimedBytes) / 4);
        limitOffset = Math.max(limitOffset, Math.min(finalOffset, deliveredOffset + mostBytes));
        update();
    }

    /** Nothing more will be stored, so only what is unread still needs memory. */
    void close() {
        closed = true;
        update();
    }

    /** Only {@link #extendTo} grants credit from now on. */
    void freeze() {
        frozen = true;
    }

    /** Whether the peer should hear of new credit now. One that has run out hears sooner, so that it sees progress. */
    boolean isUpdateDue() {
        int step = arrivedOffset >= advertisedOffset
                ? Math.min(bytes / 4, ConnectionSettings.MIN_WINDOW_BYTES)
                : bytes / 4;
        return limitOffset - advertisedOffset >= Math.max(1, step);
    }

    /** Returns the limit for a frame that will reach the peer. */
    long advertise() {
        advertisedOffset = limitOffset;
        return limitOffset;
    }

    private void update() {
        limitOffset = frozen ? limitOffset : Math.max(limitOffset, deliveredOffset + bytes);
        claimedBytes = budget.changeClaim(claimedBytes, closed ? unreadBytes() : limitOffset - deliveredOffset);
    }

    private long share(long availableBytes) {
        return (availableBytes + claimedBytes) / SHARES;
    }

    private int clamp(long wantedBytes) {
        return Math.clamp(wantedBytes, ConnectionSettings.MIN_WINDOW_BYTES, maxBytes);
    }
}
