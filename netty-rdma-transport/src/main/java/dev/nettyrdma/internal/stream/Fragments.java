package dev.nettyrdma.internal.stream;

import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.memory.ByteQueue;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.buffer.ByteBuf;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Pieces of a stream's sequence that lie beyond a gap. They may come in any order and overlap; each byte is held once. */
final class Fragments {
    /** Adjacent bytes of one type, from one lane and device. */
    private static final class Run {
        final ByteQueue bytes = new ByteQueue();
        long start;
        int type;

        @Nullable
        Counters counters;

        /** The receive buffer that the bytes came in, if they were not copied. */
        @Nullable
        ByteBuf buffer;

        long bufferAddress;

        long end() {
            return start + (buffer == null ? bytes.bytes() : buffer.readableBytes());
        }

        void consume(long count) {
            start += count;
            if (buffer == null) {
                bytes.consume(count);
            } else {
                buffer.skipBytes((int) count);
                bufferAddress += count;
            }
        }
    }

    private static final int MAX_SPARE_RUNS = 64;

    /** By position. */
    private final List<Run> runs = new ArrayList<>(0);

    private final ArrayDeque<Run> spare = new ArrayDeque<>(0);
    private long bytes;

    long bytes() {
        return bytes;
    }

    int runs() {
        return runs.size();
    }

    /** Copies the bytes that are not here yet. */
    void add(int type, long start, long payload, int length, Counters counters) {
        int next = firstAfter(start);
        long end = start + length;
        for (long at = start; at < end; next++) {
            at = next == 0 ? at : Math.max(at, runs.get(next - 1).end());
            long gapEnd = next < runs.size() ? Math.min(end, runs.get(next).start) : end;
            if (at < gapEnd) {
                if (next == 0 || !continues(runs.get(next - 1), at, type, counters)) {
                    runs.add(next++, newRun(at, type, counters));
                }
                runs.get(next - 1).bytes.append(type, payload + (at - start), (int) (gapEnd - at));
                bytes += gapEnd - at;
                at = gapEnd;
            }
        }
    }

    /** Whether none of these bytes is here. */
    boolean lacks(long start, int length) {
        int next = firstAfter(start);
        return (next == 0 || runs.get(next - 1).end() <= start)
                && (next == runs.size() || start + length <= runs.get(next).start);
    }

    /** Takes over a buffer of stream bytes, which lie at {@code payload} and which this {@link #lacks}. */
    void add(long start, long payload, ByteBuf buffer, Counters counters) {
        Run run = newRun(start, Frame.DATA, counters);
        run.buffer = buffer;
        run.bufferAddress = payload;
        runs.add(firstAfter(start), run);
        bytes += buffer.readableBytes();
    }

    /** Drops all before {@code position}, and returns whether the first byte that is left has that position. */
    boolean skipTo(long position) {
        while (!runs.isEmpty() && runs.getFirst().start < position) {
            Run first = runs.getFirst();
            long count = Math.min(position, first.end()) - first.start;
            first.consume(count);
            bytes -= count;
            if (first.start == first.end()) {
                recycle(runs.removeFirst());
            }
        }
        return !runs.isEmpty() && runs.getFirst().start == position;
    }

    int firstType() {
        return runs.getFirst().type;
    }

    long firstAddress() {
        Run first = runs.getFirst();
        return first.buffer == null ? first.bytes.headAddress() : first.bufferAddress;
    }

    /** Returns how many bytes lie at {@link #firstAddress}. */
    int firstBytes() {
        Run first = runs.getFirst();
        return first.buffer == null ? first.bytes.headBytes() : first.buffer.readableBytes();
    }

    /** Removes those bytes and gives their buffer away, or returns null if they are a copy. */
    @Nullable
    ByteBuf pollBuffer() {
        ByteBuf buffer = runs.getFirst().buffer;
        if (buffer != null) {
            bytes -= buffer.readableBytes();
            runs.getFirst().buffer = null;
            recycle(runs.removeFirst());
        }
        return buffer;
    }

    Counters firstCounters() {
        return Objects.requireNonNull(runs.getFirst().counters);
    }

    void clear() {
        runs.forEach(this::recycle);
        runs.clear();
        bytes = 0;
    }

    private int firstAfter(long position) {
        int next = runs.size();
        while (next > 0 && runs.get(next - 1).start > position) {
            next--;
        }
        return next;
    }

    @SuppressWarnings("ReferenceEquality")
    private static boolean continues(Run run, long at, int type, Counters counters) {
        return run.buffer == null && run.end() == at && run.type == type && run.counters == counters;
    }

    private Run newRun(long start, int type, Counters counters) {
        Run run = spare.isEmpty() ? new Run() : spare.pop();
        run.start = start;
        run.type = type;
        run.counters = counters;
        return run;
    }

    private void recycle(Run run) {
        run.bytes.clear();
        if (run.buffer != null) {
            run.buffer.release();
            run.buffer = null;
        }
        if (spare.size() < MAX_SPARE_RUNS) {
            spare.push(run);
        }
    }
}
