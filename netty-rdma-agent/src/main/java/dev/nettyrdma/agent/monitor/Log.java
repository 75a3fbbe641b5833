package dev.nettyrdma.agent.monitor;

import dev.nettyrdma.internal.settings.Text;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;

/**
 * Says each thing once, in one line. It uses no logging library: starting one before the application has configured it
 * would change how the application logs. Thread-safe.
 */
public final class Log {
    /** A server on the Internet meets new clients without end. */
    static final int MAX_DESTINATIONS = 1000;

    private final Consumer<String> out;
    private final Set<String> notices = new LinkedHashSet<>();
    private final Set<String> outcomes = ConcurrentHashMap.newKeySet();

    public Log(Consumer<String> out) {
        this.out = out;
    }

    /** Tells what the agent has left alone, and why. */
    public void notice(String text) {
        synchronized (notices) {
            if (!notices.add(text)) {
                return;
            }
        }
        print(text);
    }

    List<String> notices() {
        synchronized (notices) {
            return List.copyOf(notices);
        }
    }

    /** Prints the line if {@code destination} has not had that lane before. */
    void outcome(String destination, String lane, String line) {
        if (outcomes.size() >= MAX_DESTINATIONS) {
            notice("no more destinations are logged after " + MAX_DESTINATIONS + "; the command top shows them all");
        } else if (outcomes.add(destination + " " + lane)) {
            print(line);
        }
    }

    private void print(String text) {
        out.accept("netty-rdma: " + Text.printable(text));
    }
}
