package dev.nettyrdma.metrics;

import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tag;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.util.ArrayList;
import java.util.List;

/**
 * Publishes the counters of every RDMA event loop in the process, under names that start with {@code netty.rdma}.
 * Meters for a loop, lane or device appear when it is first used, before or after binding. The loops count whether or
 * not this class is used, and reading a meter never involves them. Thread-safe.
 *
 * {@snippet :
 * new RdmaMetrics().bindTo(registry);
 * }
 */
public final class RdmaMetrics implements MeterBinder, AutoCloseable {
    private final Tags tags;
    private final List<Binding> bindings = new ArrayList<>();

    /** Creates a binder that adds no tags of its own. */
    public RdmaMetrics() {
        this(Tags.empty());
    }

    /** Creates a binder that adds {@code tags} to every meter. */
    public RdmaMetrics(Iterable<Tag> tags) {
        this.tags = Tags.of(tags);
    }

    @Override
    public synchronized void bindTo(MeterRegistry registry) {
        Binding binding = new Binding(registry, tags, PortMeters.devicesDirectory());
        bindings.add(binding);
        binding.start();
    }

    /** Removes the meters from every registry that this was bound to, and adds no more. */
    @Override
    public synchronized void close() {
        bindings.forEach(Binding::close);
        bindings.clear();
    }
}
