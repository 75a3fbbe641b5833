package dev.nettyrdma.loop;

/** Reusable work for {@link Loop#defer}, queued at most once at a time. */
public final class Task {
    final Runnable action;
    boolean queued;

    public Task(Runnable action) {
        this.action = action;
    }
}
