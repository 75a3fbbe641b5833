package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Poller;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.os.ErrnoException;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import dev.nettyrdma.internal.verbs.CompletionQueue;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** Polls a completion queue in batches. When idle it waits for the queue's event or, with none to be had, a timer. */
final class CompletionPoller extends Poller implements AutoCloseable {
    private static final long MIN_NAP_NS = 50_000;
    private static final long MAX_NAP_NS = 2_000_000;

    private final Nic nic;
    private final Loop loop;
    private final CompletionQueue queue;
    private final Counters counters;
    private final Timer nap = new Timer(this::afterNap);
    private final Selector.@Nullable Watch watch;
    private Nic.@Nullable Driver driver;
    private long napNs = MIN_NAP_NS;
    private boolean armed;

    CompletionPoller(Nic nic, Loop loop, CompletionQueue queue, Counters counters) throws IOException {
        this.nic = nic;
        this.loop = loop;
        this.queue = queue;
        this.counters = counters;
        watch = queue.hasEvents() ? loop.watch(queue.fd(), this::onReady) : null;
    }

    void start(Nic.Driver driver) throws IOException {
        this.driver = driver;
        if (watch != null) {
            watch.interest(Selector.READ);
        }
        activate();
    }

    void activate() {
        if (driver != null) {
            loop.activate(this);
        }
    }

    @Override
    protected int poll() {
        Nic.Driver target = driver;
        int count = target == null ? 0 : queue.poll();
        if (target == null || count == 0) {
            return 0;
        }
        if (count < 0) {
            fail("polling the completion queue failed with " + count);
            return 1;
        }
        counters.increment(Counter.POLLS);
        counters.add(Counter.COMPLETIONS, count);
        napNs = MIN_NAP_NS;
        Throwable thrown = null;
        for (int i = 0; i < count; i++) {
            try {
                target.onCompletion(queue.completion(i));
            } catch (RuntimeException | Error e) {
                // The rest of the batch has left the queue already, and belongs to other links.
                thrown = e;
            }
        }
        target.onPolled();
        if (thrown != null) {
            // Links contain their own exceptions, so this one may have left the shared queues inconsistent.
            nic.fail(new LaneException(Reason.OTHER, nic.name() + ": handling a completion failed: " + thrown, thrown));
        }
        return count;
    }

    @Override
    protected void arm() {
        if (driver != null) {
            driver.onIdle();
        }
        if (driver == null || armed) {
            return;
        }
        if (watch == null) {
            loop.schedule(nap, napNs);
            napNs = Math.min(2 * napNs, MAX_NAP_NS);
            return;
        }
        armed = true;
        int error = queue.arm();
        if (error != 0) {
            fail("arming the completion queue failed: " + ErrnoException.describe(Math.abs(error)));
        }
    }

    @Override
    protected void disarm() {
        nap.cancel();
    }

    /** Stops for good. May be called again. */
    @Override
    public void close() {
        driver = null;
        nap.cancel();
        loop.deactivate(this);
        if (watch != null) {
            watch.close();
        }
    }

    /** Looks once, because a hot poller would make an idle loop spin after every nap. */
    private void afterNap() {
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
