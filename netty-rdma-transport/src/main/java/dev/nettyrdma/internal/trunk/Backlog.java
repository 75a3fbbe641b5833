package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.internal.loop.Loop;

/** The bytes that one rail's adapter has yet to deliver, and the rate at which it has been doing so. */
final class Backlog {
    /** Smaller frames are too quick to time, and do not count as bulk. */
    private static final int BULK_BYTES = 2048;

    private static final int FRAME_BYTES = 32 * 1024;
    /** The rate is that of about the last so many bytes. */
    private static final int HISTORY_BYTES = 2 << 20;
    /** A rail that is {@link Trial#UNDERUSED} is given this many times its share. */
    private static final int TRIAL_FACTOR = 2;

    private enum Trial {
        NONE,
        /** The rail has always had something to deliver, so its rate is its limit. */
        BUSY,
        /** It has run empty, so it might do more. */
        UNDERUSED
    }

    private final Loop loop;
    private int bulkBytes = BULK_BYTES;
    private long bytes;
    private long sinceNs;
    private long assumedNs;
    private double doneBytes;
    private double busyNs;
    private Trial trial = Trial.NONE;
    // A busy period lasts until the backlog is empty again.
    private long periodStartNs;
    private long periodBytes;
    private double bestPeriodNsPerByte;

    Backlog(Loop loop) {
        this.loop = loop;
        assume(1);
    }

    /** Forgets the rate. The guess counts as much as one frame. */
    void assume(double nsPerByte) {
        doneBytes = FRAME_BYTES;
        busyNs = FRAME_BYTES * nsPerByte;
        sinceNs = loop.nanoTime();
        assumedNs = sinceNs;
        bestPeriodNsPerByte = Double.MAX_VALUE;
    }

    /** Returns the time since the rate was last forgotten, which a trial does too. */
    long ageNs() {
        return loop.nanoTime() - assumedNs;
    }

    /** Measures the rate anew, with enough frames to show what the rail can do. */
    void beginTrial() {
        assume(nsPerByte());
        trial = bytes == 0 ? Trial.UNDERUSED : Trial.BUSY;
    }

    void endTrial() {
        trial = Trial.NONE;
    }

    /** A full frame is bulk however small it is. Call this before the first frame. */
    void onFrameSize(int payloadBytes) {
        bulkBytes = Math.min(BULK_BYTES, payloadBytes);
    }

    boolean isBulk(int count) {
        return count >= bulkBytes;
    }

    long bytes() {
        return bytes;
    }

    void add(int count) {
        if (!isBulk(count)) {
            return;
        }
        if (bytes == 0) {
            sinceNs = loop.nanoTime();
            periodStartNs = sinceNs;
            periodBytes = 0;
        }
        bytes += count;
        periodBytes += count;
    }

    void remove(int count) {
        if (!isBulk(count)) {
            return;
        }
        long nowNs = loop.nanoTime();
        busyNs += nowNs - sinceNs;
        sinceNs = nowNs;
        doneBytes += count;
        bytes -= count;
        if (bytes == 0 && trial != Trial.NONE) {
            trial = Trial.UNDERUSED;
            bestPeriodNsPerByte = Math.min(bestPeriodNsPerByte, (double) (nowNs - periodStartNs) / periodBytes);
        }
        if (doneBytes > HISTORY_BYTES) {
            doneBytes /= 2;
            busyNs /= 2;
        }
    }

    double nsPerByte() {
        return busyNs / doneBytes;
    }

    /** On trial, one quick busy period counts too: a pause of the loop spoils the average, but a slow path has none. */
    double lowestNsPerByte() {
        return trial == Trial.NONE ? nsPerByte() : Math.min(nsPerByte(), bestPeriodNsPerByte);
    }

    /** Whether the rate rests on enough bytes to judge the path by. */
    boolean isMeasured() {
        return doneBytes >= HISTORY_BYTES / 4.0;
    }

    /** Returns how long one more frame would take to arrive. A rate that is partly a guess is not trusted far. */
    double delayNs() {
        if (trial == Trial.UNDERUSED) {
            return bytes * nsPerByte() / TRIAL_FACTOR;
        }
        return (bytes + FRAME_BYTES) * nsPerByte() * (isMeasured() || trial == Trial.BUSY ? 1 : 1 + bytes / doneBytes);
    }

    /** Returns how long the next completion should take, if it is for bulk. */
    long completionNs() {
        return (long) (Math.min(bytes, Transfers.MIN_PART_BYTES) * nsPerByte());
    }
}
