package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.loop.Timer;
import java.util.ArrayDeque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Shares the rails' room among the streams of a trunk. While they take every frame, streams send as they come. Once
 * they have refused one, they queue, and each sends one quantum in its turn.
 */
@SuppressWarnings("ReferenceEquality")
final class Turns {
    private static final int QUANTUM_BYTES = 32 * 1024;
    /** After this much, the loop gets to read before the turns go on. */
    private static final int ROUND_BYTES = 256 * 1024;
    /** A peer whose loop takes no frame for this long is not running. */
    private static final long STALL_NS = 50_000_000;

    private final Loop loop;
    private final Rails rails;
    /** While this is not empty, either the link or {@link #nextRound} is going to call {@link #serve}. */
    private final ArrayDeque<TrunkStream> waiting = new ArrayDeque<>(2);

    private final ArrayDeque<TrunkStream> waitingForHeader = new ArrayDeque<>(0);
    private final Task nextRound = new Task(this::serve);
    private final Task flush = new Task(this::flushNow);
    private final Timer stallTimer = new Timer(this::checkProgress);
    private @Nullable TrunkStream turn;
    private long sentBytes;
    private long turnStartBytes;
    private long checkedBytes;
    private long stalledAtBytes = -1;
    private boolean refused;
    private boolean serving;

    Turns(Loop loop, Rails rails) {
        this.loop = loop;
        this.rails = rails;
    }

    long claim(TrunkStream stream) {
        boolean othersWait = waiting.size() > (stream.waiting ? 1 : 0);
        if (!othersWait || (stream == turn && sentBytes - turnStartBytes < QUANTUM_BYTES)) {
            long frame = rails.claim(false, stream.onlyRail());
            if (frame != 0) {
                return frame;
            }
            refused = true;
        }
        enqueue(stream);
        return 0;
    }

    private void enqueue(TrunkStream stream) {
        if (!stallTimer.isScheduled() && !isStalled()) {
            watchProgress();
        }
        if (stream.waiting) {
            return;
        }
        stream.waiting = true;
        if (stream == turn && sentBytes == turnStartBytes) {
            waiting.addFirst(stream);
        } else {
            waiting.addLast(stream);
        }
    }

    /** Headers are small and free memory at the peer, so they wait for no turn. */
    long claimHeader(TrunkStream stream) {
        long frame = rails.claim(true, stream.onlyRail());
        if (frame == 0 && !stream.waitingForHeader) {
            stream.waitingForHeader = true;
            waitingForHeader.add(stream);
        }
        return frame;
    }

    void onCommit(int payloadBytes) {
        sentBytes += payloadBytes;
    }

    /** Sends what was committed. In a dense burst of many streams, one doorbell or post serves them all. */
    void flush(boolean shared) {
        if (serving) {
            return;
        }
        if (shared && loop.isDense()) {
            loop.defer(flush);
        } else {
            rails.flush();
        }
    }

    private void flushNow() {
        rails.flush();
    }

    /** The link may have room again. */
    void serve() {
        serving = true;
        try {
            serveHeaders();
            serveRound();
        } finally {
            turn = null;
            serving = false;
            rails.flush();
        }
    }

    /** Stops at the first refusal, or each free entry would cost a call to every waiting stream. */
    private void serveHeaders() {
        while (!waitingForHeader.isEmpty()) {
            TrunkStream stream = waitingForHeader.remove();
            stream.waitingForHeader = false;
            stream.onWritable();
            if (stream.waitingForHeader) {
                return;
            }
        }
    }

    private void serveRound() {
        refused = false;
        long endBytes = sentBytes + ROUND_BYTES;
        while (!refused && !waiting.isEmpty()) {
            if (sentBytes >= endBytes) {
                loop.defer(nextRound);
                return;
            }
            TrunkStream stream = waiting.remove();
            stream.waiting = false;
            turn = stream;
            turnStartBytes = sentBytes;
            stream.onWritable();
        }
    }

    boolean isStalled() {
        return stalledAtBytes == sentBytes && !waiting.isEmpty();
    }

    private void watchProgress() {
        checkedBytes = sentBytes;
        loop.schedule(stallTimer, STALL_NS);
    }

    private void checkProgress() {
        if (waiting.isEmpty()) {
            return;
        }
        if (checkedBytes == sentBytes && stalledAtBytes != sentBytes) {
            stalledAtBytes = sentBytes;
            List.copyOf(waiting).forEach(TrunkStream::onWritable);
        }
        // A stalled link needs no timer: the next refusal after it has moved starts one.
        if (!isStalled()) {
            watchProgress();
        }
    }

    /** Forgets a stream that has left. */
    void remove(TrunkStream stream) {
        if (stream.waiting) {
            stream.waiting = false;
            waiting.remove(stream);
        }
    }

    void close() {
        nextRound.cancel();
        flush.cancel();
        stallTimer.cancel();
    }
}
