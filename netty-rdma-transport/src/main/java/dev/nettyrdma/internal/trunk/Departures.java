package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.loop.Timer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/**
 * The streams that have left a trunk while the peer may still use their keys. A transfer with a key that was withdrawn
 * fails the link under all streams, so the keys stay until the peer has left too.
 */
final class Departures {
    /** As long as a revoked region waits for its key. */
    private static final long TIMEOUT_NS = 1_000_000_000;

    private record Wait(CompletableFuture<Void> done, Timer timer) {}

    private final Loop loop;
    private final Map<Integer, Wait> waits = new HashMap<>(0);

    Departures(Loop loop) {
        this.loop = loop;
    }

    /** Returns a future that completes on the loop, where user code may run. */
    CompletableFuture<Void> awaitPeer(int stream) {
        Wait wait = waits.get(stream);
        if (wait == null) {
            wait = new Wait(new CompletableFuture<>(), new Timer(() -> onPeerLeft(stream)));
            waits.put(stream, wait);
            loop.schedule(wait.timer, TIMEOUT_NS);
        }
        return wait.done;
    }

    void onPeerLeft(int stream) {
        Wait wait = waits.remove(stream);
        if (wait != null) {
            wait.timer.cancel();
            loop.defer(new Task(() -> wait.done.complete(null)));
        }
    }

    /** The link has closed. */
    void close() {
        List.copyOf(waits.keySet()).forEach(this::onPeerLeft);
    }
}
