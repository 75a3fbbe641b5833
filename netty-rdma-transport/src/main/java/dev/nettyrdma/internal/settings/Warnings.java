package dev.nettyrdma.internal.settings;

import java.lang.System.Logger.Level;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;

/** Gives each warning once, since what is wrong with a setting is wrong for every connection. Thread-safe. */
public final class Warnings {
    private final Set<String> given = ConcurrentHashMap.newKeySet();
    private final Consumer<String> log;

    public Warnings(Consumer<String> log) {
        this.log = log;
    }

    /** The logger is looked up at the first warning, so that a process without one starts no logging. */
    public static Warnings toLogger(String name) {
        return new Warnings(warning -> System.getLogger(name).log(Level.WARNING, warning));
    }

    public void warnOnce(String warning) {
        if (given.add(warning)) {
            log.accept(warning);
        }
    }
}
