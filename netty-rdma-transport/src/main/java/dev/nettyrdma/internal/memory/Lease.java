package dev.nettyrdma.internal.memory;

import io.netty.util.ReferenceCounted;

/** Keeps known memory mapped, even past its owner's close. Thread-safe; holders share one instance. */
public interface Lease extends ReferenceCounted {
    boolean isReadOnly();

    /** Whether the owner has closed, and now waits for this lease to be released. */
    boolean isClosed();

    /**
     * Runs {@code action} once, on the closing thread, when the owner is closed, or at once if it already is.
     *
     * @return what cancels the action
     */
    Runnable onClose(Runnable action);
}
