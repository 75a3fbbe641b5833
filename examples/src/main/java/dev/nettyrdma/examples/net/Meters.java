package dev.nettyrdma.examples.net;

import dev.nettyrdma.metrics.RdmaMetrics;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;

/** This process's meters of the transport, summed over its loops. */
public final class Meters implements AutoCloseable {
    private final MeterRegistry registry = new SimpleMeterRegistry();
    private final RdmaMetrics metrics = new RdmaMetrics();

    public Meters() {
        metrics.bindTo(registry);
    }

    /** The name has no prefix, and the tags are pairs of key and value. */
    public double read(String name, String... tags) {
        return registry.find("netty.rdma." + name).tags(tags).meters().stream()
                .mapToDouble(meter -> meter.measure().iterator().next().getValue())
                .sum();
    }

    @Override
    public void close() {
        metrics.close();
    }
}
