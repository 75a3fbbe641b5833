package dev.nettyrdma.internal.loop;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.internal.loop.Selector.Watch;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.LoopStats;
import dev.nettyrdma.internal.stats.StatsRegistry;
import io.netty.channel.IoHandlerContext;
import org.junit.jupiter.api.Test;

/** The loop's account of its time, on a clock that only the test's work moves far. */
class LoopDriverTest implements Selector, IoHandlerContext {
    private static final long WORK_NS = 50_000_000;

    private final LoopStats stats = new StatsRegistry().acquire();
    private long nowNs = 1_000_000;
    private final Loop loop = new Loop(this, () -> nowNs += 100, new Settings().parse(LoopDriver.SPIN, "1ms"), stats);
    private final LoopDriver driver = new LoopDriver(loop);
    private int selectsBeforeWork = -1;
    private long reportedNs;

    @Test
    void aTaskInATurnWithoutEventsIsReportedAsActiveTime() {
        loop.defer(new Task(() -> nowNs += WORK_NS));
        assertThat(driver.run(this)).isZero();
        assertThat(reportedNs).isGreaterThanOrEqualTo(WORK_NS);
    }

    @Test
    void aHandlerThatRunsDuringASpinCountsAsWork() {
        loop.activate(new Poller() {
            @Override
            protected int poll() {
                return 0;
            }

            @Override
            protected void arm() {}

            @Override
            protected void disarm() {}
        });
        selectsBeforeWork = 2;
        assertThat(driver.run(this)).isOne();
        driver.run(this);
        assertThat(reportedNs).isGreaterThanOrEqualTo(WORK_NS);
        assertThat(stats.own().get(Counter.WORK_NS)).isGreaterThanOrEqualTo(WORK_NS);
        assertThat(stats.own().get(Counter.SPIN_NS)).isPositive().isLessThan(WORK_NS);
    }

    @Override
    public int select(IoHandlerContext context) {
        if (selectsBeforeWork-- != 0) {
            return 0;
        }
        nowNs += WORK_NS;
        return 1;
    }

    @Override
    public Watch watch(int fd, Selector.Listener listener) {
        throw new UnsupportedOperationException();
    }

    @Override
    public void wakeup() {}

    @Override
    public boolean canBlock() {
        return true;
    }

    @Override
    public long delayNanos(long currentNs) {
        return Long.MAX_VALUE;
    }

    @Override
    public long deadlineNanos() {
        return -1;
    }

    @Override
    public boolean shouldReportActiveIoTime() {
        return true;
    }

    @Override
    public void reportActiveIoTime(long nanos) {
        reportedNs += nanos;
    }
}
