package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.lane.nic.pending.Arbiter;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.link.LinkSite;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Task;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.os.ErrnoException;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stats.Counters;
import dev.nettyrdma.internal.stats.TaggedCounter;
import dev.nettyrdma.internal.verbs.AsyncEvents;
import dev.nettyrdma.internal.verbs.AsyncEvents.Event;
import dev.nettyrdma.internal.verbs.CompletionQueue;
import dev.nettyrdma.internal.verbs.Device;
import dev.nettyrdma.internal.verbs.Gid;
import dev.nettyrdma.internal.verbs.ReceiveChain;
import dev.nettyrdma.internal.verbs.SendChain;
import dev.nettyrdma.internal.verbs.WorkCompletion;
import io.netty.util.collection.LongObjectHashMap;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.function.BiConsumer;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/**
 * One loop's use of one device for one lane: a completion queue, buffer pools, and the links that share them. It closes
 * when the loop ends, or has had no link for a while: the kernel cannot remove a device that a process holds open.
 *
 * @param <L> the lane's links
 */
public abstract class Nic<L extends NicLink<?>> {
    public static final String SEE_KERNEL_LOG = "; see the kernel log (dmesg), and check the adapter and its firmware";

    /** Long enough that a series of short connections sets the queues up only once. */
    private static final long IDLE_NS = 5_000_000_000L;

    /** An open device, and how to release all that was built on it, whether the set-up fails or the Nic closes. */
    public static final class Setup {
        public final Device device;
        private final LoopNics nics;
        private final Lane lane;
        private final Counters counters;
        private final Deque<Step> undo = new ArrayDeque<>();

        private record Step(Runnable action, boolean slow) {}

        Setup(LoopNics nics, Lane lane, Device device, Counters counters) {
            this.counters = counters;
            this.nics = nics;
            this.lane = lane;
            this.device = device;
            onClose(device::close);
        }

        public Settings settings() {
            return nics.loop.settings();
        }

        public long budgetBytes() {
            return nics.resources.budget.limitBytes();
        }

        public NicSizes sizes(int maxSlotBytes, int maxReceives) {
            int maxCompletions = device.limits().maxCompletions();
            return NicSizes.fit(settings(), budgetBytes(), maxSlotBytes, maxReceives, maxCompletions);
        }

        /** Adds a slow call. Actions run in reverse order. */
        public void onClose(Runnable action) {
            undo.push(new Step(action, true));
        }

        /** Adds an action that needs the loop, unless the set-up fails. */
        public void onCloseInLoop(Runnable action) {
            undo.push(new Step(action, false));
        }

        void undoNow() {
            while (!undo.isEmpty()) {
                undo.pop().action.run();
            }
        }

        void undo() {
            while (!undo.isEmpty() && !undo.element().slow) {
                undo.pop().action.run();
            }
            if (!undo.isEmpty()) {
                nics.slow.inOrder(Executors.callable(undo.pop().action)).whenComplete((_, _) -> undo());
            }
        }
    }

    public final Loop loop;
    public final Device device;
    public final NicSizes sizes;
    public final Counters counters;
    public final Arbiter arbiter;
    public final CompletionQueue completions;
    public final SendCapacity capacity;
    public final SendSlots sendSlots;
    /** The requests of the current burst. */
    public final SendChain sendChain;

    public final SlowCalls slow;

    /** By queue pair number or endpoint id. A closed link stays until the adapter is done with it. */
    protected final LongObjectHashMap<L> links = new LongObjectHashMap<>();

    final NicResources resources;

    private final Setup setup;
    private final LoopNics nics;
    private final CompletionPoller poller;
    private final AsyncEvents.Listener listener = (event, port) -> execute(() -> onEvent(event, port));
    /** The receive queue that all links share, if there is one. */
    private @Nullable ReceiveSlots sharedReceives;

    private final Task closeIfUnused = new Task(this::closeIfUnused);
    private final Timer idle = new Timer(this::closeIfUnused);
    /** Keeps other threads from waking a loop that has ended. */
    private final Object closeLock = new Object();

    private @Nullable LaneException failure;
    /** The links that are open or draining. Any others in {@link #links} have requests that are overdue. */
    private int users;

    private boolean retired;
    private boolean started;
    private boolean closed;

