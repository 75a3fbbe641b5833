package dev.nettyrdma.internal.lane.shm;

import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.memory.Mem;
import java.lang.invoke.VarHandle;

/**
 * The layout of one direction of a shared file. The file is a control area and then two rings, the server's first.
 *
 * <p>A ring holds records, which start on a cache line and never wrap. A record is a word, padding, and a frame whose
 * payload starts on the next line. The word is 0 until the record is complete. Then it holds the frame's length and, in
 * its upper half, how many laps the ring has made. The writer zeroes the word after a record before it publishes that
 * record, so the reader needs no shared tail.
 *
 * @param data the address of the first record
 * @param bytes the ring's size, a power of two
 * @param head the address of the count of bytes that the reader has consumed
 * @param sleep the address of the word by which the <em>reader</em> asks for the doorbell
 */
record Ring(long data, int bytes, long head, long sleep) {
    static final int LINE_BYTES = 64;
    static final int FRAME_OFFSET = LINE_BYTES - Frame.HEADER_BYTES;
    /** A whole page, whatever the page size; only the first is ever touched. */
    static final int CONTROL_BYTES = 64 * 1024;
    /** The word of a record that fills the ring's last line, where no payload fits. */
    static final long PADDING = -1;

    /** Bits of the sleep word. */
    static final long WAKE_ON_FRAME = 1;

    static final long WAKE_ON_ROOM = 2;

    /** Two lines apart, because processors fetch lines in pairs. */
    private static final int WORD_SPACING = 2 * LINE_BYTES;

    static Ring writtenBy(boolean server, long mapping, int bytes) {
        long control = mapping + (server ? 0 : 2 * WORD_SPACING);
        return new Ring(mapping + CONTROL_BYTES + (server ? 0 : bytes), bytes, control, control + WORD_SPACING);
    }

    static long fileBytes(int ringBytes) {
        return CONTROL_BYTES + 2L * ringBytes;
    }

    static int recordBytes(int frameBytes) {
        return (FRAME_OFFSET + frameBytes + LINE_BYTES - 1) & -LINE_BYTES;
    }

    /** Returns the address of the index after the last frame that the reader has marked {@link Frame#REFUSED}. */
    long refusedEnd() {
        return head + Long.BYTES;
    }

    /** On the reader, before its last look. The fence pairs with that of {@link #takeWakeRequest}. */
    void requestWake(long reasons) {
        Mem.putLongRelease(sleep, reasons);
        VarHandle.fullFence();
    }

    void cancelWake() {
        Mem.putLongRelease(sleep, 0);
    }

    /** On the writer, after a store: whether to ring. If not, the reader is sure to see that store. */
    boolean takeWakeRequest(long reason) {
        VarHandle.fullFence();
        return (Mem.getLongAcquire(sleep) & reason) != 0 && Mem.getAndSetLong(sleep, 0) != 0;
    }

    long at(long index) {
        return data + (index & (bytes - 1));
    }

    int bytesToEnd(long index) {
        return bytes - (int) (index & (bytes - 1));
    }

    /** The lap count makes a record valid only once, so a hostile peer cannot make the reader go round for ever. */
    long word(int frameBytes, long index) {
        return index >>> Integer.numberOfTrailingZeros(bytes) << Integer.SIZE | frameBytes;
    }

    /** Whether an untrusted word belongs to a frame that fits at {@code index}. Its lower half is then the length. */
    boolean isFrame(long word, long index) {
        int frameBytes = (int) word;
        return frameBytes >= Frame.HEADER_BYTES
                && frameBytes <= bytesToEnd(index) - FRAME_OFFSET
                && word == word(frameBytes, index);
    }

    boolean isPadding(long word, long index) {
        return word == PADDING && bytesToEnd(index) == LINE_BYTES;
    }
}
