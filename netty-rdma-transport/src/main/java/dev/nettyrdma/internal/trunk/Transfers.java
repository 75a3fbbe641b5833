package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.StreamAccess;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.memory.Pin;
import dev.nettyrdma.internal.stats.Counter;
import java.util.ArrayDeque;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Objects;
import java.util.SequencedMap;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Gives the rails the RDMA transfers of a trunk's streams, in parts and in turns. What a link has been given cannot be
 * overtaken or taken back, so it gets only enough to keep the adapter busy.
 */
final class Transfers {
    static final int MIN_PART_BYTES = 64 * 1024;
    private static final int MAX_PART_BYTES = 512 * 1024;
    /** A part is short enough that its completion comes well before a rail is taken for silent. */
    private static final long PART_NS = 500_000;
    /** For each rail: what a 400 Gb/s path carries in 40 microseconds. */
    private static final int MAX_STARTED_BYTES = 2 * 1024 * 1024;

    private final Loop loop;
    private final Rails rails;
    /** By stream id. The first stream has the next turn. */
    private final SequencedMap<Integer, ArrayDeque<Progress>> waiting = new LinkedHashMap<>(0);

    private final Task startParts = new Task(this::startParts);

    Transfers(Loop loop, Rails rails) {
        this.loop = loop;
        this.rails = rails;
    }

    /** {@code completion} hears in place of the transfer's own. */
    void add(int stream, StreamAccess.Transfer transfer, DirectAccess.Completion completion) {
        waiting.computeIfAbsent(stream, _ -> new ArrayDeque<>(2)).add(new Progress(transfer, completion));
        startParts();
    }

    /** Fails a stream's transfers that have parts left. Each completes when the links are done with its other parts. */
    void cancel(int stream) {
        ArrayDeque<Progress> queue = waiting.remove(stream);
        if (queue != null) {
            LaneException cause = new LaneException(Reason.OTHER, "the connection has left the link");
            queue.forEach(progress -> progress.onDone(cause));
        }
    }

    /** Not inside a poll or a burst. */
    void startParts() {
        while (!waiting.isEmpty()) {
            ArrayDeque<Progress> queue = waiting.firstEntry().getValue();
            Progress progress = queue.element();
            Rail rail = progress.hasPartsLeft() ? progress.soonestRail() : null;
            if (rail != null && rail.transferBytes + progress.partBytes(rail) > MAX_STARTED_BYTES) {
                return;
            }
            int stream = waiting.pollFirstEntry().getKey();
            if (rail != null) {
                progress.startPart(rail);
            }
            boolean last = rail == null || !progress.hasPartsLeft();
            if (last) {
                queue.remove();
            }
            if (!queue.isEmpty()) {
                waiting.put(stream, queue);
            }
            if (last) {
                progress.onDone(
                        progress.hasPartsLeft()
                                ? new LaneException(Reason.SETUP, "no rail has keys for the transfer")
                                : null);
            }
        }
    }

    private final class Progress {
        private final StreamAccess.Transfer whole;
        private final DirectAccess.Completion completion;
        /** The rails whose device would not register the local memory. */
        private final Set<Rail> unfit = new HashSet<>(0);

        private long offset;
        /** The parts that the links have, and one more while this waits. */
        private int outstanding = 1;

        private @Nullable LaneException failure;

        Progress(StreamAccess.Transfer whole, DirectAccess.Completion completion) {
            this.whole = whole;
            this.completion = completion;
        }

        boolean hasPartsLeft() {
            return failure == null && offset < whole.length();
        }

        @Nullable
        Rail soonestRail() {
            Rail best = null;
            for (Rail rail : rails.all()) {
                DirectAccess link = rail.direct();
                if (rails.isUsable(rail)
                        && whole.remoteKeys().containsKey(rail.id)
                        && (whole.write() ? link.canWrite() : link.canRead())
                        && !unfit.contains(rail)
                        && (best == null || rails.delayNs(rail) < rails.delayNs(best))) {
                    best = rail;
                }
            }
            return best;
        }

        void startPart(Rail rail) {
            DirectAccess link = rail.direct();
            long local = whole.localAddress() + offset;
            long remote = whole.remoteAddress() + offset;
            Pin pin = link.knownMemory().pinAlso(whole.pin(), link.registrar(), local);
            if (pin == null) {
                unfit.add(rail);
                return;
            }
            int bytes = (int) Math.min(whole.length() - offset, partBytes(rail));
            offset += bytes;
            outstanding++;
            rail.transferBytes += bytes;
            rail.backlog.add(bytes);
            int remoteKey = Objects.requireNonNull(whole.remoteKeys().get(rail.id));
            link.start(
                    new DirectAccess.Transfer(whole.write(), local, pin.localKey(), remote, remoteKey, bytes, cause -> {
                        pin.release();
                        onPartDone(rail, bytes, cause);
                    }));
        }

        /** Among several rails, small parts keep a slow one from finishing long after the others. */
        int partBytes(Rail rail) {
            Backlog backlog = rail.backlog;
            int bytes = whole.remoteKeys().size() > 1 || !backlog.isMeasured()
                    ? MIN_PART_BYTES
                    : Math.clamp((long) (PART_NS / backlog.nsPerByte()), MIN_PART_BYTES, MAX_PART_BYTES);
            return (int) Math.min(bytes, rail.direct().maxTransferBytes());
        }

        private void onPartDone(Rail rail, int bytes, @Nullable LaneException cause) {
            rail.transferBytes -= bytes;
            rail.backlog.remove(bytes);
            if (!waiting.isEmpty()) {
                // A completion may not start a transfer.
                loop.defer(startParts);
            }
            if (cause == null) {
                rail.onTraffic(whole.write() ? Counter.RAIL_BYTES_SENT : Counter.RAIL_BYTES_RECEIVED, bytes);
            }
            onDone(
                    cause == null || rail.isAlive()
                            ? cause
                            : new LaneException(Reason.MOVED, cause.getMessage(), cause));
        }

        void onDone(@Nullable LaneException cause) {
            if (failure == null) {
                failure = cause;
            }
            if (--outstanding == 0) {
                completion.onComplete(failure);
            }
        }
    }
}
