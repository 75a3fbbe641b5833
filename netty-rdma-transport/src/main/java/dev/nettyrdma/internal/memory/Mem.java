package dev.nettyrdma.internal.memory;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Little-endian access to native memory by address, which makes no garbage. Nothing here checks bounds or lifetime:
 * callers own the memory, and check every length that a peer supplied before they use it.
 */
public final class Mem {
    private static final MemorySegment ALL = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);
    private static final ValueLayout.OfShort SHORT =
            ValueLayout.JAVA_SHORT_UNALIGNED.withOrder(ByteOrder.LITTLE_ENDIAN);
    private static final ValueLayout.OfInt INT = ValueLayout.JAVA_INT_UNALIGNED.withOrder(ByteOrder.LITTLE_ENDIAN);
    private static final ValueLayout.OfLong LONG = ValueLayout.JAVA_LONG_UNALIGNED.withOrder(ByteOrder.LITTLE_ENDIAN);
    private static final VarHandle ATOMIC_LONG =
            ValueLayout.JAVA_LONG.varHandle().withInvokeExactBehavior();

    private Mem() {}

    public static byte getByte(long address) {
        return ALL.get(ValueLayout.JAVA_BYTE, address);
    }

    public static void putByte(long address, byte value) {
        ALL.set(ValueLayout.JAVA_BYTE, address, value);
    }

    public static short getShort(long address) {
        return ALL.get(SHORT, address);
    }

    public static void putShort(long address, short value) {
        ALL.set(SHORT, address, value);
    }

    public static int getInt(long address) {
        return ALL.get(INT, address);
    }

    public static void putInt(long address, int value) {
        ALL.set(INT, address, value);
    }

    public static long getLong(long address) {
        return ALL.get(LONG, address);
    }

    public static void putLong(long address, long value) {
        ALL.set(LONG, address, value);
    }

    public static long getLongAcquire(long alignedAddress) {
        return (long) ATOMIC_LONG.getAcquire(ALL, alignedAddress);
    }

    /** Starts fetching a cache line early. Java has no prefetch, so this is a load that the JIT may not drop. */
    public static void prefetch(long alignedAddress) {
        long _ = (long) ATOMIC_LONG.getOpaque(ALL, alignedAddress);
    }

    public static void putLongRelease(long alignedAddress, long value) {
        ATOMIC_LONG.setRelease(ALL, alignedAddress, value);
    }

    public static long getAndSetLong(long alignedAddress, long value) {
        return (long) ATOMIC_LONG.getAndSet(ALL, alignedAddress, value);
    }

    public static void copy(long from, long to, long length) {
        MemorySegment.copy(ALL, ValueLayout.JAVA_BYTE, from, ALL, ValueLayout.JAVA_BYTE, to, length);
    }

    public static void copy(byte[] from, int index, long to, int length) {
        MemorySegment.copy(from, index, ALL, ValueLayout.JAVA_BYTE, to, length);
    }

    public static void copy(long from, byte[] to, int index, int length) {
        MemorySegment.copy(ALL, ValueLayout.JAVA_BYTE, from, to, index, length);
    }

    /** Checks the segment's bounds and lifetime. */
    public static void copy(MemorySegment from, long offset, long to, long length) {
        MemorySegment.copy(from, offset, ALL, to, length);
    }

    /** Checks the segment's bounds and lifetime. */
    public static void copy(long from, MemorySegment to, long offset, long length) {
        MemorySegment.copy(ALL, from, to, offset, length);
    }

    /** Returns a view, which is an allocation. */
    public static MemorySegment segment(long address, long length) {
        return ALL.asSlice(address, length);
    }

    /** Returns a view, which is an allocation. */
    public static ByteBuffer buffer(long address, int length) {
        return segment(address, length).asByteBuffer();
    }
}
