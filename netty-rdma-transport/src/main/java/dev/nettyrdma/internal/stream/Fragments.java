package dev.nettyrdma.internal.stream;

import dev.nettyrdma.internal.memory.ByteQueue;
import dev.nettyrdma.internal.stats.Counters;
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

        long end() {
            return start + bytes.bytes();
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
        int next = runs.size();
        while (next > 0 && runs.get(next - 1).start > start) {
            next--;
        }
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

    /** Drops all before {@code position}, and returns whether the first byte that is left has that position. */
    boolean skipTo(long position) {
        while (!runs.isEmpty() && runs.getFirst().start < position) {
            Run first = runs.getFirst();
            long count = Math.min(position, first.end()) - first.start;
            first.bytes.consume(count);
            first.start += count;
            bytes -= count;
            if (first.bytes.isEmpty()) {
                recycle(runs.removeFirst());
            }
        }
        return !runs.isEmpty() && runs.getFirst().start == position;
    }

    /** Returns the first run's bytes, to be read and not consumed. Their tag is the frame type. */
    ByteQueue first() {
        return runs.getFirst().bytes;
    }

    Counters firstCounters() {
        return Objects.requireNonNull(runs.getFirst().counters);
    }

    void clear() {
        runs.forEach(run -> run.bytes.clear());
        runs.clear();
        bytes = 0;
    }

    @SuppressWarnings("ReferenceEquality")
    private static boolean continues(Run run, long at, int type, Counters counters) {
        return run.end() == at && run.type == type && run.counters == counters;
    }

    private Run newRun(long start, int type, Counters counters) {
        Run run = spare.isEmpty() ? new Run() : spare.pop();
        run.start = start;
        run.type = type;
        run.counters = counters;
        return run;
    }

    private void recycle(Run run) {
        if (spare.size() < MAX_SPARE_RUNS) {
            spare.push(run);
        }
    }
}
