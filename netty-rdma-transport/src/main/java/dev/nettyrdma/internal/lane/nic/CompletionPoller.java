package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.loop.Poller;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.verbs.CompletionQueue;
import dev.nettyrdma.internal.verbs.WorkCompletion;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** Polls a completion queue in batches. When idle it waits for the queue's event or, if it has none, for a timer. */
final class CompletionPoller extends Poller implements AutoCloseable {
    private static final long MIN_INTERVAL_NS = 50_000;
    private static final long MAX_INTERVAL_NS = 2_000_000;

    private final Nic<?> nic;
    private final CompletionQueue queue;
    private final Timer timer = new Timer(this::onTimer);
    private final Selector.@Nullable Watch watch;
    private long intervalNs = MIN_INTERVAL_NS;
    private boolean armed;
    private boolean closed;

    CompletionPoller(Nic<?> nic) throws IOException {
        this.nic = nic;
        queue = nic.completions;
        watch = queue.hasEvents() ? nic.loop.watch(queue.fd(), this::onReady) : null;
    }

    void start() throws IOException {
        if (watch != null) {
            watch.interest(Selector.READ);
        }
        activate();
    }

    void activate() {
        if (!closed) {
            // A send makes a completion or an answer likely, however long the queue has been idle.
            intervalNs = MIN_INTERVAL_NS;
            nic.loop.activate(this);
        }
    }

    @Override
    protected int poll() {
        int count = closed ? 0 : queue.poll();
        if (count == 0) {
            return 0;
        }
        if (count < 0) {
            fail("polling the completion queue failed with " + count);
            return 1;
        }
        nic.counters.increment(Counter.POLLS);
        nic.counters.add(Counter.COMPLETIONS, count);
        intervalNs = MIN_INTERVAL_NS;
        for (int i = 0; i < count; i++) {
            try {
                dispatch(queue.completion(i));
            } catch (RuntimeException | Error e) {
                // Links catch what their owners throw, so this may have left the shared queues inconsistent. The rest
                // of the batch has left the queue already, and must still be handled.
                nic.fail(new LaneException(Reason.OTHER, nic.name() + ": handling a completion failed: " + e, e));
            }
        }
        if (!closed) {

            nic.capacity.serve();
        }
        return count;
    }

    @Override
    protected void arm() {
        ReceiveSlots shared = nic.sharedReceives();
        if (!closed && shared != null) {
            shared.post();
        }
        if (closed || armed) {
            return;
        }
        if (watch == null) {
            nic.loop.schedule(timer, intervalNs);
            intervalNs = Math.min(2 * intervalNs, MAX_INTERVAL_NS);
            return;
        }
        armed = true;
        int error = queue.arm();
        if (error != 0) {
            nic.fail(nic.callFailed("arming the completion queue", Math.abs(error)));
        }
    }

    @Override
    protected void disarm() {
        timer.cancel();
    }

    /** Stops for good. May be called again. */
    @Override
    public void close() {
        closed = true;
        timer.cancel();
        nic.loop.deactivate(this);
        if (watch != null) {
            watch.close();
        }
    }

    private void dispatch(long completion) {
        long id = WorkCompletion.id(completion);
        if (id < 0) {
            nic.onSendCompletion(completion);
            return;
        }
        ReceiveSlots receives = nic.receivesOf(completion);
        if (receives != null) {
            nic.onReceiveCompletion(completion, receives.begin(id));
            receives.end();
        }
    }

    /** Polls once without activating, which would make an idle loop spin after every interval. */
    private void onTimer() {
        if (poll() > 0) {
            activate();
        } else {
            arm();
        }
    }

    private void onReady(int events) {
        if (queue.takeEvent()) {
            armed = false;
            activate();
        } else if ((events & Selector.HANG_UP) != 0) {
            fail("the completion channel was closed");
        }
    }

    private void fail(String what) {
        nic.fail(new LaneException(Reason.DEVICE_ERROR, nic.name() + ": " + what + Nic.SEE_KERNEL_LOG));
    }
}
