package dev.nettyrdma.internal.loop;

import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Syntax;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.channel.IoHandlerContext;
import java.time.Duration;
import java.time.temporal.ChronoUnit;

/** Runs the turns of a {@link Loop}: poll, spin for a while, then arm and sleep. */
public final class LoopDriver {
    private static final Duration FOREVER = ChronoUnit.FOREVER.getDuration();

    public static final Setting<Duration> SPIN =
            Setting.of("spin", Syntax.duration("0", "1s").or("forever", FOREVER), "50us");

    /** The longest that a loop busy with pollers leaves its descriptors alone. */
    private static final long MAX_SELECT_INTERVAL_NS = 250_000;
    /**
     * A poller that is idle for a whole interval of this length stops being polled, so that idle connections cost
     * nothing.
     */
    private static final long IDLE_INTERVAL_NS = 2_000_000;
    /** Reading the clock costs more than a poll. */
    private static final int POLLS_PER_CLOCK_READ = 16;

    private final Loop loop;
    private final Counters counters;
    private final SpinPolicy spin;
    private final boolean neverSleeps;
    private final SelectContext selectContext = new SelectContext();
    private final IoHandlerContext drainContext = new DrainContext();
    private IoHandlerContext context = drainContext;
    private long nowNs;
    private long armedIdleNs;
    private long selectIntervalNs;
    private long countedUntilNs;
    private long idleNs;
    /** Whether the last turn slept in the selector, and so has only just looked at the descriptors. */
    private boolean slept;

    public LoopDriver(Loop loop) {
        this.loop = loop;
        counters = loop.stats().own();
        Duration longest = loop.settings().get(SPIN);
        neverSleeps = longest.equals(FOREVER);
        spin = new SpinPolicy(neverSleeps ? Long.MAX_VALUE : longest.toNanos());
        resume();
    }

    /** Leaves the time before now out of the counters: the loop had no thread. */
    public void resume() {
        countedUntilNs = loop.nanoTime();
    }

    /** Runs one turn and returns the number of I/O events. */
    public int run(IoHandlerContext turnContext) {
        context = turnContext;
        long startNs = loop.nanoTime();
        nowNs = startNs;
        idleNs = 0;
        count(Counter.WORK_NS);
        loop.nextTurn();
        int events = 0;
        if (loop.timerDelayNs(startNs) == 0) {
            // After a stall, what a timer waits for may have come long ago. Look before timing it out.
            events += selectIfDue() + loop.poll();
            loop.runDeferred();
        }
        loop.runDue(startNs);
        boolean justLooked = slept;
        slept = false;
        if (loop.hasHotPollers() || loop.hasTasks()) {
            events += justLooked ? 0 : selectIfDue();
            loop.runDeferred();
            events += loop.poll();
            if (nowNs - armedIdleNs > IDLE_INTERVAL_NS && !neverSleeps) {
                armedIdleNs = nowNs;
                events += loop.armIdle(false);
            }
        }
        if (events == 0) {
            events = awaitEvents();
        }
        loop.runDeferred();

        if (turnContext.shouldReportActiveIoTime()) {
            turnContext.reportActiveIoTime(Math.max(0, loop.nanoTime() - startNs - idleNs));
        }
        return events;
    }

    /** Turns the loop until nothing holds it, while Netty runs no tasks. */
    public void drain() {
        while (loop.isHeld() || loop.hasTasks()) {
            run(drainContext);
        }
    }

    /** Runs a turn that leaves the selector alone, for a thread that stands in for the loop's own. */
    public void runWithoutSelector() {
        loop.runDue(loop.nanoTime());
        loop.poll();
        loop.runDeferred();
    }

    private int awaitEvents() {
        if (!loop.hasHotPollers()) {
            return select(true) + loop.poll();
        }
        if (!canWait()) {
            return 0;
        }
        nowNs = loop.nanoTime();
        count(Counter.WORK_NS);
        long startNs = nowNs;
        // A manual loop limits its turn by this alone.
        long allowedNs = context.delayNanos(startNs);
        int events = spin(allowedNs);
        idleNs += count(Counter.SPIN_NS);
        if (events > 0 || !canWait() || nowNs - startNs >= allowedNs) {
            return events;
        }
        events = loop.armIdle(true);
        if (events > 0 || loop.hasHotPollers()) {
            return events;
        }
        return select(true) + loop.poll();
    }

