package dev.nettyrdma.examples.bw;

import io.netty.buffer.ByteBuf;

/**
 * A connection carries one run. The client sends a header and its data, and shuts its output down; the server answers
 * with a receipt.
 *
 * <pre>
 * header:  magic (4)  verify (1)  seed (8)
 * receipt: magic (4)  bytes received (8)  offset of the first wrong byte, or -1 (8)
 * </pre>
 *
 * In a verified run each byte is a function of the seed and its offset, so that a lost, repeated or misplaced one shows.
 */
final class BwProtocol {
    static final int HEADER_MAGIC = 0x62773f31; // "bw?1"
    static final int HEADER_BYTES = 13;
    static final int RECEIPT_MAGIC = 0x62772131; // "bw!1"
    static final int RECEIPT_BYTES = 20;
    static final long INTACT = -1;

    private BwProtocol() {}

    /** Appends the {@code length} bytes that belong at {@code offset}. */
    static ByteBuf fill(ByteBuf buffer, long seed, long offset, int length) {
        for (long end = offset + length; offset < end; ) {
            if (offset % Long.BYTES == 0 && end - offset >= Long.BYTES) {
                buffer.writeLongLE(wordAt(seed, offset));
                offset += Long.BYTES;
            } else {
                buffer.writeByte(byteAt(seed, offset++));
            }
        }
        return buffer;
    }

    /** The offset of the first wrong byte in a buffer that starts at {@code offset}, or {@link #INTACT}. */
    static long check(ByteBuf buffer, long seed, long offset) {
        for (int i = buffer.readerIndex(), end = buffer.writerIndex(); i < end; ) {
            int step;
            if (offset % Long.BYTES == 0 && end - i >= Long.BYTES && buffer.getLongLE(i) == wordAt(seed, offset)) {
                step = Long.BYTES;
            } else if (buffer.getByte(i) == byteAt(seed, offset)) {
                step = 1;
            } else {
                return offset;
            }
            i += step;
            offset += step;
        }
        return INTACT;
    }

    private static long wordAt(long seed, long offset) {
        long word = (seed + offset / Long.BYTES) * 0x9e3779b97f4a7c15L;
        return word ^ (word >>> 29);
    }

    private static byte byteAt(long seed, long offset) {
        return (byte) (wordAt(seed, offset) >>> (offset % Long.BYTES * Byte.SIZE));
    }
}
