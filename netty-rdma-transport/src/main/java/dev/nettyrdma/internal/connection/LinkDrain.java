package dev.nettyrdma.internal.connection;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.stream.Inbound;

/** After the socket has ended, waits until an adapter has handed over the frames that were on their way. */
final class LinkDrain {
    private static final long QUIET_NS = 1_000_000;
    /** A peer that has closed its socket but keeps sending is not waited for. */
    private static final int MAX_INTERVALS = 250;

    private final Loop loop;
    private final Inbound inbound;
    private final Runnable done;
    private final Timer timer = new Timer(this::check);
    private long position;
    private int intervals;

    LinkDrain(Loop loop, Inbound inbound, Runnable done) {
        this.loop = loop;
        this.inbound = inbound;
        this.done = done;
        position = inbound.position();
        loop.schedule(timer, QUIET_NS);
    }

    void cancel() {
        timer.cancel();
    }

    private void check() {
        loop.drainPollers();
        if (position == inbound.position() || ++intervals == MAX_INTERVALS) {
            done.run();
        } else {
            position = inbound.position();
            loop.schedule(timer, QUIET_NS);
        }
    }
}
