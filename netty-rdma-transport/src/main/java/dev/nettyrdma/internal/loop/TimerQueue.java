package dev.nettyrdma.internal.loop;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A binary heap whose timers know their place, so that cancelling one costs no search. */
final class TimerQueue {
    private final List<Timer> heap = new ArrayList<>();

    @Nullable
    Timer first() {
        return heap.isEmpty() ? null : heap.getFirst();
    }

    void add(Timer timer) {
        timer.queue = this;
        heap.add(timer);
        settle(timer, heap.size() - 1);
    }

    void remove(Timer timer) {
        timer.queue = null;
        Timer last = heap.removeLast();
        if (timer.heapIndex < heap.size()) {
            settle(last, timer.heapIndex);
        }
    }

    private void settle(Timer timer, int start) {
        int index = start;
        while (index > 0 && before(timer, heap.get((index - 1) / 2))) {
            place(heap.get((index - 1) / 2), index);
            index = (index - 1) / 2;
        }
        for (int child = 2 * index + 1; child < heap.size(); child = 2 * index + 1) {
            if (child + 1 < heap.size() && before(heap.get(child + 1), heap.get(child))) {
                child++;
            }
            if (!before(heap.get(child), timer)) {
                break;
            }
            place(heap.get(child), index);
            index = child;
        }
        place(timer, index);
    }

    private void place(Timer timer, int index) {
        heap.set(index, timer);
        timer.heapIndex = index;
    }

    private static boolean before(Timer a, Timer b) {
        return a.deadlineNs - b.deadlineNs < 0;
    }
}
