package dev.nettyrdma.differential;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.function.Consumer;

/** Takes down what one end sees, and wakes the thread that runs the script. Thread-safe. */
final class Journal {
    private final List<Event> events = new ArrayList<>();
    private final Semaphore changes;
    private final Consumer<String> faults;

    Journal(Semaphore changes, Consumer<String> faults) {
        this.changes = changes;
        this.faults = faults;
    }

    void add(Event event) {
        synchronized (this) {
            events.add(event);
        }
        changed();
    }

    void add(String text) {
        add(new Event.Other(text));
    }

    /** Reports a broken rule: something that must not happen in any run, whatever the timing. */
    void fault(String text) {
        faults.accept(text);
        changed();
    }

    void changed() {
        changes.release();
    }

    synchronized List<Event> take() {
        List<Event> taken = new ArrayList<>(events);
        events.clear();
        return taken;
    }
}