    private int spin(long allowedNs) {
        long startNs = nowNs;
        long spinNs = spin.nextSpinNs();
        if (spinNs == 0) {
            return 0;
        }
        int events = 0;
        while (events == 0 && canWait() && nowNs - startNs < allowedNs) {
            if (nowNs - startNs >= spinNs) {
                spin.onMiss();
                return 0;
            }
            loop.spinning = true;
            for (int i = 0; i < POLLS_PER_CLOCK_READ && (events = loop.poll()) == 0; i++) {
                Thread.onSpinWait();
            }
            loop.spinning = false;
            if (events == 0) {
                long polledNs = loop.nanoTime();
                nowNs = polledNs;
                events = selectIfDue();
                // Handlers ran inside a select that found something, and their time is work.
                nowNs = events > 0 ? polledNs : nowNs;
            }
        }
        spin.onHit(nowNs - startNs);
        return events;
    }

    private boolean canWait() {
        return !loop.hasTasks() && context.canBlock() && loop.timerDelayNs(nowNs) > 0;
    }

    private int selectIfDue() {
        return nowNs - loop.selectedNs() >= selectIntervalNs ? select(false) : 0;
    }

    private int select(boolean mayBlock) {
        boolean blocks = mayBlock && canWait();
        if (blocks) {

            nowNs = loop.nanoTime();
            count(Counter.WORK_NS);
        }
        selectContext.mayBlock = blocks;
        selectContext.activeNs = 0;
        int events = loop.selector().select(selectContext);
        nowNs = loop.nanoTime();
        loop.selectedAt(nowNs);
        if (blocks) {
            // Handlers of epoll channels ran inside the select; their time is work.
            long sleptNs = Math.max(0, nowNs - countedUntilNs - selectContext.activeNs);
            counters.add(Counter.SLEEP_NS, sleptNs);
            countedUntilNs += sleptNs;
            idleNs += sleptNs;
            slept = true;
        }
        selectIntervalNs = events > 0 ? 0 : Math.min(2 * selectIntervalNs + 1_000, MAX_SELECT_INTERVAL_NS);
        return events;
    }

    private long count(Counter counter) {
        long elapsedNs = nowNs - countedUntilNs;
        counters.add(counter, elapsedNs);
        countedUntilNs = nowNs;
        return elapsedNs;
    }

    /** Waits only for what holds the loop. */
    private final class DrainContext implements IoHandlerContext {
        @Override
        public boolean canBlock() {
            return loop.isHeld();
        }

        @Override
        public long delayNanos(long currentNs) {
            return Long.MAX_VALUE;
        }

        @Override
        public long deadlineNanos() {
            return -1;
        }
    }

    /** Netty's context, with the loop's own tasks and timers added. */
    private final class SelectContext implements IoHandlerContext {
        boolean mayBlock;
        long activeNs;

        @Override
        public boolean canBlock() {
            return mayBlock && !loop.hasTasks() && context.canBlock();
        }

        @Override
        public long delayNanos(long currentNs) {
            long ownNs = loop.timerDelayNs(currentNs);
            return context.deadlineNanos() == -1 ? ownNs : Math.min(ownNs, context.delayNanos(currentNs));
        }

        @Override
        public long deadlineNanos() {
            long theirs = context.deadlineNanos();
            long ownNs = loop.timerDelayNs(nowNs);
            if (ownNs == Long.MAX_VALUE || (theirs != -1 && context.delayNanos(nowNs) < ownNs)) {
                return theirs;
            }
            // Epoll only compares this with the last deadline, to skip a timer update. Ours are negative, so that they
            // never equal one of Netty's.
            return Long.MIN_VALUE | ((nowNs + ownNs) & ~1L);
        }

        @Override
        public boolean shouldReportActiveIoTime() {
            return mayBlock;
        }

        @Override
        public void reportActiveIoTime(long nanos) {
            activeNs = nanos;
        }
    }
}
