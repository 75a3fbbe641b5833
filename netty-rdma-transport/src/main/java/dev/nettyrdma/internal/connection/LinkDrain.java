package dev.nettyrdma.internal.connection;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.stream.Inbound;

/** After the socket has ended, waits until the link has given up the frames that were on their way. */
final class LinkDrain {
    private static final long QUIET_NS = 1_000_000;
    /** A loop that other connections keep busy never finds its shared completion queue empty. */
    private static final int MAX_INTERVALS = 250;

    private final Loop loop;
    private final Inbound receiver;
    private final Runnable done;
    private final Timer timer = new Timer(this::look);
    private long position = -1;
    private long emptyPolls;
    private int intervals;

    LinkDrain(Loop loop, Inbound receiver, Runnable done) {
        this.loop = loop;
        this.receiver = receiver;
        this.done = done;
        loop.schedule(timer, QUIET_NS);
    }

    void cancel() {
        timer.cancel();
    }

    private void look() {
        boolean quiet = position == receiver.position() && emptyPolls != loop.emptyPolls();
        if (quiet || ++intervals == MAX_INTERVALS) {
            done.run();
        } else {
            position = receiver.position();
            emptyPolls = loop.emptyPolls();
            loop.schedule(timer, QUIET_NS);
        }
    }
}
