package dev.nettyrdma.internal.memory;

import io.netty.buffer.AbstractReferenceCountedByteBuf;
import io.netty.buffer.ByteBuf;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.nio.channels.GatheringByteChannel;
import java.nio.channels.ScatteringByteChannel;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The accessors of a buffer at a native address. The subclass owns the memory. */
abstract class NativeByteBuf extends AbstractReferenceCountedByteBuf {
    private static final int STREAM_CHUNK_BYTES = 8192;

    long address;

    NativeByteBuf() {
        super(0);
    }

    @Override
    protected final byte _getByte(int index) {
        return Mem.getByte(address + index);
    }

    @Override
    protected final short _getShort(int index) {
        return Short.reverseBytes(_getShortLE(index));
    }

    @Override
    protected final short _getShortLE(int index) {
        return Mem.getShort(address + index);
    }

    @Override
    protected final int _getUnsignedMedium(int index) {
        return Integer.reverseBytes(_getUnsignedMediumLE(index)) >>> 8;
    }

    @Override
    protected final int _getUnsignedMediumLE(int index) {
        return (_getShortLE(index) & 0xffff) | (_getByte(index + 2) & 0xff) << 16;
    }

    @Override
    protected final int _getInt(int index) {
        return Integer.reverseBytes(_getIntLE(index));
    }

    @Override
    protected final int _getIntLE(int index) {
        return Mem.getInt(address + index);
    }

    @Override
    protected final long _getLong(int index) {
        return Long.reverseBytes(_getLongLE(index));
    }

    @Override
    protected final long _getLongLE(int index) {
        return Mem.getLong(address + index);
    }

    @Override
    protected final void _setByte(int index, int value) {
        Mem.putByte(address + index, (byte) value);
    }

    @Override
    protected final void _setShort(int index, int value) {
        _setShortLE(index, Short.reverseBytes((short) value));
    }

    @Override
    protected final void _setShortLE(int index, int value) {
        Mem.putShort(address + index, (short) value);
    }

    @Override
    protected final void _setMedium(int index, int value) {
        _setMediumLE(index, Integer.reverseBytes(value) >>> 8);
    }

    @Override
    protected final void _setMediumLE(int index, int value) {
        _setShortLE(index, value);
        _setByte(index + 2, value >>> 16);
    }

    @Override
    protected final void _setInt(int index, int value) {
        _setIntLE(index, Integer.reverseBytes(value));
    }

    @Override
    protected final void _setIntLE(int index, int value) {
        Mem.putInt(address + index, value);
    }

    @Override
    protected final void _setLong(int index, long value) {
        _setLongLE(index, Long.reverseBytes(value));
    }

    @Override
    protected final void _setLongLE(int index, long value) {
        Mem.putLong(address + index, value);
    }

    @Override
    public final ByteBuf getBytes(int index, ByteBuf dst, int dstIndex, int length) {
        checkIndex(index, length);
        Objects.checkFromIndexSize(dstIndex, length, dst.capacity());
        if (dst.isReadOnly() || dst.refCnt() == 0 || !(dst.hasMemoryAddress() || dst.hasArray())) {
            dst.setBytes(dstIndex, nioBuffer(index, length));
        } else if (dst.hasMemoryAddress()) {
            Mem.copy(address + index, dst.memoryAddress() + dstIndex, length);
        } else {
            Mem.copy(address + index, dst.array(), dst.arrayOffset() + dstIndex, length);
        }
        return this;
    }

    @Override
    public final ByteBuf getBytes(int index, byte[] dst, int dstIndex, int length) {
        checkIndex(index, length);
        Mem.copy(address + index, dst, dstIndex, length);
        return this;
    }

    @Override
    public final ByteBuf getBytes(int index, ByteBuffer dst) {
        dst.put(nioBuffer(index, dst.remaining()));
        return this;
    }

    @Override
    public final ByteBuf getBytes(int index, OutputStream out, int length) throws IOException {
        checkIndex(index, length);
        byte[] chunk = new byte[Math.min(length, STREAM_CHUNK_BYTES)];
        for (int done = 0, count; done < length; done += count) {
            count = Math.min(length - done, chunk.length);
            getBytes(index + done, chunk, 0, count);
            out.write(chunk, 0, count);
        }
        return this;
    }

    @Override
    public final int getBytes(int index, GatheringByteChannel out, int length) throws IOException {
        return out.write(nioBuffer(index, length));
    }

    @Override
    public final int getBytes(int index, FileChannel out, long position, int length) throws IOException {
        return out.write(nioBuffer(index, length), position);
    }

    @Override
    public final ByteBuf setBytes(int index, ByteBuf src, int srcIndex, int length) {
        checkIndex(index, length);
        Objects.checkFromIndexSize(srcIndex, length, src.capacity());
        Buffers.copy(src, srcIndex, address + index, length);
        return this;
    }

    @Override
    public final ByteBuf setBytes(int index, byte[] src, int srcIndex, int length) {
        checkIndex(index, length);
        Mem.copy(src, srcIndex, address + index, length);
        return this;
    }

    @Override
    public final ByteBuf setBytes(int index, ByteBuffer src) {
        nioBuffer(index, src.remaining()).put(src);
        return this;
    }

    @Override
    public final int setBytes(int index, InputStream in, int length) throws IOException {
        checkIndex(index, length);
        byte[] chunk = new byte[length];
        int count = in.read(chunk, 0, length);
        if (count > 0) {
            setBytes(index, chunk, 0, count);
        }
        return count;
    }

    @Override
    public final int setBytes(int index, ScatteringByteChannel in, int length) throws IOException {
        try {
            return in.read(internalNioBuffer(index, length));
        } catch (ClosedChannelException e) {
            return -1;
        }
    }

    @Override
    public final int setBytes(int index, FileChannel in, long position, int length) throws IOException {
        try {
            return in.read(internalNioBuffer(index, length), position);
        } catch (ClosedChannelException e) {
            return -1;
        }
    }

    @Override
    public final ByteBuf setZero(int index, int length) {
        if (length != 0) {
            checkIndex(index, length);
            Mem.segment(address + index, length).fill((byte) 0);
        }
        return this;
    }

    @Override
    public final ByteBuf copy(int index, int length) {
        checkIndex(index, length);
        return alloc().directBuffer(length, maxCapacity()).writeBytes(this, index, length);
    }

    @Override
    public final ByteBuffer nioBuffer(int index, int length) {
        checkIndex(index, length);
        return Mem.buffer(address + index, length);
    }

    @Override
    public final ByteBuffer[] nioBuffers(int index, int length) {
        return new ByteBuffer[] {nioBuffer(index, length)};
    }

    @Override
    public final int nioBufferCount() {
        return 1;
    }

    @Override
    public final boolean isContiguous() {
        return true;
    }

    @Override
    public final boolean isDirect() {
        return true;
    }

    @Override
    public final boolean hasMemoryAddress() {
        return true;
    }

    @Override
    public final long memoryAddress() {
        ensureAccessible();
        return address;
    }

    @Override
    public final boolean hasArray() {
        return false;
    }

    @Override
    public final byte[] array() {
        throw new UnsupportedOperationException("direct buffer");
    }

    @Override
    public final int arrayOffset() {
        throw new UnsupportedOperationException("direct buffer");
    }

    @Override
    @SuppressWarnings("deprecation") // abstract in ByteBuf
    public final ByteOrder order() {
        return ByteOrder.BIG_ENDIAN;
    }

    @Override
    public final @Nullable ByteBuf unwrap() {
        return null;
    }
}
