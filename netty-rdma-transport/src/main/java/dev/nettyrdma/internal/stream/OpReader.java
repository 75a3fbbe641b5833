package dev.nettyrdma.internal.stream;

import dev.nettyrdma.internal.memory.Mem;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** Finds operations in bytes that were cut anywhere. */
public final class OpReader {
    /** Takes operations in order. It runs no user code. */
    public interface Handler {
        /** {@code payloadBytes} follow through {@link #onPayload}. */
        void onOp(int code, long a, long b, long c, long d, int payloadBytes) throws ProtocolException;

        void onPayload(long address, int length) throws ProtocolException;
    }

    private final byte[] header = new byte[Op.HEADER_BYTES];
    private final ByteBuffer fields = ByteBuffer.wrap(header).order(ByteOrder.LITTLE_ENDIAN);

    private int headerBytes;
    private int payloadLeft;

    void read(long address, int length, Handler handler) throws ProtocolException {
        for (int done = 0; done < length; ) {
            done += payloadLeft > 0
                    ? readPayload(address + done, length - done, handler)
                    : readHeader(address + done, length - done, handler);
        }
    }

    private int readPayload(long address, int available, Handler handler) throws ProtocolException {
        int count = Math.min(payloadLeft, available);
        payloadLeft -= count;
        handler.onPayload(address, count);
        return count;
    }

    private int readHeader(long address, int available, Handler handler) throws ProtocolException {
        int count = Math.min(Op.HEADER_BYTES - headerBytes, available);
        Mem.copy(address, header, headerBytes, count);
        headerBytes += count;
        if (headerBytes == Op.HEADER_BYTES) {
            headerBytes = 0;
            int payloadBytes = fields.getInt(4);
            if (payloadBytes < 0 || payloadBytes > Op.MAX_PAYLOAD_BYTES) {
                throw new ProtocolException("an operation claims a payload of " + payloadBytes + " bytes");
            }
            payloadLeft = payloadBytes;
            handler.onOp(
                    header[0] & 0xff,
                    fields.getLong(8),
                    fields.getLong(16),
                    fields.getLong(24),
                    fields.getLong(32),
                    payloadBytes);
        }
        return count;
    }
}
