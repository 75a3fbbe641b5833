package dev.nettyrdma.internal.link;

import dev.nettyrdma.internal.memory.Mem;

/**
 * The header that starts every frame on every lane, little-endian.
 *
 * <p>The payloads of {@link #DATA} and {@link #OPS} frames form one sequence of bytes, counted by <em>position</em>.
 * They may be cut anywhere and sent more than once; the receiver drops what it already has.
 */
public final class Frame {
    public static final int HEADER_BYTES = 32;
    public static final int MAX_PAYLOAD_BYTES = 1 << 20;

    /** Bytes of the application's stream. */
    public static final int DATA = 1;
    /** Bytes of the stream of operations: end of stream, one-sided requests. They need no credit. */
    public static final int OPS = 2;
    /** No payload; only the offsets that every header carries. */
    public static final int ACK = 3;
    /** No payload; proves that a new link works. */
    public static final int PROBE = 4;
    /** One control message. Only on the wireup socket. */
    public static final int CONTROL = 5;

    /** No payload; the sender's stream has left the trunk, and uses none of the receiver's keys any more. */
    public static final int LEAVE = 6;
    /** No payload, and for no stream; reports frames that were taken from an adapter's receive queue. */
    public static final int CREDIT = 7;
    /** For no stream; asks for a {@link #PONG} on the same link. Any payload is padding. */
    public static final int PING = 8;

    public static final int PONG = 9;

    /** Flag: acknowledge this frame without waiting for more. */
    public static final int ACK_NOW = 1;
    /** Flag on a hello or a welcome: the sender has a send buffer, so a small first window costs it no bytes. */
    public static final int HAS_SEND_BUFFER = 2;
    /** Flag that the reader of a ring sets: it has no such stream, so the writer still has to deliver the payload. */
    public static final int REFUSED = 4;
    /** Flag on {@link #CREDIT}: the frame itself uses credit. */
    public static final int COUNTED = 1;
    /** The most frames that {@link #taken} can report. */
    public static final int MAX_TAKEN = 31;

    public static final int MAX_STREAM = 0xffff;

    private static final int LENGTH = 0;
    private static final int TYPE = 4;
    private static final int FLAGS = 5;
    private static final int STREAM = 6;
    private static final int POSITION = 8;
    private static final int RECEIVED = 16;
    private static final int LIMIT = 24;
    private static final int TAKEN_SHIFT = 3;

    private Frame() {}

    public static void write(long frame, int type, int flags, int length, long position, long received, long limit) {
        Mem.putLong(frame, Integer.toUnsignedLong(length) | (long) type << (8 * TYPE) | (long) flags << (8 * FLAGS));
        Mem.putLong(frame + POSITION, position);
        Mem.putLong(frame + RECEIVED, received);
        Mem.putLong(frame + LIMIT, limit);
    }

    /** Returns the payload's length. */
    public static int length(long frame) {
        return Mem.getInt(frame + LENGTH);
    }

    public static int type(long frame) {
        return Mem.getByte(frame + TYPE) & 0xff;
    }

    public static int flags(long frame) {
        return Mem.getByte(frame + FLAGS) & 0xff;
    }

    /** Returns the id of the frame's stream on its trunk. */
    public static int stream(long frame) {
        return Mem.getShort(frame + STREAM) & MAX_STREAM;
    }

    /** Sets the stream of a header that is written. */
    public static void stream(long frame, int id) {
        Mem.putShort(frame + STREAM, (short) id);
    }

    /** Returns the position of the first payload byte. */
    public static long position(long frame) {
        return Mem.getLong(frame + POSITION);
    }

    /** Returns the position up to which the frame's sender has received. */
    public static long received(long frame) {
        return Mem.getLong(frame + RECEIVED);
    }

    /** Returns the stream offset up to which the frame's sender accepts data: what it delivered plus its window. */
    public static long limit(long frame) {
        return Mem.getLong(frame + LIMIT);
    }

    /** Whether frames of this type advance the position, and so must be kept until the peer has received them. */
    public static boolean isSequenced(int type) {
        return type == DATA || type == OPS;
    }

    /** Asks the peer to acknowledge this frame at once. A link does so when it is short of what an ack would free. */
    public static void requestAck(long frame) {
        setFlag(frame, ACK_NOW);
    }

    /** Returns how many frames the sender reports as taken from its adapter, in the upper bits of the flags. */
    public static int taken(long frame) {
        return flags(frame) >>> TAKEN_SHIFT;
    }

    /** Adds that report to a header that is written. */
    public static void taken(long frame, int frames) {
        setFlag(frame, frames << TAKEN_SHIFT);
    }

    public static void setFlag(long frame, int flag) {
        Mem.putByte(frame + FLAGS, (byte) (flags(frame) | flag));
    }
}
