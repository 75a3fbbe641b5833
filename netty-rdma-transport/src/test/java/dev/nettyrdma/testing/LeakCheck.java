package dev.nettyrdma.testing;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.ByteBufUtil;
import io.netty.util.ResourceLeakDetector;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** Fails a test class that leaked a buffer. JUnit applies it to every class. */
public final class LeakCheck implements AfterAllCallback {
    private static final BlockingQueue<String> LEAKS = new LinkedBlockingQueue<>();

    static {
        ByteBufUtil.setLeakListener((type, records) -> LEAKS.add(type + records));
    }

    /** Returns the leaks found since the last call. */
    public static List<String> collect() throws InterruptedException {
        assertThat(ResourceLeakDetector.getLevel()).isEqualTo(ResourceLeakDetector.Level.PARANOID);
        System.gc();
        // The collector's thread queues what it found; Netty looks at that queue when it next allocates.
        Thread.sleep(20);
        ByteBufAllocator.DEFAULT.directBuffer(1).release();
        List<String> leaks = new ArrayList<>();
        LEAKS.drainTo(leaks);
        return leaks;
    }

    @Override
    public void afterAll(ExtensionContext context) throws InterruptedException {
        assertThat(collect()).as("leaked buffers").isEmpty();
    }
}
