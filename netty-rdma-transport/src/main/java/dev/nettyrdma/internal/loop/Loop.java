package dev.nettyrdma.internal.loop;

import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stats.LoopStats;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Function;
import java.util.function.LongSupplier;

/**
 * What one event loop offers to connections and lanes. Only its thread may call it, except {@link #execute}. {@link
 * LoopDriver} decides when each part runs.
 */
public final class Loop {
    private static final Logger LOG = System.getLogger(Loop.class.getName());

    /** Up to this many flushes in one turn go out at once. */
    private static final int DENSE_FLUSHES = 64;
    /** Enough polls to empty a full completion queue. */
    private static final int MAX_DRAIN_POLLS = 64;

    private final Selector selector;
    private final LongSupplier clock;
    private final Settings settings;
    private final LoopStats stats;
    private final List<Poller> hot = new ArrayList<>();
    private final ArrayDeque<Task> deferred = new ArrayDeque<>();
    private final Queue<Runnable> foreign = new ConcurrentLinkedQueue<>();
    private final TimerQueue timers = new TimerQueue();
    private final Map<Class<?>, AutoCloseable> locals = new LinkedHashMap<>();
    private long turn;
    private int flushes;
    private boolean wasDense;

    private long selectedNs;
    private int holds;
    boolean spinning;

    public Loop(Selector selector, LongSupplier clock, Settings settings, LoopStats stats) {
        this.stats = stats;
        this.selector = selector;
        this.clock = clock;
        this.settings = settings;
    }

    public long nanoTime() {
        return clock.getAsLong();
    }

    public Settings settings() {
        return settings;
    }

    public LoopStats stats() {
        return stats;
    }

    /** Returns a number that changes whenever the loop has been back to look for I/O. */
    public long turn() {
        return turn;
    }

    /** Counts a flush, and returns whether this turn has had so many that they may be coalesced. */
    public boolean countFlush() {
        return ++flushes > DENSE_FLUSHES;
    }

    /** Whether this turn or the last has had so many flushes that they may be coalesced. */
    public boolean isDense() {
        return flushes > DENSE_FLUSHES || wasDense;
    }

    /** Polls until all that had arrived is handled, even if more keeps coming. Not from inside a poll. */
    public void drainPollers() {
        for (int polls = 0; polls < MAX_DRAIN_POLLS && poll() > 0; polls++) {}
    }

    /** Whether the loop is idle and polling as fast as it can, so that what it finds has only just arrived. */
    public boolean isSpinning() {
        return spinning;
    }

    /** Returns when descriptors were last looked at, which also serves as a coarse clock that costs nothing to read. */
    public long selectedNs() {
        return selectedNs;
    }

    public Selector.Watch watch(int fd, Selector.Listener listener) throws IOException {
        return selector.watch(fd, listener);
    }

    /** Makes a poller hot: after its event, and after a send that makes an answer or a completion likely. */
    public void activate(Poller poller) {
        poller.workedLately = true;
        if (poller.hotIndex < 0) {
            poller.hotIndex = hot.size();
            hot.add(poller);
            poller.disarm();
        }
    }

    /** Stops polling, without arming. */
    public void deactivate(Poller poller) {
        int index = poller.hotIndex;
        if (index >= 0) {
            Poller last = hot.removeLast();
            if (index < hot.size()) {
                hot.set(index, last);
                last.hotIndex = index;
            }
            poller.hotIndex = -1;
        }
    }

    /** Runs a task after the current poll, where user code may run, and before the loop sleeps. */
    public void defer(Task task) {
        if (!task.queued) {
            task.queued = true;
            deferred.add(task);
        }
    }

    /** Starts a timer, or moves it. */
    public void schedule(Timer timer, long delayNs) {
        timer.cancel();
        timer.deadlineNs = nanoTime() + delayNs;
        timers.add(timer);
    }

    /** Runs an action on the loop, from any thread. The caller keeps a {@link #hold()} until then. */
    public void execute(Runnable action) {
        foreign.add(action);
        selector.wakeup();
    }

    /**
     * Keeps the loop turning at shutdown until {@link #release()}. Every holder has a timer that ends a wait without
     * progress.
     */
    public void hold() {
        holds++;
    }

    public void release() {
        holds--;
    }

    public boolean isHeld() {
        return holds > 0;
    }

    /** Returns the loop's one object of a type, made on first use and closed, newest first, when the loop ends. */
    public <T extends AutoCloseable> T local(Class<T> type, Function<Loop, T> factory) {
        AutoCloseable local = locals.get(type);
        if (local == null) {
            local = factory.apply(this);
            locals.put(type, local);
        }
        return type.cast(local);
    }

    public void close() {
        runDeferred();
        for (AutoCloseable local : new ArrayList<>(locals.values()).reversed()) {
            try {
                local.close();
            } catch (Exception e) {
                LOG.log(Level.WARNING, "Could not release a resource of the event loop", e);
            }
        }
        locals.clear();
        stats.release();
    }

    Selector selector() {
        return selector;
    }

    void nextTurn() {
        turn++;
        wasDense = flushes > DENSE_FLUSHES;

        flushes = 0;
    }

    void selectedAt(long nowNs) {
        selectedNs = nowNs;
    }

    boolean hasHotPollers() {
        return !hot.isEmpty();
    }

    public boolean hasTasks() {
        return !deferred.isEmpty() || !foreign.isEmpty();
    }

    public boolean hasTimers() {
        return timers.first() != null;
    }

    int poll() {
        int work = 0;
        for (int i = 0; i < hot.size(); i++) {
            Poller poller = hot.get(i);
            int done = poll(poller);
            if (done > 0) {
                poller.workedLately = true;
                work += done;
            }
        }

        return work;
    }

    /** Arms and drops hot pollers: all of them, or those idle since the last call. Returns the work it came upon. */
    int armIdle(boolean all) {
        int work = 0;
        for (int i = hot.size() - 1; i >= 0; i = Math.min(i, hot.size()) - 1) {
            Poller poller = hot.get(i);
            if (all || !poller.workedLately) {
                deactivate(poller);
                poller.arm();
                int done = poll(poller);
                if (done > 0) {
                    activate(poller);
                    work += done;
                }
            } else {
                poller.workedLately = false;
            }
        }
        return work;
    }

    /** Runs the tasks queued so far; those that they queue wait, so that a busy channel cannot starve the rest. */
    void runDeferred() {
        for (int left = deferred.size(); left > 0 && !deferred.isEmpty(); left--) {
            Task task = deferred.remove();
            task.queued = false;
            run(task.action);
        }
    }

    void runDue(long nowNs) {
        for (Runnable action = foreign.poll(); action != null; action = foreign.poll()) {
            run(action);
        }
        for (Timer timer = timers.first(); timer != null && timer.deadlineNs - nowNs <= 0; timer = timers.first()) {
            timers.remove(timer);
            run(timer.action);
        }
    }

    /** Returns the time until the next timer, or {@link Long#MAX_VALUE} if there is none. */
    long timerDelayNs(long nowNs) {
        Timer first = timers.first();
        return first == null ? Long.MAX_VALUE : Math.max(0, first.deadlineNs - nowNs);
    }

    private static int poll(Poller poller) {
        try {
            return poller.poll();
        } catch (Throwable e) {
            LOG.log(Level.WARNING, "Unexpected exception in a poll", e);
            return 0;
        }
    }

    private static void run(Runnable action) {
        try {
            action.run();
        } catch (Throwable e) {
            // As Netty does for its tasks: one channel's trouble must not end the loop for all.
            LOG.log(Level.WARNING, "Unexpected exception in the event loop", e);
        }
    }
}
