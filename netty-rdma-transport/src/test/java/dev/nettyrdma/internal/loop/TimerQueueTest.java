package dev.nettyrdma.internal.loop;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

class TimerQueueTest {
    @Test
    void theEarliestTimerIsFirstWhateverWasAddedAndCancelledEvenAcrossTheClocksWrap() {
        SplittableRandom random = new SplittableRandom(1);
        long originNs = Long.MAX_VALUE - 500;
        TimerQueue queue = new TimerQueue();
        List<Timer> model = new ArrayList<>();
        for (int step = 0; step < 20_000; step++) {
            if (model.isEmpty() || random.nextInt(100) < 51) {
                Timer timer = new Timer(() -> {});
                timer.deadlineNs = originNs + random.nextInt(1000);
                queue.add(timer);
                model.add(timer);
            } else {
                Timer cancelled = random.nextBoolean() ? queue.first() : model.get(random.nextInt(model.size()));
                cancelled.cancel();
                model.remove(cancelled);
                assertThat(cancelled.isScheduled()).isFalse();
            }
            long earliest = model.stream()
                    .mapToLong(timer -> timer.deadlineNs - originNs)
                    .min()
                    .orElse(-1);
            assertThat(queue.first() == null ? -1 : queue.first().deadlineNs - originNs)
                    .isEqualTo(earliest);
        }
    }
}
