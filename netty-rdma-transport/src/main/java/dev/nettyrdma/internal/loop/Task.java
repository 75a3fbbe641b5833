package dev.nettyrdma.internal.loop;

/** Reusable work for {@link Loop#defer}, queued at most once at a time. */
public final class Task {
    Runnable action;
    boolean queued;

    public Task(Runnable action) {
        this.action = action;
    }

    /** Makes the task do nothing, for good, even if it is queued. */
    public void cancel() {
        action = () -> {};
    }
}
