package dev.nettyrdma.internal.lane.nic.pending;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.LoopDriver;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.settings.Settings;
import io.netty.channel.IoHandlerContext;
import java.time.Duration;

/** A loop that a test turns by hand, on a clock that it sets. It never sleeps, and no descriptor is ever ready. */
public final class SteppedLoop implements AutoCloseable {
    private static final IoHandlerContext BUSY = new IoHandlerContext() {
        @Override
        public boolean canBlock() {
            return false;
        }

        @Override
        public long delayNanos(long nowNs) {
            return 0;
        }

        @Override
        public long deadlineNanos() {
            return -1;
        }
    };

    public final Loop loop;
    private final LoopDriver driver;
    private long nowNs;

    public SteppedLoop(Settings settings) {
        loop = new Loop(
                new NoDescriptors(),
                () -> nowNs,
                settings,
                RdmaRuntime.get().stats().acquire());
        driver = new LoopDriver(loop);
    }

    public void turn() {
        driver.run(BUSY);
    }

    public void advance(Duration time) {
        nowNs += time.toNanos();
        turn();
    }

    @Override
    public void close() {
        loop.close();
    }

    private static final class NoDescriptors implements Selector, Selector.Watch {
        @Override
        public Watch watch(int fd, Listener listener) {
            return this;
        }

        @Override
        public int select(IoHandlerContext context) {
            return 0;
        }

        @Override
        public void wakeup() {}

        @Override
        public void interest(int events) {}

        @Override
        public void close() {}
    }
}
