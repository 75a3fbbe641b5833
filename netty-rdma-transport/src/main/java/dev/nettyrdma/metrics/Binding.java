package dev.nettyrdma.metrics;

import dev.nettyrdma.Lane;
import dev.nettyrdma.Rdma;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counters;
import dev.nettyrdma.internal.stats.LoopStats;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;

/** Keeps one registry's meters in step with the loops, lanes, devices and labels that the process has seen. */
final class Binding {
    private record Label(Counters counters, Counters.Labelled label) {}

    private final MeterRegistry registry;
    private final Path devicesDirectory;
    private final List<Meter> registered = new ArrayList<>();
    private final Meters meters;
    private final Set<Object> seen = new HashSet<>();
    private final Runnable observer = this::update;
    private boolean closed;

    Binding(MeterRegistry registry, Tags tags, Path devicesDirectory) {
        this.registry = registry;
        this.devicesDirectory = devicesDirectory;
        meters = new Meters(registry, tags, registered);
    }

    synchronized void start() {
        // Without the transport there is nothing to count, and the limit could not be read.
        if (Rdma.isAvailable()) {
            MemoryMeters.register(
                    meters, RdmaRuntime.get().pinnedBudget(), RdmaRuntime.get().knownMemory());
            RdmaRuntime.get().stats().observe(observer);
            update();
        }
    }

    synchronized void close() {
        closed = true;
        RdmaRuntime.get().stats().stopObserving(observer);
        registered.forEach(registry::remove);
        registered.clear();
    }

    private synchronized void update() {
        if (closed || registry.isClosed()) {
            RdmaRuntime.get().stats().stopObserving(observer);
            return;
        }
        for (LoopStats stats : RdmaRuntime.get().stats().all()) {
            Meters loop = meters.with("loop", Integer.toString(stats.number()));
            if (seen.add(stats)) {
                LoopMeters.registerTime(loop, stats.own());
            }
            stats.lanes().forEach(counters -> update(loop, counters));
        }
    }

    private void update(Meters loop, Counters counters) {
        Lane lane = Objects.requireNonNull(counters.lane());
        String device = counters.device();
        Meters tagged = loop.with("lane", lane.label()).with("device", device);
        if (seen.add(counters)) {
            LoopMeters.registerLane(tagged, lane, counters);
        }
        for (Counters.Labelled label : counters.tagged().keySet()) {
            if (seen.add(new Label(counters, label))) {
                LoopMeters.registerTagged(tagged, counters, label);
            }
        }
        if (!device.equals(Counters.NO_DEVICE) && seen.add(device)) {
            PortMeters.register(meters.with("device", device), devicesDirectory.resolve(device));
        }
    }
}
