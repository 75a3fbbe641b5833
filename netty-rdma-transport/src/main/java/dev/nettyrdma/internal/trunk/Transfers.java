package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.link.DirectAccess.Transfer;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Task;
import java.util.ArrayDeque;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.SequencedMap;
import org.jspecify.annotations.Nullable;

/**
 * Gives a link the RDMA transfers of a trunk's streams, in parts and in turns. What the link has been given cannot be
 * overtaken or taken back, so it gets only enough to keep the adapter busy.
 */
final class Transfers {
    private static final int PART_BYTES = 512 * 1024;

    /** What a 400 Gb/s path carries in 40 microseconds. */
    private static final int MAX_STARTED_BYTES = 2 * 1024 * 1024;

    private final Loop loop;
    private final DirectAccess link;

    /** By stream id. The first stream has the next turn. */
    private final SequencedMap<Integer, ArrayDeque<Progress>> waiting = new LinkedHashMap<>(0);

    private final Task startParts = new Task(this::startParts);
    private long startedBytes;

    Transfers(Loop loop, DirectAccess link) {
        this.loop = loop;
        this.link = link;
    }

    void add(int stream, Transfer transfer) {
        waiting.computeIfAbsent(stream, _ -> new ArrayDeque<>(2)).add(new Progress(transfer));
        startParts();
    }

    /** Fails a stream's transfers that have parts left. Each completes when the link is done with its other parts. */
    void cancel(int stream) {
        ArrayDeque<Progress> queue = waiting.remove(stream);
        if (queue != null) {
            LaneException cause = new LaneException(Reason.OTHER, "the connection has left the link");
            queue.forEach(progress -> progress.onDone(cause));
        }
    }

    private void startParts() {
        while (startedBytes < MAX_STARTED_BYTES && !waiting.isEmpty()) {
            Map.Entry<Integer, ArrayDeque<Progress>> turn = waiting.pollFirstEntry();
            ArrayDeque<Progress> queue = turn.getValue();
            Progress progress = queue.element();
            Transfer part = progress.nextPart();
            boolean last = !progress.hasPartsLeft();
            if (last) {
                queue.remove();
            }
            if (!queue.isEmpty()) {
                waiting.put(turn.getKey(), queue);
            }
            if (part != null) {
                link.start(part);
            }
            if (last) {
                progress.onDone(null);
            }
        }
    }

    private final class Progress {
        private final Transfer whole;
        private long offset;

        /** The parts that the link has, and one more while this waits. */
        private int outstanding = 1;

        private @Nullable LaneException failure;

        Progress(Transfer whole) {
            this.whole = whole;
        }

        boolean hasPartsLeft() {
            return failure == null && offset < whole.length();
        }

        @Nullable
        Transfer nextPart() {
            if (!hasPartsLeft()) {
                return null;
            }
            long bytes = Math.min(whole.length() - offset, PART_BYTES);
            Transfer part = whole.part(offset, bytes, cause -> {
                startedBytes -= bytes;
                if (!waiting.isEmpty()) {
                    // A completion may not start a transfer.
                    loop.defer(startParts);
                }
                onDone(cause);
            });
            offset += bytes;
            startedBytes += bytes;
            outstanding++;
            return part;
        }

        void onDone(@Nullable LaneException cause) {
            if (failure == null) {
                failure = cause;
            }
            if (--outstanding == 0) {
                whole.completion().onComplete(failure);
            }
        }
    }
}