    /**
     * Runs off the loop, so it touches nothing of the loop's. {@link #start} does.
     *
     * @param maxSends the requests that all links together may have outstanding
     */
    @SuppressWarnings({"NullAway", "this-escape"}) // The parts only store this, and call it once the loop turns.
    protected Nic(Setup setup, NicSizes sizes, int maxSends) throws IOException {
        this.setup = setup;
        this.sizes = sizes;
        nics = setup.nics;
        loop = nics.loop;
        resources = nics.resources;
        device = setup.device;
        device.enter();
        setup.onClose(device::leave);
        slow = nics.slow;
        counters = setup.counters;
        arbiter = new Arbiter(loop);
        capacity = new SendCapacity(loop, arbiter, maxSends);
        sendChain = new SendChain(device);
        // Asked for together first, so that a refusal names all that is needed.
        resources.budget.charge(sizes.firstBytes());
        resources.budget.refund(sizes.firstBytes());
        SlotPool sendPool = new SlotPool(this, Registrar.LOCAL_READ, sizes.firstSlots());
        setup.onClose(sendPool::close);
        sendSlots = new SendSlots(loop, arbiter, sendPool, sizes.sendSlots());
        completions = new CompletionQueue(device, sizes.completions(), listener);
        setup.onClose(completions::close);
        poller = new CompletionPoller(this);
    }

    /** Makes the buffers of the receive queue that all links share. Call it before that queue is made. */
    protected final void shareReceives(ReceiveChain chain) throws IOException {
        SlotPool pool = new SlotPool(this, Registrar.LOCAL_WRITE, sizes.firstSlots());
        setup.onClose(pool::close);
        sharedReceives = new ReceiveSlots(
                pool, chain, sizes.receiveSlots(), error -> fail(callFailed("posting receives", error)));
    }

    /** Makes the buffers of one link's own receive queue. It is a slow call. */
    protected final ReceiveSlots ownReceives(
            ReceiveChain chain, int firstSlots, int fullDepth, IntConsumer onPostFailed) throws IOException {
        return new ReceiveSlots(new SlotPool(this, Registrar.LOCAL_WRITE, firstSlots), chain, fullDepth, onPostFailed);
    }

    public final @Nullable ReceiveSlots sharedReceives() {
        return sharedReceives;
    }

    /** The lane's part of {@link LaneProvider#prepare}. What opens the link passes it to {@link #add}. */
    protected abstract CompletableFuture<LaneProvider.Prepared> prepareLink(LinkSite site, Path path, List<Gid> ports);

    /** Returns the queue that a receive completion is from, or null if that is gone. */
    protected @Nullable ReceiveSlots receivesOf(long completion) {
        return sharedReceives;
    }

    /** Takes the completion of a send request, whose id is negative. Read it with {@link WorkCompletion}. */
    protected abstract void onSendCompletion(long completion);

    /** Takes the completion of a receive, failed or not. The bytes at {@code address} are lent for this call. */
    protected abstract void onReceiveCompletion(long completion, long address);

    /** No completion will come any more, so links must stop waiting for theirs. A poll or a burst may be running. */
    protected abstract void onFailure();

    public final String name() {
        return device.device();
    }

    /** Returns why nothing works any more, or null. */
    public final @Nullable LaneException failure() {
        return failure;
    }

    /** Builds the exception for the failure of a call that posts, polls or arms. */
    public final LaneException callFailed(String call, int errno) {
        String what = name() + ": " + call + " failed: " + ErrnoException.describe(errno);
        return new LaneException(Reason.DEVICE_ERROR, what + SEE_KERNEL_LOG);
    }

    public final void countFailedCompletion(int status) {
        counters.increment(TaggedCounter.COMPLETION_ERRORS, WorkCompletion.statusName(status));
    }

    /** Makes the loop poll: call it after posting a send. */
    public final void activate() {
        poller.activate();
    }

    /** Handles every completion that is in the queue now. Not from inside a poll or a burst. */
    public final void drain() {
        int polls = sizes.completions() / CompletionQueue.BATCH + 1;
        while (polls > 0 && poller.poll() == CompletionQueue.BATCH) {
            polls--;
        }
    }

    /** Runs an action on the loop, from any thread, unless this closes first. */
    public final void execute(Runnable action) {
        synchronized (closeLock) {
            if (started && !closed) {
                loop.execute(() -> {
                    if (!closed) {
                        action.run();
                    }
                });
            }
        }
    }

    /** Makes all links of this loop try the device last. */
    public final void noteFailure() {
        nics.noteFailure(name());
    }

    /** Runs a slow call for a link, and stays open until its result has been handled. */
    public final <T> void runSlowly(Callable<T> call, BiConsumer<T, @Nullable Throwable> then) {
        retain();
        slow.inOrder(call).whenComplete((result, failure) -> {
            try {
                then.accept(result, failure);
            } finally {
                release();
            }
        });
    }

