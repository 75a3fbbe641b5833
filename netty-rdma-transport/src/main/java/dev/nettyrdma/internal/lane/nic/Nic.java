package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.pending.Arbiter;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.memory.PinnedBudget;
import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.os.Pages;
import dev.nettyrdma.internal.stats.Counters;
import dev.nettyrdma.internal.verbs.AsyncEvents;
import dev.nettyrdma.internal.verbs.AsyncEvents.Event;
import dev.nettyrdma.internal.verbs.CompletionQueue;
import dev.nettyrdma.internal.verbs.Device;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;

/**
 * One loop's share of one device: a completion queue, buffer pools and an arbiter. It closes when the loop ends, or
 * has had no link for a while: the kernel cannot remove a device that a process holds open.
 */
public final class Nic {
    public static final String SEE_KERNEL_LOG = "; see the kernel log (dmesg), and check the adapter and its firmware";

    /** Long enough that a series of short connections sets the queues up only once. */
    private static final long IDLE_NS = 5_000_000_000L;

    /** The part that a lane adds: its queues and its links. */
    public interface Driver {
        /** Takes one completion, to be read with {@link dev.nettyrdma.internal.verbs.WorkCompletion}. */
        void onCompletion(long completion);

        /** A batch of completions has ended. */
        void onPolled();

        /** The loop is about to stop polling. */
        void onIdle();

        /** Fails the links on a port or, if it is 0, all: then the queue is no longer polled. */
        void onFailure(int port, LaneException cause);

        /** Destroys the lane's queues, whatever their state. */
        void close();
    }

    private final LoopNics nics;
    private final Loop loop;
    private final Device device;
    private final NicSizes sizes;
    private final Counters counters;
    private final Arbiter arbiter;
    private final SlotPool receivePool;
    private final SendSlots sendSlots;
    private final CompletionQueue completions;
    private final CompletionPoller poller;
    private final Task closeIfUnused = new Task(this::closeIfUnused);
    private final Timer idle = new Timer(this::closeIfUnused);
    /** What to undo, newest first. */
    private final Deque<Runnable> undo = new ArrayDeque<>();
    /** Keeps other threads from waking a loop that has ended. */
    private final Object closeLock = new Object();

    private @Nullable Driver driver;
    private @Nullable LaneException failure;
    private int users;
    private boolean retired;
    private boolean closed;

    /** Takes over the caller's reference to {@code device}, also on failure. */
    @SuppressWarnings("NullAway") // The parts only store this, and call it once the loop turns.
    Nic(LoopNics nics, Loop loop, Lane lane, Device device, NicSizes sizes) throws IOException {
        this.nics = nics;
        this.loop = loop;
        this.device = device;
        this.sizes = sizes;
        undo.push(device::close);
        device.enter();
        undo.push(device::leave);
        try {
            counters = loop.stats().of(lane, device.device());
            arbiter = new Arbiter(loop);
            // Asked for together first, so that a refusal names all that is needed.
            long firstBytes = 2 * Pages.roundUp((long) sizes.firstSlots() * sizes.slotBytes());
            PinnedBudget.charge(firstBytes);
            PinnedBudget.refund(firstBytes);
            receivePool = new SlotPool(loop, device, Registrar.LOCAL_WRITE, sizes.slotBytes(), sizes.firstSlots());
            undo.push(receivePool::close);
            SlotPool sendPool = new SlotPool(loop, device, Registrar.LOCAL_READ, sizes.slotBytes(), sizes.firstSlots());
            sendSlots = new SendSlots(this, sendPool, sizes.sendSlots());
            undo.push(sendSlots::close);
            AsyncEvents.Listener listener = listener();
            completions = new CompletionQueue(device, sizes.completions(), listener);
            undo.push(completions::close);
            poller = new CompletionPoller(this, loop, completions, counters);
            undo.push(poller::close);
            nics.watchEvents(device, this);
            undo.push(() -> nics.unwatchEvents(device, this));
            device.events().subscribe(listener);
            undo.push(() -> device.events().unsubscribe(listener));
        } catch (Throwable e) {
            close();
            throw e;
        }
    }

    public String name() {
        return device.device();
    }

    public Loop loop() {
        return loop;
    }

    public Device device() {
        return device;
    }

