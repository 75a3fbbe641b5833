package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.lane.nic.pending.Arbiter;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Task;
import java.util.ArrayDeque;

/**
 * Limits the send requests that the links of one {@link Nic} have outstanding together. A part is reserved for headers,
 * so that acknowledgements never wait behind data. Room that comes back goes first to control messages, then to links
 * with a header or a resend waiting, then to the arbiter.
 */
public final class SendCapacity {
    final Destinations destinations;
    private final Loop loop;
    private final Arbiter arbiter;
    private final int total;
    private final int reserve;
    private final ArrayDeque<Runnable> control = new ArrayDeque<>();
    private final ArrayDeque<Runnable> waiters = new ArrayDeque<>();
    private final Task serve = new Task(this::serve);
    private int outstanding;

    SendCapacity(Loop loop, Arbiter arbiter, int total) {
        this.loop = loop;
        this.arbiter = arbiter;
        this.total = total;
        reserve = Math.max(2, total / 8);
        destinations = new Destinations(loop, arbiter, () -> free(false));
    }

    /** Returns the requests that only headers and control messages may use. */
    public int forHeaders() {
        return reserve;
    }

    public int forData() {
        return total - reserve;
    }

    public int outstanding() {
        return outstanding;
    }

    /** Runs {@code sender}, which posts at most one request, as soon as there is room: perhaps now. */
    public void sendControl(Runnable sender) {
        control.add(sender);
        serveControl();
    }

    /** Returns how many more requests of a kind may be posted. */
    int free(boolean header) {
        return control.isEmpty() ? (header ? total : forData()) - outstanding : 0;
    }

    void take() {
        outstanding++;
    }

    void giveBack(int requests) {
        outstanding -= requests;
        if (!control.isEmpty() || !waiters.isEmpty()) {
            loop.defer(serve);
        }
        if (outstanding < forData()) {
            arbiter.wake();
        }
    }

    /** Runs {@code waiter} once, after the next {@link #giveBack}. */
    void await(Runnable waiter) {
        waiters.add(waiter);
    }

    /** Hands out the room that has come back. Not inside a burst. */
    void serve() {
        serveControl();
        for (int left = waiters.size(); left > 0 && outstanding < total; left--) {
            waiters.remove().run();
        }
    }

    private void serveControl() {
        while (outstanding < total && !control.isEmpty()) {
            control.remove().run();
        }
    }
}