    final CompletableFuture<LaneProvider.Prepared> prepare(LinkSite site, Path path, List<Gid> ports) {
        retain();
        // The first window that a link grants is its share of the receives that are posted by then.
        CompletableFuture<Void> room =
                sharedReceives == null ? CompletableFuture.completedFuture(null) : sharedReceives.makeRoom();
        return room.thenCompose(_ -> prepareLink(site, path, ports))
                .<LaneProvider.Prepared>thenApply(Reserved::new)
                .whenComplete((_, cause) -> {
                    if (cause != null) {
                        release();
                    }
                });
    }

    /** A prepared link, for which this stays open. */
    private final class Reserved implements LaneProvider.Prepared {
        private final LaneProvider.Prepared link;

        Reserved(LaneProvider.Prepared link) {
            this.link = link;
        }

        @Override
        public Link open(LinkOwner owner) throws LaneException {
            if (failure != null || closed) {
                discard();
                throw failure != null
                        ? failure
                        : new LaneException(Reason.OTHER, name() + ": the event loop has ended");
            }
            try {
                return link.open(owner);
            } finally {
                release();
            }
        }

        @Override
        public void discard() {
            link.discard();
            release();
        }
    }

    /** Lets present links go on, while new ones get a new Nic. */
    public final void retire() {
        retired = true;
        loop.defer(closeIfUnused);
    }

    /** Fails every link. Safe anywhere on the loop. */
    public final void fail(LaneException cause) {
        if (failure == null && !closed) {
            failure = cause;
            noteFailure();
            resources.inventory.expire();
            retire();
            poller.close();
            nics.unwatchEvents(device, this);
            allLinks().forEach(link -> link.fail(cause));
            onFailure();
        }
    }

    /** Returns a listener for a queue that all links share, whose failure is the failure of all. */
    protected final AsyncEvents.Listener listener() {
        return listener;
    }

    protected final L add(L link) {
        links.put(link.id, link);
        link.receives.join(link);
        retain();
        return link;
    }

    final void retain() {
        users++;
        idle.cancel();
    }

    /** Returns a copy, because links remove themselves. */
    protected final List<L> allLinks() {
        return List.copyOf(links.values());
    }

    /** A closed link has finished draining, or has given up. */
    final void release() {
        if (--users > 0 || closed) {
            return;
        }
        // Only destroying a shared queue pair cancels overdue requests, and nobody else needs it now.
        if (retired || !links.isEmpty()) {
            retire();
        } else {
            loop.schedule(idle, IDLE_NS);
        }
    }

    final Lane lane() {
        return setup.lane;
    }

    final boolean takesNewLinks() {
        return !retired && !device.isDead();
    }

    final void start() throws IOException {
        synchronized (closeLock) {
            started = true;
        }
        nics.watchEvents(device, this);
        device.events().subscribe(listener);
        if (sharedReceives != null) {
            sharedReceives.fill();
        }
        if (failure != null) {
            throw failure;
        }
        poller.start();
        loop.schedule(idle, IDLE_NS);
    }

    final void close() {
        if (closed) {
            return;
        }
        synchronized (closeLock) {
            closed = true;
        }
        idle.cancel();
        for (L link : allLinks()) {
            link.fail(new LaneException(Reason.OTHER, name() + ": the event loop has ended"));
            link.close();
        }
        poller.close();
        sendSlots.close();
        nics.unwatchEvents(device, this);
        device.events().unsubscribe(listener);
        if (sharedReceives != null) {
            sharedReceives.stop();
        }
        nics.remove(this);
        setup.undo();
    }

    private void closeIfUnused() {
        if (users == 0) {
            close();
        }
    }

    private void onEvent(Event event, int port) {
        resources.inventory.expire();
        switch (event) {
            case PORT_ACTIVE, GID_CHANGE -> {}
            case PORT_ERR -> onPortDown(port);
            default -> fail(new LaneException(Reason.DEVICE_ERROR, name() + ": IBV_EVENT_" + event + SEE_KERNEL_LOG));
        }
    }

    private void onPortDown(int port) {
        noteFailure();
        // A dead port is often the first step of removing the device, so do not wait for the idle timer.
        retire();
        String what = name() + " port " + port + " went down (IBV_EVENT_PORT_ERR)";
        LaneException cause =
                new LaneException(Reason.PORT_DOWN, what + "; check the cable, the switch and 'rdma link'");
        allLinks().stream().filter(link -> link.path.port().number() == port).forEach(link -> link.fail(cause));
    }
}
