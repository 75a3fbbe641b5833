package dev.nettyrdma.internal.stream;

import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.memory.BufferBudget;
import java.net.ProtocolException;

/**
 * Decides how far the peer may send ahead of the application's reads. Credit is backed by the process's {@link
 * BufferBudget} and cannot be taken back, so a window starts small and grows while the reader keeps up.
 */
final class ReceiveWindow {
    /** Linux's default receive buffer. */
    static final int INITIAL_BYTES = 128 * 1024;
    /** A reader keeps up if it reads a window's worth within this time. */
    private static final long KEEPING_UP_NS = 1_000_000_000;

    private final BufferBudget budget;
    private int maxBytes;
    private boolean fixed;
    private int bytes;

    private long arrivedOffset;
    private long deliveredOffset;
    private long limitOffset;
    private long advertisedOffset;
    /** The offset up to which a peer that is closing or exiting has asked for credit. */
    private long requestedOffset;
    /** The credit that was granted beyond the window for that request. */
    private long extraBytes;

    private long periodOffset;
    private long periodStartNs;
    private long windowClaimBytes;
    private long extraClaimBytes;
    private State state = State.OPEN;

    private enum State {
        OPEN,
        /** No more bytes will come or be stored, so only what is unread still needs memory. */
        DISCARDING,
        /** The channel is closed, so credit is granted only on request. */
        CLOSED
    }

    ReceiveWindow(BufferBudget budget) {
        this.budget = budget;
    }

    /**
     * Sets the size, or if it is not {@code fixedSize} the most to grow to.
     *
     * @param startLarge start with more than {@link #INITIAL_BYTES}, if there is plenty of memory
     */
    void configure(int sizeBytes, boolean fixedSize, boolean startLarge) {
        maxBytes = sizeBytes;
        fixed = fixedSize;
        // First windows leave half of the pool to those that grow.
        long spareBytes = budget.windows.freeBytes() + windowClaimBytes - budget.windows.limitBytes / 2;
        long initialBytes = startLarge ? spareBytes / 8 : Math.min(INITIAL_BYTES, spareBytes / 128);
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
        grantRequest();
    }

    void onDelivered(long count, long nowNs) {
        deliveredOffset += count;
        // A peer that waits to close must see every read as progress, whatever the window.
        limitOffset = Math.max(limitOffset, Math.min(requestedOffset, limitOffset + count));
        if (!fixed && deliveredOffset - periodOffset >= bytes) {
            long wantedBytes = nowNs - periodStartNs < KEEPING_UP_NS ? 2L * bytes : bytes;
            // Idle connections may hold the whole pool. A small overdraft then keeps a busy one from crawling.
            long mostBytes = Math.max(
                    (budget.windows.freeBytes() + windowClaimBytes) / 16, budget.windows.equalShareBytes() / 8);
            bytes = clamp(Math.min(wantedBytes, mostBytes));
            periodOffset = deliveredOffset;
            periodStartNs = nowNs;
        }
        update();
    }

    /** The peer is closing or exiting, and would rather not wait for the application to read up to {@code offset}. */
    void onRequest(long offset) {
        requestedOffset = Math.clamp(offset, 0, arrivedOffset + 3L * ConnectionSettings.MAX_WINDOW_BYTES);
        grantRequest();
    }

    /** Only once the credit is used up, so that a peer cannot claim memory that it does not fill. */
    private void grantRequest() {
        if (requestedOffset > limitOffset && (arrivedOffset == limitOffset || state != State.OPEN)) {
            long affordableBytes = (budget.backlogs.freeBytes() + extraClaimBytes) / 4 - extraClaimBytes;
            long grantedBytes = Math.clamp(
                    state == State.OPEN ? affordableBytes : Long.MAX_VALUE, 0, requestedOffset - limitOffset);
            limitOffset += grantedBytes;
            extraBytes = extraClaimBytes + grantedBytes;
            update();
        }
    }

    void discard() {
        if (state == State.OPEN) {
            state = State.DISCARDING;
            grantRequest();
            update();
        }
    }

    void close() {
        discard();
        state = State.CLOSED;
    }

    /** Whether the peer should hear of new credit now. One that has run out hears sooner, so that it sees progress. */
    boolean isUpdateDue() {
        long step = bytes / 4;
        if (arrivedOffset >= advertisedOffset) {
            step = requestedOffset > advertisedOffset ? 1 : Math.min(step, ConnectionSettings.MIN_WINDOW_BYTES);
        }
        return limitOffset - advertisedOffset >= Math.max(1, step);
    }

    /** Returns the limit for a frame that will reach the peer. */
    long advertise() {
        advertisedOffset = limitOffset;
        return limitOffset;
    }

    private void update() {
        if (state != State.CLOSED) {
            limitOffset = Math.max(limitOffset, deliveredOffset + bytes);
        }
        long owedBytes = state == State.OPEN ? limitOffset - deliveredOffset : unreadBytes();
        extraClaimBytes = budget.backlogs.changeClaim(extraClaimBytes, Math.clamp(owedBytes - bytes, 0, extraBytes));
        windowClaimBytes = budget.windows.changeClaim(windowClaimBytes, owedBytes - extraClaimBytes);
    }

    private int clamp(long wantedBytes) {
        return Math.clamp(wantedBytes, ConnectionSettings.MIN_WINDOW_BYTES, maxBytes);
    }
}
