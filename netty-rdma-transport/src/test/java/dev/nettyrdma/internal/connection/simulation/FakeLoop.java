package dev.nettyrdma.internal.connection.simulation;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.LoopDriver;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.settings.Settings;
import io.netty.channel.IoHandlerContext;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntSupplier;

/** The real loop and driver on the world's clock. It turns only when a real one would be awake, so lost wake-ups show. */
final class FakeLoop implements World.Actor, Selector, IoHandlerContext {
    final Loop loop;

    private final World world;
    private final LoopDriver driver;
    private final List<FakeWatch> watches = new ArrayList<>();
    private boolean asleep;
    private long wakeAtNs;

    FakeLoop(World world) {
        this.world = world;
        loop = new Loop(
                this,
                () -> world.nowNs,
                new Settings().parse(LoopDriver.SPIN, "0"),
                RdmaRuntime.get().stats().acquire());
        driver = new LoopDriver(loop);
        world.actors.add(this);
    }

    /** Returns when the next timer is due, or {@link Long#MAX_VALUE}. */
    long wakeAtNs() {
        return asleep ? wakeAtNs : world.nowNs;
    }

    /** Runs something on the loop, as a task or a completion would. */
    void run(Runnable action) {
        asleep = false;
        action.run();
    }

    Watch watch(IntSupplier ready, Listener listener) {
        FakeWatch watch = new FakeWatch(ready, listener);
        watches.add(watch);
        return watch;
    }

    @Override
    public boolean hasWork() {
        return !asleep || wakeAtNs <= world.nowNs || watches.stream().anyMatch(watch -> watch.events() != 0);
    }

    @Override
    public void step() {
        asleep = false;
        driver.run(this);
    }

    @Override
    public int select(IoHandlerContext context) {
        int count = 0;
        for (FakeWatch watch : List.copyOf(watches)) {
            if (watch.events() != 0) {
                watch.listener.onReady(watch.events());
                count++;
            }
        }
        if (count == 0 && context.canBlock()) {
            asleep = true;
            wakeAtNs = context.deadlineNanos() == -1 ? Long.MAX_VALUE : world.nowNs + context.delayNanos(world.nowNs);
        }
        return count;
    }

    @Override
    public Watch watch(int fd, Listener listener) {
        throw new UnsupportedOperationException();
    }

    @Override
    public void wakeup() {
        asleep = false;
    }

    @Override
    public boolean canBlock() {
        return true;
    }

    @Override
    public long delayNanos(long nowNs) {
        return Long.MAX_VALUE;
    }

    @Override
    public long deadlineNanos() {
        return -1;
    }

    private final class FakeWatch implements Watch {
        final IntSupplier ready;
        final Listener listener;
        int interest;

        FakeWatch(IntSupplier ready, Listener listener) {
            this.ready = ready;
            this.listener = listener;
        }

        int events() {
            return ready.getAsInt() & interest;
        }

        @Override
        public void interest(int events) {
            interest = events;
        }

        @Override
        public void close() {
            interest = 0;
            watches.remove(this);
        }
    }
}
