package dev.nettyrdma.internal.stream;

import dev.nettyrdma.internal.link.StreamAccess;
import dev.nettyrdma.internal.link.StreamListener;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Task;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What all parts of one connection share: the loop and link that it is on now, and the way to get it processed. The
 * parts run inside polls, so they only record what they find and call {@link #wake}. No method but {@link #runLater}
 * runs user code.
 */
public final class StreamContext {
    private final Runnable process;
    private final ArrayDeque<Runnable> userCode = new ArrayDeque<>(0);
    private @Nullable Loop loop;
    private @Nullable Task task;
    private @Nullable StreamListener listener;
    private @Nullable StreamAccess direct;
    private @Nullable IOException fault;
    private int generation;

    public StreamContext(Runnable process) {
        this.process = process;
    }

    /** {@code channel} is null while the connection waits in a listener's backlog. */
    public void attach(Loop on, @Nullable StreamListener channel) {
        if (loop != on) {
            loop = on;
            task = new Task(process);
        }
        listener = channel;
        wake();
    }

    public void detach() {
        if (task != null) {
            task.cancel();
        }
        task = null;
        listener = null;
        loop = null;
    }

    public boolean isAttached() {
        return loop != null;
    }

    public Loop loop() {
        return Objects.requireNonNull(loop, "the connection is on no event loop");
    }

    /** Returns a coarse time that costs nothing to read. */
    public long coarseNs() {
        return loop == null ? 0 : loop.selectedNs();
    }

    public @Nullable StreamListener listener() {
        return listener;
    }

    public void onLinkChange(int linkGeneration, @Nullable StreamAccess linkAccess) {
        generation = linkGeneration;
        direct = linkAccess;
    }

    /** Returns the generation of the current link. Keys are valid for one generation only. */
    public int generation() {
        return generation;
    }

    /** Returns the current link's adapter, if it has one. */
    public @Nullable StreamAccess direct() {
        return direct;
    }

    /** Has the connection processed after the current poll, and before the loop sleeps. */
    public void wake() {
        if (loop != null && task != null) {
            loop.defer(task);
        }
    }

    /** Runs user code when the connection is next processed. */
    public void later(Runnable action) {
        userCode.add(action);
        wake();
    }

    public void runLater() {
        while (!userCode.isEmpty()) {
            userCode.remove().run();
        }
    }

    /** Ends the connection when it is next processed. Until then no frame is sent or taken. The first cause counts. */
    public void fault(IOException cause) {
        if (fault == null) {
            fault = cause;
            wake();
        }
    }

    public @Nullable IOException fault() {
        return fault;
    }
}
