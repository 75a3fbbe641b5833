package dev.nettyrdma.faults;

import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Traffic;
import io.netty.channel.Channel;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;

/** Keeps several writes pending on a channel, until it is stopped or a write fails. */
final class Flood {
    private static final int PENDING_WRITES = 8;

    private final CompletableFuture<Long> done = new CompletableFuture<>();
    private final SplittableRandom random = new SplittableRandom(3);
    private final Channel channel;
    private final Traffic traffic;
    private volatile boolean stopped;
    private volatile long succeededBytes;
    private long offset;
    private int writers = PENDING_WRITES;
    private boolean failed;

    Flood(Channel channel, Traffic traffic) {
        this.channel = channel;
        this.traffic = traffic;
        for (int i = 0; i < PENDING_WRITES; i++) {
            channel.eventLoop().execute(this::write);
        }
    }

    /** Returns the bytes of the writes that succeeded, once every promise is complete. Fails if they were out of order. */
    long stop() throws InterruptedException {
        stopped = true;
        return Await.result(done);
    }

    long succeededBytes() {
        return succeededBytes;
    }

    private void write() {
        if (stopped || failed) {
            if (--writers == 0) {
                done.complete(succeededBytes);
            }
            return;
        }
        long start = offset;
        int length = 1 + random.nextInt(1 << random.nextInt(18));
        offset += length;
        // The listener comes first, or a write that completes at once would be seen out of turn.
        channel.writeAndFlush(
                traffic.buffer(channel.alloc(), start, length),
                channel.newPromise().addListener(result -> {
                    if (!result.isSuccess()) {
                        failed = true;
                    } else if (start == succeededBytes) {
                        succeededBytes = start + length;
                    } else {
                        done.completeExceptionally(
                                new AssertionError("the write at " + start + " succeeded out of order"));
                    }
                    channel.eventLoop().execute(this::write);
                }));
    }
}
