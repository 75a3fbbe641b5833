package dev.nettyrdma.internal.loop;

import org.jspecify.annotations.Nullable;

/** A reusable one-shot timer for {@link Loop#schedule}. It keeps running while the loop shuts down. */
public final class Timer {
    final Runnable action;
    long deadlineNs;
    int heapIndex;

    @Nullable
    TimerQueue queue;

    public Timer(Runnable action) {
        this.action = action;
    }

    public boolean isScheduled() {
        return queue != null;
    }

    public void cancel() {
        if (queue != null) {
            queue.remove(this);
        }
    }
}
