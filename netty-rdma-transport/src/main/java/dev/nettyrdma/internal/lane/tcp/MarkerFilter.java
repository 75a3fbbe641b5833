package dev.nettyrdma.internal.lane.tcp;

import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Takes a marker of ours out of the application's bytes. Bytes that may be the start of one are kept back until the
 * next ones tell. It stops at the first marker, and then expects no other.
 */
public final class MarkerFilter {
    /** The offset of a marker that is known only to be the last thing that the peer sends. */
    public static final long AT_END = -1;

    private static final byte[] NOTHING = {};

    /** {@code length} bytes that begin with {@code start}. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    private record Marker(long offset, byte[] start, int length) {}

    private final Consumer<ByteBuffer> payload;
    /** In the order of their offsets. */
    private final List<Marker> expected = new ArrayList<>(1);

    private byte[] keptBack = NOTHING;
    /** How many of those were passed on all the same, because the rest took too long. */
    private int releasedBytes;

    private long position;
    private byte @Nullable [] found;

    MarkerFilter(Consumer<ByteBuffer> payload) {
        this.payload = payload;
    }

    /** Expects a marker at {@link #AT_END}, or at an offset not before {@link #position}. */
    public void expect(long offset, byte[] start, int length) {
        expected.add(new Marker(offset, start, length));
        expected.sort(Comparator.comparingLong(Marker::offset));
    }

    public boolean isExpecting() {
        return !expected.isEmpty();
    }

    /** Returns the offsets at which markers of this length are still expected. */
    public List<Long> offsets(int length) {
        return expected.stream()
                .filter(marker -> marker.length == length)
                .map(Marker::offset)
                .toList();
    }

    /** Returns how many bytes have been taken from the socket. */
    public long position() {
        return position;
    }

    /** Returns the marker that was found. Nothing behind it is read until {@link #resume}. */
    public byte @Nullable [] found() {
        return found;
    }

    public void resume() {
        found = null;
    }

    /** Returns how many bytes are kept back. */
    public int keptBytes() {
        return keptBack.length - releasedBytes;
    }

    boolean isIdle() {
        return expected.isEmpty() && found == null;
    }

    /** Counts bytes that went past while the filter was idle. */
    void skip(int bytes) {
        position += bytes;
    }

    /** Returns how much may be read without going beyond a marker. */
    int wantedBytes() {
        long wanted = Integer.MAX_VALUE;
        for (Marker marker : expected) {
            wanted = marker.offset == AT_END ? wanted : Math.min(wanted, marker.offset + marker.length - position);
        }
        return (int) wanted;
    }

    /** Takes the next bytes, at most {@link #wantedBytes}, and keeps the array. */
    void accept(byte[] next) throws ProtocolException {
        byte[] bytes = keptBack.length == 0 ? next : Arrays.copyOf(keptBack, keptBack.length + next.length);
        System.arraycopy(next, 0, bytes, keptBack.length, next.length);
        long first = position - keptBack.length;
        position += next.length;
        int keepFrom = bytes.length;
        for (Iterator<Marker> markers = expected.iterator(); markers.hasNext(); ) {
            Marker marker = markers.next();
            int at = marker.offset == AT_END
                    ? findAtEnd(marker, bytes)
                    : (int) Math.min(marker.offset - first, bytes.length);
            if (!mayStartAt(marker, bytes, at)) {
                markers.remove();
            } else if (bytes.length - at < marker.length) {
                keepFrom = Math.min(keepFrom, at);
            } else {
                onFound(bytes, at);
                return;
            }
        }
        pass(bytes, releasedBytes, keepFrom);
        releasedBytes = Math.max(0, releasedBytes - keepFrom);
        keptBack = keepFrom == bytes.length ? NOTHING : Arrays.copyOfRange(bytes, keepFrom, bytes.length);
    }

    private void onFound(byte[] bytes, int at) throws ProtocolException {
        if (at < releasedBytes) {
            throw new ProtocolException("the peer stalled in the middle of a netty-rdma greeting, whose first bytes"
                    + " were then taken for the application's; raise netty.rdma.handshakeTimeout");
        }
        pass(bytes, releasedBytes, at);
        found = Arrays.copyOfRange(bytes, at, bytes.length);
        forget();
    }

    private static int findAtEnd(Marker marker, byte[] bytes) {
        int at = Math.max(0, bytes.length - marker.length);
        while (!mayStartAt(marker, bytes, at)) {
            at++;
        }
        return at;
    }

    private static boolean mayStartAt(Marker marker, byte[] bytes, int at) {
        int count = Math.min(bytes.length - at, marker.start.length);
        return Arrays.equals(bytes, at, at + count, marker.start, 0, count);
    }

    /** Passes on what is kept back. The rest of a hello is then payload too, but that of a longer marker is an error. */
    void release() {
        if (keptBytes() > 0) {
            expected.removeIf(marker -> marker.length == Preamble.BYTES);
        }
        pass(keptBack, releasedBytes, keptBack.length);
        releasedBytes = keptBack.length;
    }

    /** No more bytes will come. The start of a marker at the end is payload, unless it is too long for chance. */
    void end() {
        if (keptBack.length <= Preamble.BYTES) {
            release();
        }
        forget();
    }

    private void forget() {
        expected.clear();
        keptBack = NOTHING;
        releasedBytes = 0;
    }

    private void pass(byte[] bytes, int from, int to) {
        if (from < to) {
            payload.accept(ByteBuffer.wrap(bytes, from, to - from));
        }
    }
}
