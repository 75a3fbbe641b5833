package dev.nettyrdma.examples.bench;

import com.sun.management.ThreadMXBean;
import dev.nettyrdma.examples.net.Node;
import java.io.Serializable;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.function.LongSupplier;

/** The CPU time and heap that an event loop's thread uses, Netty's and the handlers' share included. */
record LoopUsage(double cores, double allocatedBytesPerSecond, double messagesPerSecond) implements Serializable {
    /** Watches a node of one loop from outside, for {@code window}, starting after {@code delay}. */
    static LoopUsage measure(Node node, LongSupplier messages, Duration delay, Duration window)
            throws InterruptedException {
        ThreadMXBean threads = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);
        long loop = node.group()
                .submit(() -> Thread.currentThread().threadId())
                .sync()
                .resultNow();
        Thread.sleep(delay);

        long startNs = System.nanoTime();
        long cpuNs = threads.getThreadCpuTime(loop);
        long allocatedBytes = threads.getThreadAllocatedBytes(loop);
        long count = messages.getAsLong();
        Thread.sleep(window);
        double seconds = (System.nanoTime() - startNs) / 1e9;
        return new LoopUsage(
                (threads.getThreadCpuTime(loop) - cpuNs) / 1e9 / seconds,
                (threads.getThreadAllocatedBytes(loop) - allocatedBytes) / seconds,
                (messages.getAsLong() - count) / seconds);
    }
}