    public NicSizes sizes() {
        return sizes;
    }

    public Counters counters() {
        return counters;
    }

    public Arbiter arbiter() {
        return arbiter;
    }

    public CompletionQueue completions() {
        return completions;
    }

    public SendSlots sendSlots() {
        return sendSlots;
    }

    /** Returns why nothing works any more, or null. */
    public @Nullable LaneException failure() {
        return failure;
    }

    /** Makes the loop poll: call it after posting a send. */
    public void activate() {
        poller.activate();
    }

    /** Handles every completion that is in the queue now. Not from inside a poll or a burst. */
    public void drain() {
        int polls = sizes.completions() / CompletionQueue.BATCH + 1;
        while (polls > 0 && poller.poll() == CompletionQueue.BATCH) {
            polls--;
        }
    }

    /** Runs an action on the loop, from any thread, unless this closes first. */
    public void execute(Runnable action) {
        synchronized (closeLock) {
            if (!closed) {
                loop.execute(() -> {
                    if (!closed) {
                        action.run();
                    }
                });
            }
        }
    }

    /** Returns a listener for any thread, which calls {@code listener} on the loop. */
    public AsyncEvents.Listener onLoop(AsyncEvents.Listener listener) {
        return (event, port) -> execute(() -> listener.onEvent(event, port));
    }

    /** Returns a listener for a queue that all links share, whose failure is the failure of all. */
    public AsyncEvents.Listener listener() {
        return onLoop(this::onEvent);
    }

    /** Counts a link, from its creation until the adapter is done with it. */
    public void retain() {
        users++;
        idle.cancel();
    }

    public void release() {
        if (--users == 0 && retired) {
            loop.defer(closeIfUnused);
        } else if (users == 0 && !closed) {
            loop.schedule(idle, IDLE_NS);
        }
    }

    /** Runs {@code action} when this closes or its set-up fails, before the actions that were added earlier. */
    public void onClose(Runnable action) {
        undo.push(action);
    }

    /** Sends the device to the back of this loop's choice. */
    public void noteFailure() {
        nics.noteFailure(name());
    }

    /** Sends the device to the back for one connection: the fault may lie with its peer, or on the way there. */
    public void notePathFailure(LinkOwner owner) {
        nics.notePathFailure(name(), owner);
    }

    /** Lets present links go on, while new ones get new queues. */
    public void retire() {
        retired = true;
        loop.defer(closeIfUnused);
    }

    /** Fails every link. Safe anywhere on the loop. */
    public void fail(LaneException cause) {
        if (failure == null && !closed) {
            failure = cause;
            noteFailure();
            SharedInventory.PROCESS.forget();
            retire();
            poller.close();
            nics.unwatchEvents(device, this);
            if (driver != null) {
                driver.onFailure(0, cause);
            }
        }
    }

    SlotPool receivePool() {
        return receivePool;
    }

    @Nullable
    Driver usableDriver() {
        return retired || device.isDead() ? null : driver;
    }

    void start(Driver driver) throws IOException {
        this.driver = driver;
        undo.push(driver::close);
        if (failure != null) {
            throw failure;
        }
        poller.start(driver);
        loop.schedule(idle, IDLE_NS);
    }

    void close() {
        synchronized (closeLock) {
            closed = true;
        }
        idle.cancel();
        while (!undo.isEmpty()) {
            undo.pop().run();
        }
        nics.remove(this);
    }

    private void closeIfUnused() {
        if (users == 0) {
            close();
        }
    }

    private void onEvent(Event event, int port) {
        SharedInventory.PROCESS.forget();
        switch (event) {
            case PORT_ACTIVE, GID_CHANGE -> {}
            case PORT_ERR -> onPortDown(port);
            default -> fail(new LaneException(Reason.DEVICE_ERROR, name() + ": IBV_EVENT_" + event + SEE_KERNEL_LOG));
        }
    }

    private void onPortDown(int port) {
        noteFailure();
        // The kernel cannot remove a device that a process holds open, and a dead port is often the first step.
        retire();
        if (driver != null) {
            String what = name() + " port " + port + " went down (IBV_EVENT_PORT_ERR)";
            driver.onFailure(
                    port, new LaneException(Reason.PORT_DOWN, what + "; check the cable, the switch and 'rdma link'"));
        }
    }
}
