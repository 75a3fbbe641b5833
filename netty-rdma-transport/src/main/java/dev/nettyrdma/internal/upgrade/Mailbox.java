package dev.nettyrdma.internal.upgrade;

import dev.nettyrdma.internal.loop.Loop;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** Takes actions from any thread to the loop that their owner is on now, or is next. A few wait; more are dropped. */
final class Mailbox {
    private static final int MAX_WAITING = 8;

    private final ArrayDeque<Runnable> waiting = new ArrayDeque<>(0);
    private @Nullable Loop loop;

    synchronized void attach(Loop on) {
        loop = on;
        for (Runnable action = waiting.poll(); action != null; action = waiting.poll()) {
            post(action);
        }
    }

    synchronized void detach() {
        loop = null;
    }

    synchronized void post(Runnable action) {
        Loop on = loop;
        if (on != null) {
            on.execute(() -> run(action, on));
            return;
        }
        if (waiting.size() == MAX_WAITING) {
            waiting.remove();
        }
        waiting.add(action);
    }

    private void run(Runnable action, Loop on) {
        if (isOn(on)) {
            action.run();
        } else {
            post(action);
        }
    }

    private synchronized boolean isOn(Loop on) {
        return loop == on;
    }
}
