package dev.nettyrdma.internal.loop;

/**
 * A source of work that is found by looking at memory: a ring or a completion queue. While it is <em>hot</em> the
 * loop polls it on every turn. Once it has been idle for a while, and before the loop sleeps, the loop arms it and
 * forgets it until its owner calls {@link Loop#activate} again.
 */
public abstract class Poller {
    int hotIndex = -1;
    boolean workedLately;

    /** Does a bounded amount of work and returns how much. Runs no user code: that goes to {@link Loop#defer}. */
    protected abstract int poll();

    /** Asks for a file descriptor event, or sets a timer, for the next work. The loop polls once more afterwards. */
    protected abstract void arm();

    /** The poller is hot again, so it needs no event. */
    protected void disarm() {}
}
